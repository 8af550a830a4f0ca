#include "journal/changes/moved.h"

#include <string.h>

#include "base/path.h"
#include "base/relative.h"
#include "base/tree.h"
#include "policy/secrets/real.h"

struct moved_walk {
	const struct change_source *source;
	const struct change *top;
	int (*visit)(const struct moved_file *file, void *context);
	void *context;
};

bool moved_is_directory(const struct change *change)
{
	return S_ISDIR(change->after.mode) && change->after.origin && !change->after.stored &&
	       strcmp(change->after.origin, change->path) != 0;
}

static bool is_hidden(const struct policy *policy, const struct moved_file *file)
{
	return policy && (real_is_kept_out(policy, file->from) ||
			  policy_route(policy, file->path) == ROUTE_HIDDEN);
}

/* 1 or 0. A directory that has entries has a record, so only the top one can have any. */
static int has_entry(const struct moved_walk *walk, const char *rest)
{
	struct entry_row entry;

	if (strchr(rest, '/'))
		return 0;

	int r = store_get_entry(walk->source->store, walk->source->revision, walk->top->after.node,
				rest, &entry);
	return r == -ENOENT ? 0 : r < 0 ? r : 1;
}

static int visit_entry(const struct tree_entry *entry, void *context)
{
	const struct moved_walk *walk = context;
	const char *rest = path_beneath(entry->path, walk->top->after.origin);
	scoped_buffer path = { 0 };
	int r = has_entry(walk, rest);

	if (r != 0)
		return r < 0 ? r : TREE_SKIP;
	if (buffer_printf(&path, "%s/%s", walk->top->path, rest) < 0)
		return -ENOMEM;

	const struct moved_file file = { entry->path, path.data, entry->st };
	if (is_hidden(walk->source->policy, &file))
		return TREE_SKIP;
	r = walk->visit(&file, walk->context);
	if (r == 0 && S_ISDIR(entry->st.st_mode) &&
	    faccessat(entry->dir_fd, entry->name, R_OK | X_OK, AT_EACCESS) < 0)
		return TREE_SKIP;
	return r;
}

int moved_walk(const struct change_list *list, const struct change *directory,
	       int (*visit)(const struct moved_file *file, void *context), void *context,
	       struct error *err)
{
	struct moved_walk walk = { &list->source, directory, visit, context };
	const char *origin = directory->after.origin;
	scoped_fd fd = path_open(AT_FDCWD, origin, O_RDONLY | O_DIRECTORY, 0);

	/* The session sees nothing in a directory that is gone or closed, either. */
	if (path_leads_nowhere(fd) || fd == -EACCES)
		return 0;

	int r = tree_walk(AT_FDCWD, origin, visit_entry, &walk);
	return r < 0 ? error_set(err, r, "list the renamed directory '%s': %m", origin) : 0;
}
