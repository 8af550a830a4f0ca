#include "journal/commit/publish/publish.h"

#include "base/tree.h"
#include "journal/commit/publish/copy.h"

#define LOCK_WAIT_NS (2 * NS_PER_SECOND)
#define LOCK_RETRY_NS (20 * NS_PER_MS)

/* One end of a rename. */
struct spot {
	int dir_fd;
	const char *name;
};

static bool is_same_inode(const struct fingerprint *a, const struct fingerprint *b)
{
	return a->mode != 0 && a->ino == b->ino && (a->mode & S_IFMT) == (b->mode & S_IFMT);
}

bool is_same_version(const struct fingerprint *found, const struct fingerprint *expected)
{
	if (S_ISDIR(expected->mode))
		return is_same_inode(found, expected);
	return fingerprint_same_content(found, expected) && found->mode == expected->mode &&
	       found->uid == expected->uid && found->gid == expected->gid;
}

static int stop_at_entry(const struct tree_entry *entry maybe_unused, void *context maybe_unused)
{
	return -ESTALE;
}

/* 0 if the spot holds `expected` and nothing else would leave with it, or else -ESTALE. */
static int expect(struct spot spot, const struct fingerprint *expected, unsigned flags)
{
	struct fingerprint found;

	int r = look_at(spot.dir_fd, spot.name, &found);
	if (r < 0)
		return r;
	if (flags & OP_MOVED)
		return is_same_inode(&found, expected) ? 0 : -ESTALE;
	if (!is_same_version(&found, expected))
		return -ESTALE;
	return S_ISDIR(found.mode) ? tree_walk(spot.dir_fd, spot.name, stop_at_entry, NULL) : 0;
}

/* Never replaces anything, as far as the filesystem allows: NFS has no RENAME_NOREPLACE. */
static int move(struct spot from, struct spot to)
{
	struct fingerprint found;

	if (renameat2(from.dir_fd, from.name, to.dir_fd, to.name, RENAME_NOREPLACE) == 0)
		return 0;
	if (errno != EINVAL)
		return negative_errno();

	int r = look_at(to.dir_fd, to.name, &found);
	if (r < 0 || found.mode != 0)
		return r < 0 ? r : -EEXIST;
	return renameat(from.dir_fd, from.name, to.dir_fd, to.name) < 0 ? negative_errno() : 0;
}

static int exchange(struct spot a, struct spot b)
{
	return renameat2(a.dir_fd, a.name, b.dir_fd, b.name, RENAME_EXCHANGE) < 0 ? negative_errno()
										  : 0;
}

/* Kernel overlayfs, and so a container, cannot rename a directory of its image. */
static int take_out_empty_directory(struct spot path, struct spot slot)
{
	int r = copy_entry(path.dir_fd, path.name, slot.dir_fd, slot.name);

	return r == 0 && unlinkat(path.dir_fd, path.name, AT_REMOVEDIR) < 0 ? negative_errno() : r;
}

static int publish_swap(const struct op *op, struct spot path, struct spot slot)
{
	if (op->out.mode == 0)
		return move(slot, path);

	int r = expect(path, &op->out, op->flags);
	if (r < 0)
		return r;
	r = op->in.mode ? exchange(slot, path) : move(path, slot);
	if (r == -EXDEV && S_ISDIR(op->out.mode) && !(op->flags & OP_MOVED))
		return take_out_empty_directory(path, slot);

	/* An editor may have saved between the look and the rename. Now nothing can. */
	return r < 0 ? r : expect(slot, &op->out, op->flags);
}

/* Editors run `git status` all the time, which holds a lock for a moment. */
static int take_lock(struct spot path, struct spot slot)
{
	const int64_t deadline_ns = clock_ns(CLOCK_MONOTONIC) + LOCK_WAIT_NS;
	const struct timespec pause = timespec_from_ns(LOCK_RETRY_NS);

	for (;;) {
		int r = move(slot, path);
		if (r != -EEXIST || clock_ns(CLOCK_MONOTONIC) > deadline_ns)
			return r;
		(void)nanosleep(&pause, NULL);
	}
}

static int publish_link(const struct op *op, struct spot path, struct spot slot)
{
	if (linkat(path.dir_fd, path.name, slot.dir_fd, slot.name, 0) < 0)
		return negative_errno();
	return expect(slot, &op->in, OP_MOVED);
}

static int set_attrs(struct spot path, const struct fingerprint *file, const struct attrs *attrs)
{
	struct stat st;

	scoped_fd fd = path_open_stat(path.dir_fd, path.name, &st);
	if (fd < 0)
		return fd;

	const struct fingerprint found = fingerprint_of(&st);
	return is_same_inode(&found, file) ? attrs_apply(fd, attrs) : -ESTALE;
}

static bool host_changed(int result)
{
	return result == -ESTALE || result == -EEXIST || result == -ENOTEMPTY ||
	       path_leads_nowhere(result);
}

static int explain(const struct op *op, int result, struct error *err)
{
	if (result == -EEXIST && (op->flags & OP_LOCK)) {
		error_because(err, "lock_file_exists");
		return error_set(err, EBUSY, "the lock file '%s' exists", op->path);
	}
	if (host_changed(result)) {
		error_because(err, "host_just_changed");
		return error_set(err, ESTALE, "'%s' has just changed on the host", op->path);
	}
	return error_set(err, result, "%s '%s': %m",
			 op->kind == OP_ATTRS  ? "set the attributes of"
			 : op->kind == OP_LINK ? "link to"
			 : op->in.mode	       ? "write"
					       : "remove",
			 op->path);
}

int op_publish(const struct op *op, const struct stashes *stashes, struct cursor *host,
	       struct error *err)
{
	if (op->flags & OP_CARRIED)
		return 0;

	int r = cursor_seek(host, op->path);
	if (r < 0)
		return explain(op, r, err);

	const struct slot_name name = slot_name(op->slot);
	const struct spot path = { host->dir_fd, host->name };
	const struct spot slot = { stashes->items[op->stash].fd, name.text };
	if (op->kind == OP_ATTRS)
		r = set_attrs(path, &op->in, &op->after);
	else if (op->kind == OP_LINK)
		r = publish_link(op, path, slot);
	else if ((op->flags & OP_LOCK) && op->in.mode)
		r = take_lock(path, slot);
	else
		r = publish_swap(op, path, slot);
	return r < 0 ? explain(op, r, err) : 0;
}

int op_check_displaced(const struct op *op, const struct stashes *stashes, struct use_check *uses,
		       struct error *err)
{
	struct file_user user = { 0 };
	struct fingerprint found;

	if (op->kind != OP_SWAP || !S_ISREG(op->out.mode) || (op->flags & (OP_MOVED | OP_LOCK)))
		return 0;

	const int stash_fd = stashes->items[op->stash].fd;
	const struct slot_name name = slot_name(op->slot);
	int r = use_find_file(uses, stash_fd, name.text, &user);
	if (r > 0) {
		error_because(err, "host_just_opened");
		return error_set(err, ESTALE, "'%s' has just been opened by %s on the host",
				 op->path, user.pid ? user.name : "a process");
	}

	/* In this order, a writer that has come and gone is seen too. */
	if (r == 0)
		r = look_at(stash_fd, name.text, &found);
	if (r == 0 && !fingerprint_same_content(&found, &op->out))
		r = -ESTALE;
	return r < 0 ? explain(op, r, err) : 0;
}

/* Puts back what an operation displaced, into a path that should be empty. */
static int put_back(const struct op *op, struct spot path, struct spot slot)
{
	int r = move(slot, path);

	/* take_out_empty_directory() got only as far as the copy. */
	if (r == -EEXIST && S_ISDIR(op->out.mode) && !(op->flags & OP_MOVED) &&
	    expect(path, &op->out, OP_MOVED) == 0)
		return unlinkat(slot.dir_fd, slot.name, AT_REMOVEDIR) < 0 ? negative_errno() : 0;
	return r;
}

static int take_back_swap(const struct op *op, struct cursor *host, struct spot slot)
{
	struct fingerprint in_slot, at_path;

	int r = look_at(slot.dir_fd, slot.name, &in_slot);
	if (r < 0)
		return r;
	if (op->out.mode ? in_slot.mode == 0 || is_same_inode(&in_slot, &op->in)
			 : in_slot.mode != 0)
		return 0; /* it has not run */

	r = cursor_seek(host, op->path);
	if (r < 0)
		return in_slot.mode == 0 && path_leads_nowhere(r) ? 0 : r;

	const struct spot path = { host->dir_fd, host->name };
	r = look_at(path.dir_fd, path.name, &at_path);
	if (r < 0)
		return r;
	if (!is_same_inode(&at_path, &op->in))
		return in_slot.mode ? put_back(op, path, slot) : 0;

	r = expect(path, &op->in, op->flags);
	if (r < 0)
		return r;
	return in_slot.mode ? exchange(slot, path) : move(path, slot);
}

/* At once, so that the layer is told the ctime that this gives. */
static int take_back_link(struct spot slot)
{
	struct fingerprint found;

	int r = look_at(slot.dir_fd, slot.name, &found);
	if (r < 0 || found.mode == 0)
		return r;
	return unlinkat(slot.dir_fd, slot.name, 0) < 0 ? negative_errno() : 0;
}

static int take_back_attrs(const struct op *op, struct cursor *host)
{
	int r = cursor_seek(host, op->path);

	if (r == 0)
		r = set_attrs((struct spot){ host->dir_fd, host->name }, &op->in, op->before);
	return host_changed(r) ? 0 : r;
}

int op_take_back(const struct op *op, const struct stashes *stashes, struct cursor *host,
		 struct error *err)
{
	const struct slot_name name = slot_name(op->slot);
	int r = 0;

	if (op->kind == OP_ATTRS)
		r = take_back_attrs(op, host);
	else if (op->stash >= stashes->count || stashes->items[op->stash].fd < 0)
		return OP_STRANDED;
	else if (op->kind == OP_SWAP)
		r = take_back_swap(op, host,
				   (struct spot){ stashes->items[op->stash].fd, name.text });
	else
		r = take_back_link((struct spot){ stashes->items[op->stash].fd, name.text });

	if (host_changed(r) || r == -EACCES || r == -EPERM)
		return OP_STRANDED;
	return r < 0 ? error_set(err, r, "put back '%s': %m", op->path) : 0;
}
