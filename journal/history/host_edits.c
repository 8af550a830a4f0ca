#include "journal/history/host_edits.h"

#include <string.h>

#include "base/array.h"
#include "base/io.h"
#include "journal/changes/databases.h"
#include "journal/changes/text/merge.h"
#include "journal/commit/host/cursor.h"
#include "journal/commit/host/in_use.h"
#include "journal/commit/host/path_map.h"
#include "journal/commit/publish/publish.h"
#include "journal/commit/publish/repositories.h"
#include "journal/commit/publish/times.h"
#include "journal/commit/publish/undo_data.h"
#include "journal/history/moves.h"
#include "journal/history/new_links.h"
#include "overlay/store/body.h"
#include "policy/secrets/real.h"

struct check {
	struct host_edits *edits;
	struct script *script;
	struct cursor host;
	struct path_map arrived;  /* where the commit put something */
	struct path_map departed; /* where it only took something away */
	struct path_map moved;	  /* where it took a directory from, or put one that it had taken */
	struct path_map retouched; /* where it set attributes, which are checked in their turn */
	struct host_moves moves;
	char **own_paths; /* by operation, of those that follow_moves() has given another */
	struct new_links links;
	struct use_check use;
	bool found_in_use;
	struct error *err;
};

static void check_free(struct check *check)
{
	for (size_t i = 0; check->own_paths && i < check->script->op_count; i++)
		if (check->own_paths[i])
			check->script->ops[i].path = check->own_paths[i];
	free(check->own_paths);
	host_moves_free(&check->moves);
	cursor_free(&check->host);
	use_check_free(&check->use);
	path_map_free(&check->arrived);
	path_map_free(&check->departed);
	path_map_free(&check->moved);
	path_map_free(&check->retouched);
	free(check->links.items);
}

void host_edits_free(struct host_edits *edits)
{
	for (size_t i = 0; i < edits->merge_count; i++) {
		buffer_free(&edits->merges[i].text);
		buffer_free(&edits->merges[i].edited);
	}
	free(edits->merges);
	string_list_free(&edits->moved_paths);
}

static int note_edited(const struct check *check, const char *path)
{
	return string_list_add(&check->edits->report->conflicts, path) ? 0 : -ENOMEM;
}

static int visit_new_directory(const struct tree_entry *entry, void *context)
{
	const struct check *check = context;
	int r = path_map_find(&check->arrived, entry->path) ? 0 : note_edited(check, entry->path);

	return r < 0 ? r : TREE_SKIP;
}

static int has_attrs(struct check *check, const char *path, const struct attrs *attrs)
{
	scoped_fd fd = cursor_open(&check->host, path);

	return fd < 0 ? fd : attrs_match(fd, attrs);
}

/* ---- Text ---- */

static int read_file(int dir_fd, const char *name, struct buffer *bytes)
{
	scoped_fd fd = path_open(dir_fd, name, O_RDONLY | O_NONBLOCK, 0);

	return fd < 0 ? fd : io_read_all(fd, BASE_KEPT_BYTES_MAX, bytes);
}

/* -ENODATA if it was not kept. The first format left it to the layer. */
static int read_committed(const struct check *check, const struct op *op, struct buffer *bytes)
{
	const struct commit_session *session = check->edits->session;
	scoped_body *body = NULL;

	if (op->flags & OP_TEXT_KEPT)
		return undo_data_read_text(check->edits->dir_fd, op, bytes);
	if (!(op->flags & OP_BODY_KNOWN) || !history_is_held(session, check->script->revision))
		return -ENODATA;
	return body_open(session->store, op->place, &body)
		       ?: body_read_all(body, BASE_KEPT_BYTES_MAX, bytes);
}

static bool is_unmergeable(int result)
{
	return result == -ENODATA || result == -EFBIG || result == -EACCES;
}

static int merge_edit(struct check *check, const struct op *displacing,
		      const struct buffer *committed, struct merged_text *merge)
{
	scoped_fd stash_fd = stash_open_at_rest(check->edits->dir_fd, displacing->stash);
	scoped_buffer earlier = { 0 }, redone = { 0 };

	int r = stash_fd < 0 ? stash_fd
			     : read_file(stash_fd, slot_name(displacing->slot).text, &earlier);
	if (r < 0)
		return is_unmergeable(r) ? 0 : r;
	r = merge_text(committed, &merge->edited, &earlier, &merge->text, check->err);
	if (r != MERGE_CLEAN)
		return r < 0 ? r : 0;

	/* The session gets its change back even if the host's edit was to take that out. */
	r = merge_text(&earlier, &merge->text, committed, &redone, check->err);
	if (r != MERGE_CLEAN)
		return r < 0 ? r : 1;
	buffer_truncate(&merge->edited, 0);
	return buffer_add(&merge->edited, redone.data ?: "", redone.size) ?: 1;
}

/* After a merge the session has the host's edits, so they must be ones that it may read. */
static bool may_merge(const struct check *check, const char *path)
{
	const struct policy *policy = check->edits->session->policy;

	return !policy || !real_is_kept_out(policy, path);
}

/* Gives 1 if the file has what the commit wrote, or an edit of that which can be merged. */
static int compare_text(struct check *check, const struct op *op, const struct fingerprint *found)
{
	const struct op *displacing =
		op->out.mode ? op : path_map_get(&check->departed, op->path, struct op, path);
	struct host_edits *edits = check->edits;
	scoped_buffer committed = { 0 };

	if (array_reserve(edits->merges, edits->merge_capacity, edits->merge_count + 1) < 0)
		return -ENOMEM;

	struct merged_text *merge = &edits->merges[edits->merge_count];
	*merge = (struct merged_text){ .path = op->path };

	int r = read_committed(check, op, &committed)
			?: read_file(check->host.dir_fd, check->host.name, &merge->edited);
	const bool is_same = r == 0 && buffer_equal(&committed, &merge->edited);
	if (r == 0 && !is_same && displacing && S_ISREG(displacing->out.mode) &&
	    displacing->out.nlink == 1 && found->nlink == 1 && may_merge(check, op->path))
		r = merge_edit(check, displacing, &committed, merge);
	if (r > 0 && displacing) {
		merge->op = (size_t)(displacing - check->script->ops);
		edits->merge_count++;
		return string_list_add(&edits->report->merged, op->path) ? 1 : -ENOMEM;
	}
	buffer_free(&merge->text);
	buffer_free(&merge->edited);
	return r < 0 && !is_unmergeable(r) ? r : is_same;
}

/* ---- Each operation ---- */

/* Bytes decide: times can be forged, and saving may change nothing. The cursor is at the file. */
static int has_content(struct check *check, const struct op *op, const struct fingerprint *found)
{
	uint64_t sum;

	int r = op->flags & OP_SUMMED
			? undo_data_sum_entry(check->host.dir_fd, check->host.name, &sum)
			: -ENODATA;
	if (r == 0 && sum == op->sum)
		return 1;
	if (r < 0 && !is_unmergeable(r))
		return r;
	if (r < 0 && is_same_version(found, &op->in))
		return 1;
	return S_ISREG(found->mode) ? compare_text(check, op, found) : 0;
}

/* What was moved goes back with whatever has been done to it, or in it. */
static int can_go_back(struct check *check, const struct op *op, const struct fingerprint *found)
{
	struct attrs attrs = op->after;

	if ((found->mode ^ op->in.mode) & S_IFMT)
		return 0;
	if (op->flags & OP_MOVED)
		return new_links_may_go(&check->links, &op->in, found);
	if (S_ISDIR(found->mode))
		return !((found->mode ^ op->in.mode) & ACCESSPERMS) ||
		       path_map_find(&check->retouched, op->path);
	if (repositories_have_index(check->edits->repositories, op->path))
		return 1;

	attrs.mode = op->in.mode & PERMISSION_BITS;
	attrs.uid = op->in.uid;
	attrs.gid = op->in.gid;

	int r = has_attrs(check, op->path, &attrs);
	return r <= 0 ? r : has_content(check, op, found);
}

/*
 * A moved file has no other copy, and a replaced one needs a directory to come back to. Git removes
 * what it packs, so there a missing file is still in use.
 */
static bool may_be_missing(struct check *check, const struct op *op)
{
	return check->edits->options->allow_missing && !(op->flags & OP_MOVED) &&
	       !repositories_hold(check->edits->repositories, op->path) &&
	       (op->out.mode == 0 || cursor_seek(&check->host, op->path) == 0);
}

/* A process that has the file open would go on writing to what the undo removes. */
static int is_idle(struct check *check, const struct op *op)
{
	int r = S_ISREG(op->in.mode) && !(op->flags & OP_MOVED)
			? use_find(&check->use, op->path, &(struct file_user){ 0 })
			: 0;

	check->found_in_use |= r > 0;
	return r < 0 ? r : r == 0;
}

/* A database's later rows may all be in its journal, which would ruin any other version of it. */
static int check_journals(struct check *check, const struct op *op)
{
	for (enum database_file file = DATABASE_WAL; file < DATABASE_FILE_COUNT; file++) {
		scoped_buffer path = { 0 };

		if (buffer_printf(&path, "%s%s", op->path, database_suffixes[file]) < 0)
			return -ENOMEM;
		if (database_journal_is_pending(path.data) &&
		    !path_map_find(&check->arrived, path.data))
			return note_edited(check, path.data);
	}
	return 0;
}

static int check_arrival(struct check *check, struct op *op)
{
	struct fingerprint found;

	int r = cursor_look(&check->host, op->path, &found);
	if (r == 0 && found.mode == 0 && may_be_missing(check, op)) {
		op->in = found;
		return 0;
	}
	if (r == 0)
		r = can_go_back(check, op, &found);
	if (r > 0)
		r = is_idle(check, op);
	if (r <= 0)
		return r < 0 ? r : note_edited(check, op->path);
	op->in = found;

	/* It may be another file by now, such as an editor saves. */
	struct op *departure =
		op->flags & OP_MOVED ? host_moves_other_end(&check->moves, op) : NULL;
	if (departure && departure->out.ino != found.ino)
		departure->out = found;
	if (S_ISREG(found.mode) && database_may_have_size(found.size))
		return check_journals(check, op);
	if (!S_ISDIR(found.mode) || (op->flags & OP_MOVED))
		return 0;
	return tree_walk(AT_FDCWD, op->path, visit_new_directory, check);
}

static int is_under_moved(const struct check *check, const char *path)
{
	scoped_free char *above = strdup(path);

	if (!above)
		return -ENOMEM;
	for (char *slash; (slash = strrchr(above, '/'));) {
		*slash = '\0';
		if (path_map_find(&check->moved, above))
			return 1;
	}
	return 0;
}

/* Whether the undo brings back the directory that a departed path was in. */
static bool is_coming_back(const struct check *check, const struct op *op)
{
	scoped_buffer dir = { 0 };

	if (parent_of(op->path, &dir) < 0)
		return false;

	const struct op *above =
		path_map_get(&check->departed, dir.data, struct op, path)
			?: path_map_get(&check->arrived, dir.data, struct op, path);
	return above && S_ISDIR(above->out.mode);
}

/* Under a moved directory the path means something else now; publishing finds out there. */
static int check_vacancy(struct check *check, const struct op *op)
{
	struct fingerprint found;

	int r = cursor_look(&check->host, op->path, &found);
	if (r < 0 || path_map_find(&check->arrived, op->path))
		return r;
	if (found.mode == 0 &&
	    (cursor_seek(&check->host, op->path) == 0 || is_coming_back(check, op)))
		return 0;
	r = is_under_moved(check, op->path);
	return r == 0 ? note_edited(check, op->path) : r < 0 ? r : 0;
}

static int check_attrs(struct check *check, struct op *op)
{
	struct fingerprint found;
	struct attrs attrs = op->after;

	int r = cursor_look(&check->host, op->path, &found);
	if (r < 0)
		return r;
	if (found.mode == 0 && may_be_missing(check, op)) {
		op->in = found;
		return 0;
	}

	/* The kernel drops setgid for whoever is not in the group. */
	attrs.mode &= found.mode | ~(uint32_t)S_ISGID;

	/* The undo would then miss names that the commit changed, or reach ones that it did not. */
	const bool is_relinked = !S_ISDIR(op->in.mode) && found.ino != op->in.ino &&
				 (op->in.nlink > 1 || found.nlink > 1);
	r = (found.mode ^ op->in.mode) & S_IFMT || is_relinked ? 0
							       : has_attrs(check, op->path, &attrs);
	op->in.ino = found.ino;
	return r == 0 ? note_edited(check, op->path) : r < 0 ? r : 0;
}

static int check_op(struct check *check, struct op *op)
{
	int r = 0;

	if (op->kind == OP_ATTRS && !(op->flags & OP_UNLOCKS) && !check->edits->is_undo)
		r = check_attrs(check, op);
	else if (op->kind == OP_SWAP && !(op->flags & OP_LOCK))
		r = op->in.mode ? check_arrival(check, op) : check_vacancy(check, op);

	/* Behind a directory that the commit locked. Publishing opens that, and checks again. */
	return r == -EACCES ? 0 : r;
}

/* An undo puts files back before it moves their directory, so they are elsewhere by now. */
static int follow_moves(struct check *check)
{
	const struct script *script = check->script;

	if (!check->edits->is_undo)
		return 0;
	check->own_paths = calloc(script->op_count + 1, sizeof(char *));
	if (!check->own_paths)
		return -ENOMEM;
	for (size_t i = 0; i < script->op_count; i++) {
		struct op *op = &script->ops[i];
		scoped_buffer path = { 0 };

		if (op->kind != OP_SWAP || (op->flags & OP_MOVED))
			continue;
		if (host_moves_follow(&check->moves, op, &path) < 0)
			return -ENOMEM;
		if (!path.data)
			continue;
		check->own_paths[i] = op->path;
		op->path = (char *)string_list_add(&check->edits->moved_paths, path.data);
		if (!op->path)
			return -ENOMEM;
	}
	return 0;
}

static int index_ops(struct check *check)
{
	const struct script *script = check->script;
	int r = 0;

	for (size_t i = 0; r == 0 && i < script->op_count; i++) {
		const struct op *op = &script->ops[i];
		const char *const *path = (const char *const *)&op->path;

		if (op->kind == OP_ATTRS)
			r = path_map_add(&check->retouched, path);
		if (op->kind != OP_SWAP || (op->flags & OP_LOCK))
			continue;
		if (op->in.mode)
			r = path_map_add(&check->arrived, path);
		else if (!(op->flags & OP_MOVED))
			r = path_map_add(&check->departed, path);
		if (r == 0 && (op->flags & OP_MOVED) && S_ISDIR(op->in.mode | op->out.mode))
			r = path_map_add(&check->moved, path);
	}
	return r;
}

static int list_path(struct check *check, const struct op *op)
{
	const struct host_edits *edits = check->edits;

	if (!edits->options->only_try || op->kind == OP_BARRIER || op->kind == OP_LINK ||
	    (op->flags & (OP_LOCK | OP_UNLOCKS)) ||
	    repositories_hold(edits->repositories, op->path))
		return 0;
	return string_list_add(&edits->report->paths, op->path) ? 0 : -ENOMEM;
}

/* A build file, or any file that has been written since. The products may lie anywhere. */
static int stop_at_sign_of_build(const struct tree_entry *entry, void *context)
{
	const struct check *check = context;

	if (S_ISDIR(entry->st.st_mode))
		return strcmp(entry->name, ".git") == 0 ? TREE_SKIP : tree_skip_unreadable(entry);
	if (times_is_build_file(entry->name) ||
	    (timespec_to_ns(entry->st.st_mtim) > check->script->time_ns &&
	     !path_map_find(&check->arrived, entry->path)))
		return -ECANCELED;
	return 0;
}

static bool may_have_built(struct check *check)
{
	for (size_t i = 0; i < check->script->op_count; i++)
		if (check->script->ops[i].flags & (OP_OUT_IS_SOURCE | OP_MOVED))
			return check->edits->merge_count > 0 ||
			       tree_walk(AT_FDCWD, check->edits->session->workspace,
					 stop_at_sign_of_build, check) < 0;
	return false;
}

int host_edits_check(struct host_edits *edits, struct script *script, struct error *err)
{
	scoped(check_free) struct check check = { edits, script, HOST_CURSOR, .err = err };

	if (host_moves_index(&check.moves, script) < 0 || follow_moves(&check) < 0 ||
	    index_ops(&check) < 0 || new_links_count(&check.links, script) < 0)
		return error_no_memory(err);
	for (size_t i = 0; i < script->op_count; i++) {
		int r = check_op(&check, &script->ops[i]) ?: list_path(&check, &script->ops[i]);
		if (r < 0)
			return error_set(err, r, "look at '%s': %m", script->ops[i].path);
	}
	if (edits->report->conflicts.count == 0) {
		edits->may_have_built = may_have_built(&check);
		return 0;
	}
	if (check.found_in_use) {
		error_because(err, "undo_in_use");
		return error_set(err, ETXTBSY, "a program has a committed file open for writing");
	}
	error_because(err, edits->options->allow_missing ? "undo_still_edited" : "undo_edited");
	return error_set(err, ETXTBSY, "the host has been edited since the commit");
}
