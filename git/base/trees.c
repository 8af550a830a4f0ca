/*
 * A workspace may have any number of working trees, and is never searched for them. One gets a base
 * when the session first writes in it or changes its repository, or when the tree around it holds.
 */
#include "base/path.h"
#include "base/relative.h"
#include "base/text.h"
#include "git/base/internal.h"
#include "git/state/working_tree.h"

struct git_base *trees_find(const struct git_bases *all, const char *tree)
{
	bases_each(base, all)
		if (strcmp(base->tree, tree) == 0)
			return base;
	return NULL;
}

/* A repository that the one around it ignores has no part in that one's commits. */
static struct git_base *choose_family(struct git_base *base, const struct git_base *outer)
{
	struct git_bases *all = base->all;

	if (outer && !all->rules)
		all->rules = ignore_rules_new(all->workspace);
	if (!outer || !all->rules || ignore_rules_ignore(all->rules, base->tree, S_IFDIR))
		return base;
	return outer->family;
}

struct git_base *trees_add(struct git_bases *all, const char *tree)
{
	struct git_base **link = &all->first, *outer = NULL;

	for (; *link && strcmp((*link)->tree, tree) < 0; link = &(*link)->next)
		if (path_is_within(tree, (*link)->tree))
			outer = *link;
	if (*link && strcmp((*link)->tree, tree) == 0)
		return *link;

	struct git_base *base = calloc(1, sizeof(*base) + strlen(tree) + 1);
	if (!base)
		return NULL;
	*base = (struct git_base){ all->overlay, all, *link, .watched.overlay = all->overlay };
	strcpy(base->tree, tree);
	base->family = choose_family(base, outer);
	*link = base;
	return base;
}

/* A repository that the host has made among held files is not there for the session. */
static int add_if_tree(struct git_bases *all, const char *dir)
{
	struct git_base *holder = trees_holder_of(all->overlay, dir);
	char marker[PATH_MAX];

	if (snprintf(marker, sizeof(marker), "%s/.git", dir) >= (int)sizeof(marker) ||
	    access(marker, F_OK) < 0 || (holder && !base_files_follow(holder, marker, S_IFDIR)))
		return 0;
	return trees_add(all, dir) ? 0 : -ENOMEM;
}

/* Those that are, or lie above, a directory. */
static int add_around(struct git_bases *all, const char *dir)
{
	scoped_buffer path = { 0 };

	if (!path_is_within(dir, all->workspace))
		return 0;
	for (size_t length = strlen(all->workspace);;
	     length += 1 + strcspn(dir + length + 1, "/")) {
		buffer_truncate(&path, 0);

		int r = buffer_add(&path, dir, length) ?: add_if_tree(all, path.data);
		if (r < 0 || !dir[length] || length >= PATH_MAX)
			return r;
	}
}

struct nested_search {
	struct git_base *base;
	struct buffer path;
};

static int add_among_copies(struct entry *entry, void *context)
{
	struct nested_search *search = context;
	const size_t length = search->path.size;

	int r = path_append(&search->path, entry->name);
	if (r == 0 && entry->child->directory)
		r = edit_visit(search->base->overlay, entry->child, add_among_copies, search);
	else if (r == 0 && node_type(entry->child) == COPY_FOLLOWS)
		r = add_if_tree(search->base->all, search->path.data);
	buffer_truncate(&search->path, length);
	return r;
}

int trees_add_nested(struct git_base *base)
{
	const struct index *index = &base->files.index;
	struct nested_search search = { base };

	int r = buffer_add_string(&search.path, base->tree)
			?: edit_visit(base->overlay, base->files.copies, add_among_copies, &search);
	for (size_t i = 0; r == 0 && i < index->count; i++) {
		if (index->entries[i].mode != INDEX_MODE_SUBMODULE)
			continue;
		buffer_truncate(&search.path, strlen(base->tree));
		r = path_append(&search.path, index_path(index, &index->entries[i]))
			    ?: add_if_tree(base->all, search.path.data);
	}
	buffer_free(&search.path);
	return r;
}

int trees_add_for_repository(struct git_bases *all, const struct node *dir)
{
	scoped_buffer path = { 0 }, repository = { 0 };
	scoped_free char *tree = NULL;

	if (node_host_path(all->overlay, dir, &path) < 0)
		return 0;
	if (buffer_add_string(&repository, path.data) < 0 || buffer_add_string(&path, "/") < 0)
		return -ENOMEM;
	while (repository.size > 1 && !git_host_is_repository(repository.data))
		path_go_up(&repository);

	char *prefix = path.data + repository.size + 1;
	prefix[git_worktree_prefix(prefix)] = '\0';
	if (git_find_tree(repository.data, prefix, &tree) < 0)
		return -ENOMEM;
	return add_around(all, all->workspace) ?: add_around(all, tree ?: all->workspace);
}

static int start_following(struct git_base *base)
{
	struct git_head head;

	if (base->has_record || base->has_looked)
		return 0;
	base->has_looked = true;
	if (!git_head_read(base->tree, &head))
		return 0;

	scoped_atomic_step(base->overlay);
	return base->has_record ? 0 : hold_follow(base, &head);
}

/* A directory that the session made lies in one that has been noted. */
int trees_note_write(struct git_bases *all, const struct node *dir)
{
	uint64_t *noted = &all->written_dirs[dir->id % WRITTEN_DIRS_MAX];
	scoped_buffer path = { 0 };

	if (*noted == dir->id || !node_is_host(dir))
		return 0;
	tree_widen(all->overlay);
	*noted = dir->id;
	if (node_host_path(all->overlay, dir, &path) < 0 ||
	    !path_is_within(path.data, all->workspace))
		return 0;

	const char *rest = path.data + strlen(all->workspace);
	if (strstr(rest, "/.git/") || ends_with(rest, "/.git"))
		return all->first && !all->first->root_id
			       ? capture_find_repository(all->first, &(struct node *){ NULL })
			       : 0;

	int r = add_around(all, path.data);
	for (struct git_base *base = all->first; r == 0 && base; base = base->next)
		if (path_is_within(path.data, base->tree))
			r = start_following(base);
	return r;
}

void trees_look_afresh(struct git_bases *all)
{
	memset(all->written_dirs, 0, sizeof(all->written_dirs));
	ignore_rules_free(take_ptr(all->rules));
	bases_each(base, all)
		base->has_looked = false;
}

void trees_free(struct git_bases *all)
{
	ignore_rules_free(take_ptr(all->rules));
	while (all->first) {
		scoped_free struct git_base *base = all->first;

		all->first = base->next;
		base_files_close(base);
		node_list_free(&base->watched);
		buffer_free(&base->discards);
	}
}

bool trees_are_held(const struct overlay *overlay)
{
	const struct git_base *base = overlay->git->bases ? overlay->git->bases->first : NULL;

	while (base && !base_holds(base))
		base = base->next;
	return base;
}

static struct git_base *find_holder(const struct overlay *overlay, const char *path,
				    const char *but)
{
	struct git_base *holder = NULL;

	if (!path || !overlay->git->bases)
		return NULL;
	bases_each(base, overlay->git->bases)
		if (base_holds(base) && path_is_within(path, base->tree) &&
		    strcmp(base->tree, but) != 0)
			holder = base;
	return holder;
}

struct git_base *trees_holder_in(const struct overlay *overlay, const char *dir)
{
	return find_holder(overlay, dir, "");
}

struct git_base *trees_holder_of(const struct overlay *overlay, const char *path)
{
	return find_holder(overlay, path, path);
}
