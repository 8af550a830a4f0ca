#include "journal/changes/changes.h"

#include <string.h>
#include <sys/param.h>

#include "base/array.h"
#include "base/path.h"
#include "journal/changes/databases.h"
#include "journal/changes/git_hooks.h"
#include "journal/changes/loading.h"
#include "policy/policy.h"

#define NO_EDGE SIZE_MAX
#define CHANGE_BLOCK_BYTES ((size_t)64 << 10)

const struct change_side loading_no_side;

/* malloc() would add a sixth to each path and record, and they all live equally long. */
struct change_block {
	struct change_block *next;
	size_t room; /* at the start of `bytes` */
	char bytes[];
};

static void *allocate(struct change_memory *memory, size_t size)
{
	struct change_block *block = memory->blocks;

	size = roundup(size, _Alignof(struct change));
	if (!block || block->room < size) {
		const size_t room = MAX(size, CHANGE_BLOCK_BYTES);

		block = malloc(sizeof(*block) + room);
		if (!block)
			return NULL;
		*block = (struct change_block){ memory->blocks, room };
		memory->blocks = block;
	}
	block->room -= size;
	return block->bytes + block->room;
}

int loading_keep_path(struct change_list *list, const char *dir, const char *name, const char **ret)
{
	struct change_memory *memory = list->memory;
	size_t size = strlen(dir) + strlen(name) + 2;

	if (size > CHANGES_PATH_BYTES_MAX - memory->path_bytes)
		return -E2BIG;

	char *path = allocate(memory, size);
	if (!path)
		return -ENOMEM;
	(void)snprintf(path, size, "%s/%s", strcmp(dir, "/") == 0 ? "" : dir, name);
	memory->path_bytes += size;
	*ret = path;
	return 0;
}

int loading_add_record(struct change_list *list, const struct change *record, struct change **ret)
{
	if (array_reserve(list->records, list->memory->record_capacity, list->count + 1) < 0)
		return -ENOMEM;

	struct change *copy = allocate(list->memory, sizeof(*copy));
	if (!copy)
		return -ENOMEM;
	*copy = *record;
	copy->before = &loading_no_side;
	if (record->before && (record->before->node || record->before->mode)) {
		struct change_side *before = allocate(list->memory, sizeof(*before));

		if (!before)
			return -ENOMEM;
		*before = *record->before;
		copy->before = before;
	}
	copy->index = list->count;
	list->records[list->count++] = copy;
	if (ret)
		*ret = copy;
	return 0;
}

int loading_add_prerequisite(struct change_list *list, struct change *change, struct change *needed)
{
	if (array_reserve(list->prerequisites, list->memory->prerequisite_capacity,
			  list->prerequisite_count + 1) < 0)
		return -ENOMEM;
	list->prerequisites[list->prerequisite_count++] = (struct prerequisite){ change, needed };
	return 0;
}

int loading_tie(struct change_list *list, struct change *a, struct change *b)
{
	int r = loading_add_prerequisite(list, a, b);

	return r < 0 ? r : loading_add_prerequisite(list, b, a);
}

/* The end of a path sorts first, then a slash, then every other byte. */
static int byte_rank(char byte)
{
	return byte == '\0' ? 0 : byte == '/' ? 1 : (unsigned char)byte + 1;
}

int changes_compare_paths(const char *a, const char *b)
{
	while (*a && *a == *b) {
		a++;
		b++;
	}
	return byte_rank(*a) - byte_rank(*b);
}

static int compare_records(const void *left, const void *right)
{
	const struct change *a = *(struct change *const *)left, *b = *(struct change *const *)right;
	int order = changes_compare_paths(a->path, b->path);

	if (order == 0)
		order = (b->kind == CHANGE_DELETED) - (a->kind == CHANGE_DELETED);
	return order != 0 ? order : (a->index > b->index) - (a->index < b->index);
}

static void put_in_order(struct change_list *list)
{
	if (list->count > 0)
		qsort(list->records, list->count, sizeof(struct change *), compare_records);
	for (size_t i = 0; i < list->count; i++) {
		list->records[i]->index = i;
		list->records[i]->place = changes_place_of(list, list->records[i]->path);
	}
}

static bool makes_way_to_temp_dir(const struct change_list *list, const struct change *change)
{
	const struct policy_strings *temp_dirs = &policy_terms(list->source.policy)->temp_dirs;

	if (change->kind != CHANGE_ADDED || !S_ISDIR(change->after.mode))
		return false;
	for (size_t i = 0; i < temp_dirs->count; i++)
		if (path_is_within(temp_dirs->items[i], change->path))
			return true;
	return false;
}

/* The sandbox makes a missing TMPDIR for each command. That is no change until it holds one. */
static void overlook_empty_temp_dirs(struct change_list *list)
{
	for (size_t top = 0; list->source.policy && top < list->count; top++) {
		const struct change *first = list->records[top];
		size_t end = top;

		if (!first->parent || first->parent->kind != CHANGE_NONE)
			continue;
		while (end < list->count && path_is_within(list->records[end]->path, first->path) &&
		       makes_way_to_temp_dir(list, list->records[end]))
			end++;
		if (end < list->count && path_is_within(list->records[end]->path, first->path))
			continue;
		for (size_t i = top; i < end; i++)
			list->records[i]->kind = CHANGE_NONE;
	}
}

int changes_load(const struct change_source *source, struct change_list **ret, struct error *err)
{
	scoped_changes *list = calloc(1, sizeof(*list));
	scoped_buffer repository = { 0 };

	if (!list)
		return error_no_memory(err);
	list->source = *source;
	list->memory = calloc(1, sizeof(*list->memory));
	if (!list->memory)
		return error_no_memory(err);

	const char *home = getenv("HOME");
	list->home = home && home[0] == '/' ? realpath(home, NULL) : NULL;
	if (journal_git.outside_repository(source->workspace, &repository) < 0)
		return error_no_memory(err);
	if (repository.size > 0)
		list->repository = take_ptr(repository.data);

	int r = source->since ? loading_compare_revisions(list, err)
			      : loading_pair_trees(list, err) ?: loading_join_renames(list, err);
	if (r < 0)
		return error_wrap(err, "list the session's changes");
	put_in_order(list);
	overlook_empty_temp_dirs(list);
	if (!source->since && (loading_keep_last_copies(list) < 0 || databases_join(list) < 0))
		return error_no_memory(err);
	*ret = take_ptr(list);
	return 0;
}

void changes_free(struct change_list *list)
{
	if (!list)
		return;
	free(list->records);
	free(list->prerequisites);
	free(list->repository);
	free(list->home);
	for (struct change_block *block = list->memory ? list->memory->blocks : NULL, *next; block;
	     block = next) {
		next = block->next;
		free(block);
	}
	journal_git.free_ignore_rules(list->ignore_rules);
	journal_git.free_ignore_rules(list->session_rules);
	free(list->memory);
	free(list);
}

struct change *changes_find(const struct change_list *list, const char *path)
{
	size_t low = 0, high = list->count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (changes_compare_paths(list->records[middle]->path, path) <= 0)
			low = middle + 1;
		else
			high = middle;
	}
	if (low == 0 || strcmp(list->records[low - 1]->path, path) != 0)
		return NULL;
	return list->records[low - 1];
}

size_t changes_count_chosen(const struct change_list *list)
{
	size_t count = 0;

	for (size_t i = 0; i < list->count; i++)
		count += change_is_chosen(list->records[i]);
	return count;
}

int changes_spread(const struct change_list *list, enum change_direction direction, bool *marks)
{
	scoped_free size_t *first_edge = calloc(list->count + 1, sizeof(size_t));
	scoped_free size_t *next_edge = calloc(list->prerequisite_count + 1, sizeof(size_t));
	scoped_free size_t *pending = calloc(list->count + 1, sizeof(size_t));
	bool down = direction == TO_PREREQUISITES;
	size_t pending_count = 0;

	if (!first_edge || !next_edge || !pending)
		return -ENOMEM;
	for (size_t i = 0; i < list->count; i++) {
		first_edge[i] = NO_EDGE;
		if (marks[i])
			pending[pending_count++] = i;
	}
	for (size_t e = 0; e < list->prerequisite_count; e++) {
		const struct prerequisite *edge = &list->prerequisites[e];
		size_t from = (down ? edge->change : edge->needed)->index;

		next_edge[e] = first_edge[from];
		first_edge[from] = e;
	}
	while (pending_count > 0) {
		for (size_t e = first_edge[pending[--pending_count]]; e != NO_EDGE;
		     e = next_edge[e]) {
			const struct prerequisite *edge = &list->prerequisites[e];
			size_t to = (down ? edge->needed : edge->change)->index;

			if (!marks[to])
				pending[pending_count++] = to;
			marks[to] = true;
		}
	}
	return 0;
}

const struct change *change_ignored_root(const struct change *change)
{
	while (change->parent && change->parent->ignored_length == change->ignored_length)
		change = change->parent;
	return change;
}

/* A home that lies in a temp directory, as in tests and containers, is still a home. */
static bool is_temporary(const char *path, const char *temp, const char *home)
{
	if (!path_is_within(path, temp))
		return false;
	return !home || !path_is_within(path, home) || strlen(temp) > strlen(home);
}

enum change_place changes_place_of(const struct change_list *list, const char *path)
{
	if (path_is_within(path, list->source.workspace) ||
	    (list->repository && path_is_within(path, list->repository)))
		return PLACE_WORKSPACE;
	if (!list->source.policy)
		return PLACE_OUTSIDE;

	const struct policy_strings *temp_dirs = &policy_terms(list->source.policy)->temp_dirs;
	for (size_t i = 0; i < temp_dirs->count; i++)
		if (is_temporary(path, temp_dirs->items[i], list->home))
			return PLACE_TEMP;
	return PLACE_OUTSIDE;
}

size_t changes_git_length(const struct change_list *list, const char *path)
{
	static const char component[] = "/.git";
	const char *workspace = list->source.workspace, *start = path;

	/* A linked worktree may itself be kept inside its repository. */
	if (path_is_within(path, workspace) && workspace[1])
		start += strlen(workspace);
	else if (list->repository && path_is_within(path, list->repository))
		return strlen(list->repository);
	for (const char *at = strstr(start, component); at; at = strstr(at, component)) {
		at += strlen(component);
		if (*at == '/' || *at == '\0')
			return (size_t)(at - path);
	}
	return 0;
}

const char *change_kind_name(enum change_kind kind)
{
	static const char *const names[] = {
		[CHANGE_NONE] = "none",		[CHANGE_ADDED] = "added",
		[CHANGE_MODIFIED] = "modified", [CHANGE_DELETED] = "deleted",
		[CHANGE_RENAMED] = "renamed",	[CHANGE_TYPE] = "type",
		[CHANGE_METADATA] = "metadata",
	};

	return names[kind];
}

const char *change_type_name(uint32_t mode)
{
	switch (mode & S_IFMT) {
	case S_IFREG:
		return "file";
	case S_IFDIR:
		return "directory";
	case S_IFLNK:
		return "symlink";
	case S_IFIFO:
		return "fifo";
	case S_IFSOCK:
		return "socket";
	default:
		return "device";
	}
}
