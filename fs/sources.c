#include "fs/sources.h"

#include <string.h>

#include "base/path.h"
#include "base/tree.h"
#include "git/base/base.h"
#include "git/ignore/ignore.h"
#include "journal/changes/symlinks.h"

static int enter(const struct tree_entry *dir)
{
	return strcmp(dir->name, ".git") == 0 ? TREE_SKIP : tree_skip_unreadable(dir);
}

struct latest_write {
	int64_t found_ns, now_ns;
};

/* Nothing can be made newer than a file from the future, and `make` warns of that itself. */
static int note_write(const struct tree_entry *entry, void *context)
{
	struct latest_write *latest = context;
	const int64_t mtime_ns = timespec_to_ns(entry->st.st_mtim);

	if (S_ISDIR(entry->st.st_mode))
		return enter(entry);
	if (mtime_ns > latest->found_ns && mtime_ns <= latest->now_ns)
		latest->found_ns = mtime_ns;
	return 0;
}

int64_t sources_latest_host_write_ns(struct overlay *overlay)
{
	struct latest_write latest = { 0, clock_ns(CLOCK_REALTIME) };

	if (tree_walk(AT_FDCWD, overlay_config_of(overlay)->workspace, note_write, &latest) < 0)
		return latest.now_ns;
	return latest.found_ns;
}

struct source_search {
	const struct change_list *changes;
	struct string_list *paths;
};

static int add_unless_ignored(const struct tree_entry *entry, void *context)
{
	const struct source_search *search = context;

	if (journal_git.is_ignored(search->changes, entry->path, entry->st.st_mode))
		return TREE_SKIP;
	if (S_ISDIR(entry->st.st_mode))
		return enter(entry);
	return string_list_add(search->paths, entry->path) ? 0 : -ENOMEM;
}

static int add_tree(const struct change_list *changes, const char *path, struct string_list *paths)
{
	int r = tree_walk(AT_FDCWD, path, add_unless_ignored,
			  &(struct source_search){ changes, paths });

	return path_leads_nowhere(r) ? 0 : r;
}

static int add_link(const struct change_list *changes, const struct change *link,
		    struct string_list *linked)
{
	scoped_buffer end = { 0 };

	if (symlink_find_end(changes, link, &end) < 0 ||
	    !path_is_within(end.data, changes->source.workspace))
		return 0;
	return string_list_add(linked, end.data) ? 0 : -ENOMEM;
}

static int add_change(const struct change_list *changes, const struct change *change,
		      struct touch_request *request)
{
	struct string_list *paths = &request->paths;

	if (change->kind == CHANGE_NONE || change->kind == CHANGE_METADATA ||
	    change->place != PLACE_WORKSPACE || change->ignored_length > 0 ||
	    changes_git_length(changes, change->path) > 0)
		return 0;
	if (S_ISLNK(change->after.mode))
		return add_link(changes, change, &request->linked);
	if (S_ISDIR(change->after.mode) && change->kind == CHANGE_RENAMED)
		return add_tree(changes, change->path, paths);
	return !S_ISREG(change->after.mode) || string_list_add(paths, change->path) ? 0 : -ENOMEM;
}

static int add_held(struct overlay *overlay, struct string_list *paths)
{
	scoped_buffer pairs = { 0 };

	int r = git_base_list_substitutes(overlay, &pairs, &(struct error){ 0 });
	for (size_t at = 0; r >= 0 && at < pairs.size; at += strlen(pairs.data + at) + 1) {
		if (!string_list_add(paths, pairs.data + at))
			return -ENOMEM;
		at += strlen(pairs.data + at) + 1;
	}
	return r < 0 ? r : 0;
}

static int load_changes(struct overlay *overlay, struct change_list **ret)
{
	const struct overlay_config *config = overlay_config_of(overlay);
	struct change_source source = { config->store, .workspace = config->workspace,
					.policy = config->policy };
	struct error err = { 0 };

	int r = overlay_freeze(overlay, &source.revision, &err);
	if (r < 0)
		return r;
	r = changes_load(&source, ret, &err) ?: ignore_mark(*ret, &err);
	store_thaw(source.store, source.revision);
	return r;
}

static void touch_request_free(struct touch_request *request)
{
	string_list_free(&request->paths);
	string_list_free(&request->linked);
}

int sources_bring_forward(struct overlay *overlay, int64_t host_ns, touch_listener *touched,
			  void *context)
{
	scoped_changes *changes = NULL;
	scoped(touch_request_free) struct touch_request request = { .limit_ns = host_ns };

	int r = load_changes(overlay, &changes);
	for (size_t i = 0; r == 0 && i < changes->count; i++)
		r = add_change(changes, changes->records[i], &request);
	if (r == 0)
		r = add_held(overlay, &request.paths);
	return r ?: overlay_touch_own(overlay, &request, touched, context);
}
