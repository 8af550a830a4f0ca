/* What `git add -A` would commit in the session, as far as the plan has it. */
#include "base/io.h"
#include "base/path.h"
#include "base/relative.h"
#include "git/ignore/rules.h"
#include "git/transfer/delivering.h"
#include "journal/changes/content.h"

struct last_commit {
	struct delivering *delivering;
	const struct plan *plan;
	struct index index;	       /* before the files are added */
	struct buffer entries;	       /* for `git update-index --index-info` */
	struct buffer paths;	       /* for `git update-index --stdin` */
	struct index start;	       /* the same, before what is staged too */
	struct tree_changes committed; /* by the session, since the base */
	struct string_list taken;      /* the submodules whose work is delivered */
	struct string_list left;       /* the other repositories that have changes */
};

static void last_commit_free(struct last_commit *last)
{
	index_free(&last->index);
	index_free(&last->start);
	buffer_free(&last->entries);
	buffer_free(&last->paths);
	tree_changes_free(&last->committed);
	string_list_free(&last->taken);
	string_list_free(&last->left);
}

static int set_entry(struct last_commit *last, uint32_t mode, const char *oid, const char *path)
{
	return buffer_printf(&last->entries, "%o %s\t%s%c", mode, oid, path, 0);
}

static int flush_entries(struct last_commit *last)
{
	if (last->entries.size == 0)
		return 0;

	int r = run_in_tree(last->delivering, &(struct git_io){ &last->entries }, "update-index",
			    "-z", "--index-info");
	buffer_truncate(&last->entries, 0);
	return r;
}

static int load_index(const struct last_commit *last, struct index *index)
{
	int fd = last->delivering->project.transfer.shop.scratch.fd;

	return index_load(&(struct git_reader){ git_host_read_in, &fd }, LAST_INDEX, index);
}

static int locate(const struct last_commit *last, const char *path, struct buffer *whole)
{
	return buffer_add_string(whole, last->delivering->top) ?: path_append(whole, path);
}

/* ---- Submodules ---- */

static bool has_work_in(const struct plan *plan, const char *top)
{
	const struct change *root = changes_find(plan->changes, top);

	for (size_t i = root ? root->index : plan->changes->count; i < plan->changes->count; i++) {
		const struct change *record = plan->changes->records[i];

		if (!path_is_within(record->path, top))
			break;
		if (change_is_chosen(record) && record->ignored_length == 0)
			return true;
	}
	return false;
}

/* Whether the session has a ".git" in a directory. */
static bool is_checked_out(const struct last_commit *last, const char *top)
{
	char marker[PATH_MAX + sizeof("/.git")];

	(void)snprintf(marker, sizeof(marker), "%s/.git", top);

	const struct change *record = changes_find(last->plan->changes, marker);
	return record ? record->after.mode != 0 : access(marker, F_OK) == 0;
}

/* 1 if the selection has the submodule at a path, or a part of it. */
static int selects_submodule(const struct last_commit *last, const char *path)
{
	const struct selection *selection = last->delivering->shipment->delivery->selection;
	scoped_buffer whole = { 0 };

	return locate(last, path, &whole)
		       ?: selection_covers(selection, last->plan->changes, whole.data) ||
				  has_work_in(last->plan, whole.data);
}

static int add_submodule(struct last_commit *last, const struct index_entry *entry)
{
	struct shipment *shipment = last->delivering->shipment;
	const char *path = index_path(&last->index, entry);
	const struct oid gitlink = index_oid(&last->index, entry);
	struct delivering *part;
	scoped_buffer top = { 0 };

	int r = locate(last, path, &top) ?: selects_submodule(last, path);
	if (r <= 0)
		return r;

	const struct change *record = changes_find(last->plan->changes, top.data);
	if (record && !S_ISDIR(record->after.mode))
		return 0;
	r = shipment_add(shipment, top.data, &part);
	if (r < 0 || !part)
		return r ?: stranded_refuse(last->delivering, path, oid_format(&gitlink).text);
	if (!has_work_in(last->plan, top.data) &&
	    !repository_has_changes(&part->project.repository, CHANGES_SELECTED))
		return 0;

	if (is_checked_out(last, top.data) && !string_list_add(&last->taken, top.data))
		return -ENOMEM;
	return shipment->take_submodule(part, oid_format(&gitlink).text)
		       ?: set_entry(last, entry->mode, part->tip.text, path);
}

static int add_submodules(struct last_commit *last)
{
	int r = load_index(last, &last->index);

	for (size_t i = 0; r == 0 && i < last->index.count; i++)
		if (last->index.entries[i].mode == INDEX_MODE_SUBMODULE)
			r = add_submodule(last, &last->index.entries[i]);
	return r;
}

static bool is_gitlink(const struct last_commit *last, const char *whole)
{
	const struct index_entry *entry =
		index_find(&last->index, path_beneath(whole, last->delivering->top));

	return entry && entry->mode == INDEX_MODE_SUBMODULE;
}

/* Fills an empty buffer with the outermost other repository around a path. 1 if there is one. */
static int find_other_repository(const struct last_commit *last, const char *path,
				 struct buffer *top)
{
	for (const char *end = path + strlen(last->delivering->top);
	     (end = strchr(end + 1, '/'));) {
		buffer_truncate(top, 0);
		if (buffer_add(top, path, (size_t)(end - path)) < 0)
			return -ENOMEM;
		if (is_gitlink(last, top->data) || is_checked_out(last, top->data))
			return 1;
	}
	return 0;
}

static int leave_out(struct last_commit *last, const char *top)
{
	if (string_list_has(&last->taken, top) || string_list_has(&last->left, top))
		return 0;
	if (!string_list_add(&last->left, top))
		return -ENOMEM;
	return transfer_note(
		&last->delivering->project.transfer,
		is_gitlink(last, top)
			? "left out: any uncommitted work in the submodule %s, which the host has "
			  "not checked out"
			: "left out: the changes in %s, which is a repository of its own",
		path_beneath(top, last->plan->changes->source.workspace));
}

/* ---- Files ---- */

/* 1 if the last commit may have a change that the session has committed or staged. */
static int is_taken(const struct last_commit *last, const struct entry_change *change,
		    uint32_t old_mode)
{
	if (change->mode == INDEX_MODE_SUBMODULE)
		return change->is_unreviewed ? 0 : selects_submodule(last, change->path);
	return old_mode == INDEX_MODE_SUBMODULE && !change->mode
		       ? selects_submodule(last, change->path)
		       : !change->is_unreviewed;
}

static int take_back(struct last_commit *last, const struct entry_change *change)
{
	int r = is_taken(last, change, change->old_mode);
	if (r != 0)
		return MIN(r, 0);
	if (change->mode == INDEX_MODE_SUBMODULE)
		r = transfer_note(
			&last->delivering->project.transfer,
			"left out: the submodule %s, though earlier commits refer to its new ones",
			change->path);
	return r
		       ?: set_entry(last, change->old_mode, oid_format(&change->old_oid).text,
				    change->path);
}

static int take_back_unreviewed(struct last_commit *last)
{
	struct delivering *delivering = last->delivering;
	struct tree_changes *changes = &last->committed;

	int r = audit_difference(&delivering->project.transfer, delivering->top,
				 delivering->base.text, delivering->tip.text, changes);
	for (size_t i = 0; r == 0 && i < changes->count; i++)
		r = take_back(last, &changes->items[i]);
	tree_changes_sort(changes);
	return r;
}

/* The files do not tell of a new gitlink, nor of a path that git is to start or stop tracking. */
static int take_staged(struct last_commit *last)
{
	struct project *project = &last->delivering->project;
	struct checkout *checkout = project->checkout;

	if (!repository_has_changes(&project->repository, CHANGES_SELECTED))
		return 0;
	int r = audit_staged(&project->transfer, checkout, last->delivering->top);
	for (size_t i = 0; r == 0 && i < checkout->change_count; i++) {
		const struct entry_change *change = &checkout->changes[i];
		const struct index *index =
			&checkout->indexes[change->mode ? VERSION_SESSION : VERSION_BASE];
		const struct index_entry *entry = index_find(index, change->path);

		if (!entry || entry->flags)
			continue;

		const struct oid oid = index_oid(index, entry);
		r = is_taken(last, change, entry->mode);
		if (r > 0)
			r = set_entry(last, change->mode, oid_format(&oid).text, change->path);
	}
	return r;
}

static int write_file(const struct change_list *list, const struct flat_path *file,
		      const struct step *step, int dir_fd, const char *path)
{
	scoped_buffer target = { 0 };

	if (S_ISLNK(file->after.mode)) {
		int r = scratch_make_parents(dir_fd, path)
				?: content_read(list, &file->after, PATH_MAX, &target);

		return r == 0 && symlinkat(target.data, dir_fd, path) < 0 ? negative_errno() : r;
	}

	scoped_fd fd = scratch_create(dir_fd, path);
	if (fd < 0 || fchmod(fd, (file->after.mode & S_IXUSR) | S_IRUSR | S_IWUSR) < 0)
		return fd < 0 ? fd : negative_errno();
	if (step && step->content_kind != CONTENT_SESSION)
		return io_write(fd, step->detail->content.data, step->detail->content.size);
	return content_copy_to_file(list, &file->after, fd);
}

static bool is_blob(uint32_t mode)
{
	return S_ISREG(mode) || S_ISLNK(mode);
}

/* The host's rules pass over what the host tracks, which the commits may no longer. */
static bool is_ignored(const struct last_commit *last, const char *whole)
{
	struct ignore_rules *rules = last->plan->changes->ignore_rules;

	return ignore_rules_ignore(rules, whole, S_IFREG) ||
	       (ignore_rules_match(rules, whole, S_IFREG) != 0 &&
		!index_find(&last->index, path_beneath(whole, last->delivering->top)));
}

/* What the session has committed of them itself stays, as its history has it. */
static int take_out_host_edits(struct last_commit *last, const struct flat_path *file,
			       const char *path)
{
	const struct index_entry *entry = index_find(&last->start, path);
	const struct entry_change *committed = tree_changes_find(&last->committed, path);

	if (!entry || (committed && !committed->is_unreviewed))
		return 0;

	const struct oid base = index_oid(&last->start, entry);
	return host_edits_take_out(last->delivering, file, &base);
}

static int add_file(struct last_commit *last, const struct flat_path *file, int dir_fd)
{
	const struct change_list *list = last->plan->changes;
	const struct step *step = plan_step_of(last->plan, changes_find(list, file->path));
	const char *top = last->delivering->top;
	scoped_buffer other = { 0 };

	if (!path_is_within(file->path, top) || strcmp(file->path, top) == 0 ||
	    !(is_blob(file->before.mode) || is_blob(file->after.mode) ||
	      (!file->after.mode && is_gitlink(last, file->path))) ||
	    changes_git_length(list, file->path) > 0 || (step && step->fate == FATE_KEEP) ||
	    is_ignored(last, file->path))
		return 0;

	/* The files of a submodule that is removed, or no longer checked out, are no loss. */
	int r = find_other_repository(last, file->path, &other);
	if (r != 0)
		return r < 0 || (!file->after.mode && is_gitlink(last, other.data))
			       ? MIN(r, 0)
			       : leave_out(last, other.data);

	const char *path = path_beneath(file->path, top);
	r = is_blob(file->after.mode) ? write_file(list, file, step, dir_fd, path) : 0;
	return r ?: take_out_host_edits(last, file, path) ?: buffer_add(&last->paths, path, strlen(path) + 1);
}

/* A .gitignore that the session has changed is among the files, and counts as for `git add`. */
static int add_files(struct last_commit *last)
{
	struct delivering *delivering = last->delivering;
	const struct flat_list *flat = &delivering->shipment->flat;
	scoped_fd dir_fd = path_open(AT_FDCWD, delivering->tree, O_PATH | O_DIRECTORY, 0);
	scoped_buffer ignored = { 0 };
	char *rest = NULL;

	int r = MIN(dir_fd, 0);
	for (size_t i = 0; r == 0 && i < flat->count; i++)
		r = add_file(last, &flat->paths[i], dir_fd);
	r = r
		    ?: run_in_tree(delivering, &(struct git_io){ .output = &ignored }, "ls-files",
				   "-z", "--others", "--ignored", "--exclude-standard");
	for (const char *path; r == 0 && (path = git_next_field(&ignored, &rest, '\0'));)
		r = unlinkat(dir_fd, path, 0) < 0 ? negative_errno() : 0;
	return r
		       ?: run_in_tree(delivering, &(struct git_io){ &last->paths }, "update-index",
				      "--add", "--remove", "--replace", "-z", "--stdin");
}

static int stage(struct last_commit *last)
{
	int r = last->delivering->tip.text[0] ? take_back_unreviewed(last) : 0;

	return r
		?: flush_entries(last)
		?: load_index(last, &last->start)
		?: take_staged(last)
		?: flush_entries(last)
		?: add_submodules(last)
		?: flush_entries(last)
		?: add_files(last);
}

static int write_tree(struct delivering *delivering, struct buffer *tree)
{
	int r = run_in_tree(delivering, &(struct git_io){ .output = tree }, "write-tree",
			    "--missing-ok");

	return git_end_line(tree, r);
}

int last_commit_make(struct delivering *delivering)
{
	struct transfer *transfer = &delivering->project.transfer;
	const char *tip = delivering->tip.text[0] ? delivering->tip.text : NULL;
	const char *given = delivering->shipment->delivery->message;
	scoped(last_commit_free) struct last_commit last = { delivering, transfer->plan };
	scoped_buffer before = { 0 }, after = { 0 }, message = { 0 };

	if (delivering != delivering->shipment->parts && !is_checked_out(&last, delivering->top)) {
		delivering->tip = delivering->base;
		return 0;
	}
	delivering->own_tip = delivering->tip;

	int r = run_in_tree(delivering, NULL, "read-tree", tip ?: "--empty")
			?: write_tree(delivering, &before);
	r = r ?: stage(&last) ?: write_tree(delivering, &after);
	if (r < 0 || buffer_equal(&before, &after))
		return r;

	r = given ? buffer_printf(&message, "%s", given)
		  : buffer_printf(&message, "Add the uncommitted work of session %s",
				  transfer->options->session);
	return r ?: delivering_commit(delivering, after.data, message.data, tip, NULL);
}
