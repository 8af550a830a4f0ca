#include "journal/history/undo.h"

#include <string.h>

#include "base/path.h"
#include "base/tree.h"
#include "journal/commit/host/path_map.h"
#include "journal/commit/plan/sides.h"
#include "journal/commit/publish/links.h"
#include "journal/commit/publish/publish.h"
#include "journal/commit/publish/repositories.h"
#include "journal/commit/publish/transaction.h"

#define RESTORED_FILE "restored"

struct undo {
	struct transaction *transaction;
	struct change_list layer; /* with no records: only its source is used */
	struct buffer repositories;
	struct cursor host;
	struct path_map arrived; /* where the commit put something */
	struct path_map moved;	 /* where it took a directory from, or put one that it had taken */
	enum undo_missing missing;
	struct buffer *edited;
};

int64_t undo_last_commit_ns(int session_fd)
{
	return journal_settled_ns(session_fd, LAST_COMMIT_DIR);
}

int undo_last_commit_revision(int session_fd, uint64_t *ret, struct error *err)
{
	scoped_fd dir_fd = path_open(session_fd, LAST_COMMIT_DIR, O_RDONLY | O_DIRECTORY, 0);
	scoped(script_free) struct script script = { 0 };
	struct journal journal = { dir_fd };

	if (dir_fd < 0 && dir_fd != -ENOENT)
		return error_set(err, dir_fd, "open the last commit: %m");
	if (dir_fd >= 0 && journal_read(&journal, &script, err) < 0)
		return error_result(err);
	*ret = script.revision;
	return 0;
}

int undo_note_restore(int session_fd, uint64_t revision, struct error *err)
{
	scoped_fd dir_fd = path_open(session_fd, LAST_COMMIT_DIR, O_RDONLY | O_DIRECTORY, 0);
	uint64_t committed;

	if (dir_fd == -ENOENT ||
	    (undo_last_commit_revision(session_fd, &committed, &(struct error){ 0 }) == 0 &&
	     revision > committed))
		return 0;

	scoped_fd fd =
		dir_fd < 0 ? dir_fd : path_open(dir_fd, RESTORED_FILE, O_WRONLY | O_CREAT, 0600);
	const int r = fd < 0 ? fd : fsync(dir_fd) < 0 ? negative_errno() : 0;
	return r < 0 ? error_set(err, r, "note the restore beside the last commit: %m") : 0;
}

/* ---- Whether the host is still as the commit left it ---- */

static int note_edited(const struct undo *undo, const char *path)
{
	return buffer_add(undo->edited, path, strlen(path) + 1);
}

static int visit_new_directory(const struct tree_entry *entry, void *context)
{
	const struct undo *undo = context;
	int r = path_map_find(&undo->arrived, entry->path) ? 0 : note_edited(undo, entry->path);

	return r < 0 ? r : TREE_SKIP;
}

/* A file with its old mtime passes, so that the user can put one back as it was. */
static int visit_moved_directory(const struct tree_entry *entry, void *context)
{
	const struct undo *undo = context;
	const int64_t commit_ns = undo->transaction->script.time_ns;
	const size_t git_length = changes_git_length(&undo->layer, entry->path);

	if (path_map_find(&undo->arrived, entry->path))
		return TREE_SKIP;
	if (S_ISDIR(entry->st.st_mode))
		return descend_if_readable(entry);

	const bool is_index = git_length > 0 && strcmp(entry->path + git_length, "/index") == 0;
	const bool is_later = timespec_to_ns(entry->st.st_mtim) > commit_ns &&
			      timespec_to_ns(entry->st.st_ctim) > commit_ns;
	return is_later && !is_index ? note_edited(undo, entry->path) : 0;
}

static int has_attrs(struct undo *undo, const char *path, const struct attrs *attrs)
{
	scoped_fd fd = cursor_open(&undo->host, path);

	return fd < 0 ? fd : attrs_match(fd, attrs);
}

/* Bytes decide where the layer has them: times can be forged, and saving may change nothing. */
static int is_unedited(struct undo *undo, const struct op *op, const struct fingerprint *found)
{
	if (!same_type(found->mode, op->in.mode))
		return 0;
	if (op->flags & OP_MOVED)
		return S_ISDIR(found->mode) ? found->ino == op->in.ino
					    : fingerprint_same_content(found, &op->in);
	if (S_ISDIR(found->mode))
		return found->ino == op->in.ino;
	if (repositories_have_index(&undo->repositories, op->path))
		return 1;

	const struct change_side staged = {
		.mode = op->in.mode, .size = op->in.size, .stored = true, .body = op->body
	};
	int r = (op->flags & OP_BODY_KNOWN) && (found->mode & S_IRUSR)
			? side_matches_host(&undo->layer, &staged, op->path, found)
			: is_same_version(found, &op->in);
	if (r <= 0)
		return r;

	struct attrs attrs = op->after;
	attrs.mode = op->in.mode & PERMISSION_BITS;
	attrs.uid = op->in.uid;
	attrs.gid = op->in.gid;
	return has_attrs(undo, op->path, &attrs);
}

/*
 * A moved file has no other copy, and a replaced one needs a directory to come back to. Git removes
 * what it packs, so there a missing file is still in use.
 */
static bool may_be_missing(struct undo *undo, const struct op *op)
{
	return undo->missing == UNDO_ALLOW_MISSING && !(op->flags & OP_MOVED) &&
	       !repositories_hold(&undo->repositories, op->path) &&
	       (op->out.mode == 0 || cursor_seek(&undo->host, op->path) == 0);
}

static int check_arrival(struct undo *undo, struct op *op)
{
	struct fingerprint found;

	int r = cursor_look(&undo->host, op->path, &found);
	if (r == 0 && found.mode == 0 && may_be_missing(undo, op)) {
		op->in = found;
		return 0;
	}
	if (r == 0)
		r = is_unedited(undo, op, &found);
	if (r <= 0)
		return r < 0 ? r : note_edited(undo, op->path);
	if (op->flags & OP_MOVED)
		return S_ISDIR(found.mode)
			       ? tree_walk(AT_FDCWD, op->path, visit_moved_directory, undo)
			       : 0;
	op->in = found;
	return S_ISDIR(found.mode) ? tree_walk(AT_FDCWD, op->path, visit_new_directory, undo) : 0;
}

static int is_under_moved(const struct undo *undo, const char *path)
{
	scoped_free char *above = strdup(path);

	if (!above)
		return -ENOMEM;
	for (char *slash; (slash = strrchr(above, '/'));) {
		*slash = '\0';
		if (path_map_find(&undo->moved, above))
			return 1;
	}
	return 0;
}

/* Under a moved directory the path means something else now; publishing finds out there. */
static int check_vacancy(struct undo *undo, const struct op *op)
{
	struct fingerprint found;

	int r = cursor_look(&undo->host, op->path, &found);
	if (r < 0 || found.mode == 0 || path_map_find(&undo->arrived, op->path))
		return r;
	r = is_under_moved(undo, op->path);
	return r == 0 ? note_edited(undo, op->path) : r < 0 ? r : 0;
}

static int check_attrs(struct undo *undo, struct op *op)
{
	struct fingerprint found;
	struct attrs attrs = op->after;

	int r = cursor_look(&undo->host, op->path, &found);
	if (r < 0)
		return r;
	if (found.mode == 0 && may_be_missing(undo, op)) {
		op->in = found;
		return 0;
	}

	/* The kernel drops setgid for whoever is not in the group. */
	attrs.mode &= found.mode | ~(uint32_t)S_ISGID;
	r = found.mode != 0 && found.ino == op->in.ino ? has_attrs(undo, op->path, &attrs) : 0;
	return r == 0 ? note_edited(undo, op->path) : r < 0 ? r : 0;
}

static int check_op(struct undo *undo, struct op *op)
{
	int r = 0;

	if (op->kind == OP_ATTRS && !(op->flags & OP_UNLOCKS))
		r = check_attrs(undo, op);
	else if (op->kind == OP_SWAP && !(op->flags & OP_LOCK))
		r = op->in.mode ? check_arrival(undo, op) : check_vacancy(undo, op);

	/* Behind a directory that the commit locked. Publishing opens that, and checks again. */
	return r == -EACCES ? 0 : r;
}

static int index_ops(struct undo *undo)
{
	const struct script *script = &undo->transaction->script;
	int r = 0;

	for (size_t i = 0; r == 0 && i < script->op_count; i++) {
		const struct op *op = &script->ops[i];
		const char *const *path = (const char *const *)&op->path;

		if (op->kind != OP_SWAP || (op->flags & OP_LOCK))
			continue;
		if (op->in.mode)
			r = path_map_add(&undo->arrived, path);
		if (r == 0 && (op->flags & OP_MOVED) && S_ISDIR(op->in.mode | op->out.mode))
			r = path_map_add(&undo->moved, path);
	}
	return r;
}

static int check_host(struct undo *undo, struct error *err)
{
	const struct script *script = &undo->transaction->script;

	int r = repositories_check_saved(&undo->repositories, err);
	if (r < 0)
		return r;
	if (index_ops(undo) < 0)
		return error_no_memory(err);
	for (size_t i = 0; i < script->op_count; i++) {
		r = check_op(undo, &script->ops[i]);
		if (r < 0)
			return error_set(err, r, "look at '%s': %m", script->ops[i].path);
	}
	if (undo->edited->size == 0)
		return 0;
	err->hint = undo->missing == UNDO_ALLOW_MISSING
			    ? "nothing was changed; move edited files away, put back what was "
			      "renamed and any directory that is gone, and undo again"
			    : "nothing was changed; put those paths back as the commit left them, "
			      "or move them away and add --allow-missing";
	return error_set(err, ESTALE, "the host has been edited since the commit");
}

/* ---- Files that were kept as copies have new inodes ---- */

static int renumber_op(const struct transaction *transaction, struct op *op, struct error *err)
{
	const struct stashes *stashes = &transaction->stashes;
	int r = op->stash < stashes->count
			? look_at(stashes->items[op->stash].fd, slot_name(op->slot).text, &op->in)
			: -EBADMSG;

	if (r == 0 && op->in.mode == 0)
		r = -ENODATA;
	return r < 0 ? error_set(err, r, "find the earlier version of '%s': %m", op->path) : 0;
}

/* A lock or an unlocked directory is mentioned again after it has been brought back. */
static void follow_renumbering(struct script *script, const struct path_map *brought)
{
	for (size_t i = 0; i < script->op_count; i++) {
		struct op *op = &script->ops[i];
		const struct op *back = path_map_get(brought, op->path, struct op, path);

		if (back && (op->flags & OP_LOCK) && op->out.mode)
			op->out = back->in;
		else if (back && (op->flags & OP_UNLOCKS))
			op->in = back->in;
	}
	for (size_t i = 0; i < script->settlement_count; i++) {
		struct settlement *entry = &script->settlements[i];
		const struct op *back =
			entry->base_path ? path_map_get(brought, entry->base_path, struct op, path)
					 : NULL;

		if (back && same_type(back->in.mode, entry->base.mode))
			entry->base.ino = back->in.ino;
	}
}

static int renumber(struct transaction *transaction, struct error *err)
{
	struct script *script = &transaction->script;
	scoped_path_map brought = { 0 };

	for (size_t i = 0; i < script->op_count; i++) {
		struct op *op = &script->ops[i];
		const uint64_t old_ino = op->in.ino;

		if (!op_brings_own_file(op))
			continue;

		int r = renumber_op(transaction, op, err);
		if (r < 0)
			return r;
		if (op->in.ino != old_ino &&
		    path_map_add(&brought, (const char *const *)&op->path) < 0)
			return error_no_memory(err);
	}
	follow_renumbering(script, &brought);
	return 0;
}

/* ---- The transaction ---- */

static int load(struct undo *undo, struct error *err)
{
	struct transaction *transaction = undo->transaction;
	scoped_fd fd =
		path_open(transaction->session->dir_fd, LAST_COMMIT_DIR, O_RDONLY | O_DIRECTORY, 0);
	struct journal journal = { fd };

	if (fd == -ENOENT) {
		err->hint = "only a session's last commit is kept, until it is undone or "
			    "'scratchfs gc' frees it";
		return error_set(err, ENOENT, "there is no commit to undo");
	}
	if (fd < 0)
		return error_set(err, fd, "open the last commit: %m");

	int r = journal_read(&journal, &transaction->script, err);
	if (r == 0 && journal.state != JOURNAL_SETTLED)
		return error_set(err, EBADMSG, "the last commit's journal is missing");
	return r < 0 ? r : repositories_load(fd, &undo->repositories, err);
}

static int set_aside_if_restored(struct transaction *transaction, struct error *err)
{
	const struct commit_session *session = transaction->session;
	struct script *script = &transaction->script;

	if (faccessat(session->dir_fd, LAST_COMMIT_DIR "/" RESTORED_FILE, F_OK, 0) < 0)
		return errno == ENOENT ? 0 : error_set(err, errno, "open the last commit: %m");

	script_drop_settlements(script);
	return session->set_snapshot(session->context, amend_snapshot_name(script->revision).text,
				     script->revision, err);
}

static int check_repositories(void *context, struct error *err)
{
	return repositories_check_saved(context, err);
}

static int stage_and_publish(struct undo *undo, const struct progress *progress, struct error *err)
{
	const struct under_locks hooks = { check_repositories, NULL, &undo->repositories };
	struct transaction *transaction = undo->transaction;

	script_invert(&transaction->script);

	int r = transaction_begin(transaction, err);
	if (r == 0)
		r = stashes_send_away(&transaction->stashes, err);
	if (r == 0)
		r = links_rejoin(&transaction->stashes, &transaction->script,
				 undo->layer.source.workspace, err);
	if (r == 0)
		r = renumber(transaction, err);
	return r < 0 ? r : transaction_publish(transaction, &hooks, progress, err);
}

int undo_run(const struct commit_session *session, const struct change_source *source,
	     enum undo_missing missing, const struct progress *progress, struct undo_report *report,
	     struct error *err)
{
	scoped_transaction transaction = TRANSACTION_OF(session, TRANSACTION_UNDO);
	struct undo undo = { &transaction, .layer.source = *source, .host = HOST_CURSOR,
			     .missing = missing, .edited = &report->edited };

	int r = load(&undo, err);
	if (r == 0)
		r = check_host(&undo, err);
	path_map_free(&undo.arrived);
	path_map_free(&undo.moved);
	cursor_free(&undo.host);

	report->change_count = transaction.script.change_count;
	report->snapshot = amend_snapshot_name(transaction.script.revision);
	if (r == 0)
		r = set_aside_if_restored(&transaction, err);
	if (r == 0) {
		r = stage_and_publish(&undo, progress, err);
		r = transaction_conclude(&transaction, r, &report->warning, err);
	}
	buffer_free(&undo.repositories);
	return r;
}
