#include "journal/changes/fold.h"

#include <string.h>

#include "base/array.h"
#include "base/escape.h"
#include "base/path.h"
#include "base/relative.h"

#define NAMESAKES_MIN 3 /* fewer are named one by one */

/* Directories of a home that say little without the next name. */
static const char *const shared_directories[] = { ".cache", ".config", ".local", ".local/share",
						  ".local/state" };

static size_t with_next_name(const char *path, size_t length)
{
	return path[length] ? length + 1 + strcspn(path + length + 1, "/") : length;
}

static size_t length_in_home(const char *path, const char *home)
{
	const char *rest = path_beneath(path, home);
	size_t length = with_next_name(path, strlen(home));

	for (size_t i = 0; i < ARRAY_SIZE(shared_directories); i++)
		if (path_is_within(rest, shared_directories[i]))
			length = with_next_name(path, length);
	return length;
}

static bool is_in_home(const struct change_list *list, const char *path)
{
	return list->home && strcmp(list->home, "/") != 0 && path_is_within(path, list->home);
}

/* As in "/usr/lib" and "/var/tmp". What is in /tmp has no name worth showing. */
static size_t length_elsewhere(const char *path)
{
	size_t length = with_next_name(path, 0);

	return path_is_within(path, "/tmp") ? length : with_next_name(path, length);
}

/* Where the change is, as a kind and a length. */
static struct fold locate(const struct change_list *list, const struct change *change)
{
	const char *path = change->path;
	size_t git_length = changes_git_length(list, path);

	if (change->place == PLACE_TEMP)
		return (struct fold){ FOLD_TEMP, path, length_elsewhere(path) };
	if (change->place == PLACE_OUTSIDE && is_in_home(list, path))
		return (struct fold){ FOLD_OUTSIDE, path, length_in_home(path, list->home) };
	if (change->place == PLACE_OUTSIDE)
		return (struct fold){ FOLD_OUTSIDE, path, length_elsewhere(path) };
	if (change->ignored_length > 0)
		return (struct fold){ FOLD_IGNORED, path, change->ignored_length };
	if (change->disowned_length > 0)
		return (struct fold){ FOLD_DISOWNED, path, change->disowned_length };
	if (git_length > 0 && (path[git_length] || S_ISDIR(change_mode(change))))
		return (struct fold){ FOLD_GIT, path, git_length };
	return (struct fold){ FOLD_NONE };
}

/* A rename must not carry a source file out of sight. */
static bool crosses_edge(const struct change_list *list, const struct change *change)
{
	return change->from &&
	       (changes_place_of(list, change->from) != change->place ||
		!changes_git_length(list, change->from) != !changes_git_length(list, change->path));
}

struct fold fold_of(const struct change_list *list, const struct change *change)
{
	struct fold fold =
		crosses_edge(list, change) ? (struct fold){ FOLD_NONE } : locate(list, change);

	if (fold.kind == FOLD_NONE) {
		fold.path = change->path;
		fold.length = strlen(change->path);
	}
	fold.is_directory = fold.path[fold.length] || S_ISDIR(change_mode(change));
	fold.first = change;
	fold.count = 1;
	fold.deleted = change->kind == CHANGE_DELETED &&
		       (fold.kind == FOLD_IGNORED || fold.kind == FOLD_OUTSIDE);
	fold.conflicts = change->conflict != NULL;
	fold.risky = change->risks != 0;
	fold.risks = change->risks;
	return fold;
}

/* In tree order a fold's members follow each other, but for the few folds that lie inside it. */
static struct fold *find_fold(const struct folds *folds, const struct fold *member)
{
	for (size_t i = folds->count; i-- > 0;) {
		struct fold *fold = &folds->items[i];

		if (fold->length < member->length ||
		    memcmp(fold->path, member->path, member->length) != 0)
			break;
		if (fold->length == member->length && fold->kind == member->kind)
			return fold;
	}
	return NULL;
}

static void absorb(struct fold *fold, const struct fold *member)
{
	fold->is_directory |= member->is_directory;
	fold->count += member->count;
	fold->deleted += member->deleted;
	fold->conflicts += member->conflicts;
	fold->risky += member->risky;
	fold->risks |= member->risks;
}

int folds_add(struct folds *folds, const struct fold *member)
{
	struct fold *fold = find_fold(folds, member);

	if (!fold) {
		if (array_reserve(folds->items, folds->capacity, folds->count + 1) < 0)
			return -ENOMEM;
		folds->items[folds->count++] = *member;
		return 0;
	}
	absorb(fold, member);
	return 0;
}

/* The length of the path of the directory that holds the fold. */
static size_t parent_length(const struct fold *fold)
{
	return (size_t)((const char *)memrchr(fold->path, '/', fold->length) - fold->path);
}

/* Whoever has to act on a risk or a conflict needs its exact place. */
static bool may_join(const struct fold *fold)
{
	return (fold->kind == FOLD_IGNORED || fold->kind == FOLD_DISOWNED) && fold->is_directory &&
	       fold->risky == 0 && fold->conflicts == 0;
}

/* Folds that are to be joined compare as equal. So do all those that may not be. */
static int compare_names(const void *left, const void *right)
{
	const struct fold *a = left, *b = right;

	if (!may_join(a) || !may_join(b))
		return may_join(a) - may_join(b);
	if (a->kind != b->kind)
		return a->kind < b->kind ? -1 : 1;

	size_t a_size = a->length - parent_length(a), b_size = b->length - parent_length(b);
	if (a_size != b_size)
		return a_size < b_size ? -1 : 1;
	return memcmp(a->path + a->length - a_size, b->path + b->length - b_size, a_size);
}

static struct fold join(const struct fold *namesakes, size_t count)
{
	struct fold whole = namesakes[0];

	whole.shared = parent_length(&whole) + 1;
	for (size_t i = 1; i < count; i++) {
		while (whole.path[whole.shared - 1] != '/' ||
		       strncmp(whole.path, namesakes[i].path, whole.shared) != 0 ||
		       whole.shared > parent_length(&namesakes[i]) + 1)
			whole.shared--;
		absorb(&whole, &namesakes[i]);
	}
	return whole;
}

static void join_namesakes(struct folds *folds)
{
	struct fold *items = folds->items;
	size_t kept = 0;

	qsort(items, folds->count, sizeof(*items), compare_names);
	for (size_t first = 0, end; first < folds->count; first = end) {
		end = first + 1;
		while (end < folds->count && may_join(&items[first]) &&
		       compare_names(&items[first], &items[end]) == 0)
			end++;
		if (end - first < NAMESAKES_MIN)
			end = first + 1;
		items[kept++] = end - first > 1 ? join(&items[first], end - first) : items[first];
	}
	folds->count = kept;
}

static int compare_folds(const void *left, const void *right)
{
	const struct fold *a = left, *b = right;

	if (a->kind != b->kind)
		return a->kind < b->kind ? -1 : 1;
	if (a->count != b->count)
		return a->count > b->count ? -1 : 1;
	return changes_compare_paths(a->path, b->path);
}

void folds_sort(struct folds *folds)
{
	for (size_t i = 0; i < folds->count; i++) {
		struct fold *fold = &folds->items[i];

		if (fold->kind == FOLD_OUTSIDE && fold->count == 1) {
			fold->length = strlen(fold->path);
			fold->is_directory = S_ISDIR(change_mode(fold->first));
		}
	}
	if (folds->count == 0)
		return;
	join_namesakes(folds);
	qsort(folds->items, folds->count, sizeof(struct fold), compare_folds);
}

void folds_free(struct folds *folds)
{
	free(folds->items);
	*folds = (struct folds){ 0 };
}

static int shorten(struct buffer *name, const struct change_list *list, const char *directory,
		   const char *path)
{
	if (path_is_within(path, list->source.workspace))
		return path_add_relative(name, path, directory);
	if (is_in_home(list, path))
		return buffer_printf(name, "~%s", path + strlen(list->home));
	return buffer_add_string(name, path);
}

static char *path_of(const struct fold *fold)
{
	const size_t name = fold->shared ? parent_length(fold) : 0;
	char *path;

	if (!fold->shared)
		return strndup(fold->path, fold->length);
	if (asprintf(&path, "%.*s**%.*s", (int)fold->shared, fold->path, (int)(fold->length - name),
		     fold->path + name) < 0)
		return NULL;
	return path;
}

int fold_add_name(struct buffer *out, const struct change_list *list, const char *directory,
		  const struct fold *fold)
{
	scoped_free char *path = path_of(fold);
	scoped_buffer name = { 0 };

	if (!path || shorten(&name, list, directory, path) < 0 ||
	    (fold->is_directory && path_append(&name, "") < 0))
		return -ENOMEM;
	return escape_name(out, name.data);
}
