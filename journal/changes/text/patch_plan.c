/* Which files a patch has. */
#include <string.h>

#include "base/array.h"
#include "base/path.h"
#include "journal/changes/content.h"
#include "journal/changes/moved.h"
#include "journal/changes/text/patch.h"

/* A file that a renamed directory took along. */
struct moved_blob {
	struct moved_blob *next;
	struct change_side side;
	char paths[]; /* the old one and the new */
};

/* A patch_file, whose sides stay where they are. One that is absent has no path. */
struct patch_entry {
	const char *old_path, *new_path;
	const struct change *change;
	const struct moved_blob *moved; /* where there is no change */
};

struct planning {
	struct patch *patch;
	const struct selection *selection;
	unsigned flags;
	bool unfolded; /* the record at hand is ignored or in .git, and an operand names it */
};

static bool is_blob(uint32_t mode)
{
	return S_ISREG(mode) || S_ISLNK(mode);
}

static void drop_old(struct patch_file *file)
{
	file->old = (struct change_side){ 0 };
	file->old_path = NULL;
	file->same_content = false;
}

static void drop_new(struct patch_file *file)
{
	file->new = (struct change_side){ 0 };
	file->new_path = NULL;
	file->same_content = false;
}

struct patch_file patch_file_of(const struct change *change)
{
	struct patch_file file = {
		.old_path = change->from ?: change->host_path,
		.new_path = change->path,
		.old = *change->before,
		.new = change->after,
		.same_content = change->kind != CHANGE_TYPE && !(change->differs & DIFFERS_CONTENT),
	};

	if (!is_blob(file.old.mode))
		drop_old(&file);
	if (!is_blob(file.new.mode))
		drop_new(&file);
	return file;
}

bool patch_renames(const struct patch_file *file)
{
	return file->old_path && file->new_path && strcmp(file->old_path, file->new_path) != 0;
}

static bool shows_something(const struct patch_file *file)
{
	if (!file->same_content)
		return file->old_path || file->new_path;
	return patch_renames(file) ||
	       (S_ISREG(file->new.mode) && ((file->old.mode ^ file->new.mode) & S_IXUSR));
}

static bool is_asked_for(const struct planning *planning, const char *path)
{
	return path && selection_covers(planning->selection, planning->patch->list, path);
}

/* One end of a rename brings the other along, unless that is not a file of the project. */
static bool is_showable(const struct planning *planning, const char *path)
{
	const struct change_list *list = planning->patch->list;

	if (changes_git_length(list, path) > 0 && !planning->unfolded)
		return false;
	return path_is_within(path, list->source.workspace) || is_asked_for(planning, path);
}

static int append_file(struct patch *patch, const struct patch_file *file, struct patch_entry entry)
{
	const char *workspace = patch->list->source.workspace;

	if (array_reserve(patch->entries, patch->capacity, patch->count + 1) < 0)
		return -ENOMEM;
	entry.old_path = file->old_path;
	entry.new_path = file->new_path;
	patch->entries[patch->count++] = entry;
	if ((file->old_path && !path_is_within(file->old_path, workspace)) ||
	    (file->new_path && !path_is_within(file->new_path, workspace)))
		patch->root = "/";
	return 0;
}

/* git cannot rename a file and change its type, nor make a directory where a renamed link was. */
static bool must_split(const struct patch *patch, const struct patch_file *file)
{
	if (!patch_renames(file))
		return false;
	return patch_changes_type(file) ||
	       (S_ISLNK(file->old.mode) && changes_find(patch->list, file->old_path));
}

static struct patch_file whole_file_of(const struct patch_entry *entry)
{
	const struct moved_blob *moved = entry->moved;

	if (!moved)
		return patch_file_of(entry->change);
	return (struct patch_file){ moved->paths, strchr(moved->paths, '\0') + 1, moved->side,
				    moved->side, true };
}

struct patch_file patch_file_at(const struct patch *patch, size_t index)
{
	const struct patch_entry *entry = &patch->entries[index];
	struct patch_file file = whole_file_of(entry);

	if (!entry->old_path)
		drop_old(&file);
	if (!entry->new_path)
		drop_new(&file);
	return file;
}

static int add_file(const struct planning *planning, struct patch_entry entry)
{
	struct patch_file file = whole_file_of(&entry);

	if (file.old_path && !is_showable(planning, file.old_path))
		drop_old(&file);
	if (file.new_path && !is_showable(planning, file.new_path))
		drop_new(&file);
	if (!shows_something(&file))
		return 0;
	if (must_split(planning->patch, &file)) {
		struct patch_file deletion = file;

		drop_new(&deletion);
		drop_old(&file);
		if (append_file(planning->patch, &deletion, entry) < 0)
			return -ENOMEM;
	}
	return append_file(planning->patch, &file, entry);
}

static int add_moved_file(const struct moved_file *moved, void *context)
{
	const struct planning *planning = context;
	const struct change_side host = content_of_host(moved->from, &moved->st);

	if (!is_blob(moved->st.st_mode) ||
	    !selection_shares_moved(planning->selection, planning->patch->list, &host,
				    moved->path) ||
	    !(is_asked_for(planning, moved->from) || is_asked_for(planning, moved->path)))
		return 0;

	struct moved_blob *blob =
		malloc(sizeof(*blob) + strlen(moved->from) + strlen(moved->path) + 2);
	if (!blob)
		return -ENOMEM;
	*blob = (struct moved_blob){ planning->patch->moved, host };
	planning->patch->moved = blob;
	blob->side.origin = blob->paths;
	(void)stpcpy(stpcpy(blob->paths, moved->from) + 1, moved->path);
	return add_file(planning, (struct patch_entry){ .moved = blob });
}

static bool holds_records(const struct change_list *list, const struct change *dir)
{
	return dir->index + 1 < list->count &&
	       path_is_within(list->records[dir->index + 1]->path, dir->path);
}

static bool is_inexpressible(const struct change_list *list, const struct change *change)
{
	uint32_t before = change->before->mode, after = change->after.mode;
	uint32_t expressible_bits = S_ISREG(after) && ((before ^ after) & S_IXUSR) ? 0111 : 0;

	if (change->differs & (DIFFERS_OWNER | DIFFERS_XATTRS | DIFFERS_LINKS))
		return true;
	if ((change->differs & DIFFERS_MODE) && ((before ^ after) & ~expressible_bits))
		return true;
	if (S_ISREG(after) && !S_ISREG(before) && (after & (S_ISUID | S_ISGID | S_ISVTX)))
		return true;
	if (S_ISDIR(change_mode(change)))
		return !change->from && !holds_records(list, change);
	return !is_blob(change_mode(change));
}

/* The count to which a change that is left out on purpose belongs, or NULL. */
static size_t *omission_of(const struct planning *planning, const struct change *change)
{
	const struct change_list *list = planning->patch->list;

	if (planning->unfolded)
		return NULL;
	if (change->ignored_length > 0 && !(planning->flags & PATCH_IGNORED))
		return &planning->patch->omitted.ignored;
	if (changes_git_length(list, change->path) > 0 &&
	    changes_git_length(list, change->from ?: change->host_path) > 0)
		return &planning->patch->omitted.git;
	return NULL;
}

static int add_record(struct planning *planning, const struct change *change, struct error *err)
{
	struct patch *patch = planning->patch;
	bool counts = change_is_chosen(change);
	size_t *omission = omission_of(planning, change);

	if (omission) {
		*omission += counts;
		patch->omitted.risky += counts && change->risks;
		return 0;
	}
	patch->omitted.inexpressible += counts && is_inexpressible(patch->list, change);

	/* A glob may match what a renamed directory holds, and not the directory. */
	if (moved_is_directory(change)) {
		int r = moved_walk(patch->list, change, add_moved_file, planning, err);
		if (r < 0)
			return r;
	}
	if (!change->selected && !is_asked_for(planning, patch_file_of(change).old_path))
		return 0;
	if (!selection_shares_change(planning->selection, patch->list, change))
		return 0;
	return add_file(planning, (struct patch_entry){ .change = change }) < 0
		       ? error_no_memory(err)
		       : 0;
}

/* A path's deletion comes before what takes its place. */
static int compare_files(const void *left, const void *right)
{
	const struct patch_entry *a = left, *b = right;
	int order = strcmp(a->new_path ?: a->old_path, b->new_path ?: b->old_path);

	return order != 0 ? order : (a->new_path != NULL) - (b->new_path != NULL);
}

int patch_plan(const struct change_list *list, const struct selection *selection, unsigned flags,
	       struct patch *patch, struct error *err)
{
	scoped_free bool *unfolded = calloc(list->count + 1, sizeof(bool));
	struct planning planning = { patch, selection, flags };

	if (!unfolded)
		return error_no_memory(err);
	patch->list = list;
	patch->root = list->source.workspace;
	for (size_t i = 1; i < list->count; i++) {
		const struct change *change = list->records[i];
		bool is_folded =
			change->ignored_length > 0 || changes_git_length(list, change->path) > 0;

		unfolded[i] = unfolded[change->parent->index] || (change->named && is_folded);
		planning.unfolded = unfolded[i];

		int r = add_record(&planning, change, err);
		if (r < 0)
			return r;
	}
	if (patch->count > 0)
		qsort(patch->entries, patch->count, sizeof(struct patch_entry), compare_files);
	return 0;
}

void patch_free(struct patch *patch)
{
	while (patch->moved) {
		struct moved_blob *moved = patch->moved;

		patch->moved = moved->next;
		free(moved);
	}
	free(patch->entries);
	*patch = (struct patch){ 0 };
}
