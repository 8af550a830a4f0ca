#include "overlay/ops/content.h"

#include <fcntl.h>
#include <sys/param.h>

#include "base/io.h"
#include "overlay/host/absorb.h"
#include "overlay/host/copyup.h"
#include "overlay/host/silent_writes.h"
#include "overlay/ops/through.h"
#include "overlay/tree/builds.h"
#include "overlay/tree/checkpoint.h"
#include "overlay/tree/descriptors.h"
#include "overlay/tree/git_hooks.h"
#include "overlay/tree/guard.h"
#include "overlay/tree/record.h"
#include "overlay/tree/sqlite_reads.h"
#include "overlay/tree/stat.h"

#define READ_ATTEMPTS_MAX 2 /* a file that the host never stops writing is taken as it is */

/* A node's body, in use during a yield. */
struct body_access {
	struct body *body;
	struct yield yield;
};

static struct body_access access_body(struct overlay *overlay, const struct node *node)
{
	struct body *body = body_ref(node->record->body);

	return (struct body_access){ body, tree_yield(overlay) };
}

/* False if the content is the host's. */
static bool begin_reading(struct overlay *overlay, struct node *node, struct body_access *ret)
{
	base_outwait_tick(overlay, node);
	while (node->writer && !node_follows_host(node))
		tree_wait(overlay);
	base_note_read(overlay, node);
	if (node_follows_host(node))
		return false;
	node->readers++;
	*ret = access_body(overlay, node);
	return true;
}

static void end_reading(struct node *node, const struct body_access *access)
{
	body_close(access->body);
	tree_resume_shard(access->yield, node);
	if (--node->readers == 0 && node->writer)
		tree_signal(access->yield.overlay);
}

static bool was_rewritten(const struct node *node, const struct probe *probe)
{
	return node_follows_host(node) && host_file_is_same(&probe->file, &node->seen) &&
	       !fingerprint_same_content(&probe->file.version, &node->seen.version);
}

/* Gives 1 if the host has written the file since it was last seen. */
static int check_after_reading(struct overlay *overlay, struct node *node,
			       const struct probe *probe)
{
	if (was_rewritten(node, probe))
		tree_widen(overlay);
	if (!was_rewritten(node, probe))
		return 0;
	if (node->origin && !entry_is_in_place(node->origin) && node->record->names > 0)
		return -ESTALE; /* this is not what was renamed */

	absorb_node(overlay, node, probe);
	base_note_read(overlay, node);
	return 1;
}

static ssize_t read_host(struct overlay *overlay, struct node *node, void *data, size_t size,
			 uint64_t offset)
{
	scoped_loan(loan, overlay);
	scoped_probe(probe);

	int r = descriptor_borrow(overlay, node, DESCRIPTOR_READ, &loan);
	if (r < 0)
		return r;

	/* Bytes that were read before their version was noted may be older than it. */
	ssize_t count;
	int attempts = 0;
	silent_writes_note_read(node);
	do {
		/* Asking for no more than there is spares a second call to find the end. */
		const uint64_t left =
			node->seen.version.size - MIN(offset, node->seen.version.size);
		const struct yield yield = tree_yield(overlay);
		count = io_read_at(loan.fd, data, MIN(size, left), offset);
		r = count < 0 ? (int)count
			      : host_probe(overlay->host, loan.fd, "", PROBE_CACHED, &probe);
		if (r == 0)
			r = guard_screen(overlay, loan.syntax, loan.fd);
		tree_resume_shard(yield, node);
		if (r == 0)
			r = check_after_reading(overlay, node, &probe);
	} while (r > 0 && ++attempts < READ_ATTEMPTS_MAX);
	return r < 0 ? r : count;
}

ssize_t overlay_read(struct overlay *overlay, struct node *node, void *data, size_t size,
		     uint64_t offset)
{
	scoped_shard(overlay, node);
	struct body_access access;

	if (!begin_reading(overlay, node, &access))
		return read_host(overlay, node, data, size, offset);

	ssize_t count = body_read(access.body, data, size, offset);
	end_reading(node, &access);
	return count == -EBADMSG ? -EIO : count;
}

/* As begin_reading(), but borrows the host's file where there is no body. Yields on success. */
static int begin_reading_either(struct node *node, struct loan *loan, struct body_access *ret)
{
	if (begin_reading(loan->overlay, node, ret))
		return 0;

	int r = descriptor_borrow(loan->overlay, node, DESCRIPTOR_READ, loan);
	if (r < 0)
		return r;
	*ret = (struct body_access){ .yield = tree_yield(loan->overlay) };
	return 0;
}

static void end_reading_either(struct node *node, const struct loan *loan,
			       const struct body_access *access)
{
	if (loan->fd >= 0)
		tree_resume(access->yield);
	else
		end_reading(node, access);
}

int overlay_readlink(struct overlay *overlay, struct node *node, struct buffer *target)
{
	scoped_tree(overlay);
	scoped_loan(loan, overlay);
	struct body_access access;

	int r = begin_reading_either(node, &loan, &access);
	if (r < 0)
		return r;
	r = loan.fd >= 0 ? host_read_link(loan.fd, target)
			 : body_read_all(access.body, PATH_MAX, target);
	end_reading_either(node, &loan, &access);
	return r == -EBADMSG ? -EIO : r;
}

static off_t seek_host(int fd, uint64_t offset, int whence)
{
	off_t found = lseek(fd, (off_t)offset, whence);

	return found < 0 ? negative_errno() : found;
}

off_t overlay_seek(struct overlay *overlay, struct node *node, uint64_t offset, int whence)
{
	scoped_tree(overlay);
	scoped_loan(loan, overlay);
	struct body_access access;

	int r = begin_reading_either(node, &loan, &access);
	if (r < 0)
		return r;

	off_t found = loan.fd >= 0 ? seek_host(loan.fd, offset, whence)
				   : body_seek(access.body, offset, whence);
	end_reading_either(node, &loan, &access);
	return found == -EBADMSG ? -EIO : found;
}

static bool body_is_writable(const struct record *record)
{
	return record->body && record->body != record->base.body && !body_is_frozen(record->body);
}

/* Gives the node a body that neither its base nor a frozen revision shares. */
static int unshare_body(struct overlay *overlay, struct node *node, uint64_t keep)
{
	struct record *record = node->record;
	struct store *store = overlay->config.store;
	scoped_body *shared = body_ref(record->body);
	scoped_body *copy = NULL;

	base_fix(overlay, node);
	if (!shared) {
		record_changed(overlay, node);
		return body_create(store, &record->body);
	}
	if (shared == record->base.body && body_size(shared) > BASE_KEPT_BYTES_MAX) {
		body_close(take_ptr(record->base.body));
		record->flags &= ~(uint32_t)NODE_BASE_KEPT;
		return 0;
	}

	uint64_t size = MIN(keep, body_size(shared));
	const struct yield yield = tree_yield(overlay);
	int r = size > 0 ? body_clone(store, shared, size, &copy) : body_create(store, &copy);
	tree_resume(yield);
	if (r == 0 && !node_follows_host(node) && node->record->body == shared) {
		body_close(node->record->body);
		node->record->body = take_ptr(copy);
		record_changed(overlay, node);
	}
	return r;
}

/* What a write does to a file's present bytes. */
struct reach {
	uint64_t from; /* it changes none before this */
	uint64_t keep; /* and needs none from here on */
};

/* Under the content lock. Success yields, and leaves the body to the caller. */
static int begin_writing(struct overlay *overlay, struct node *node, struct reach reach,
			 struct body_access *ret)
{
	for (;;) {
		int r = 0;

		if (node_follows_host(node))
			r = copy_up(overlay, node, reach.keep);
		else if (!body_is_writable(node->record))
			r = unshare_body(overlay, node, reach.keep);
		else if (overlay->freezing)
			tree_wait(overlay);
		else
			break;
		if (r < 0)
			return r;
	}
	base_note_overwrite(overlay, node, reach.from);
	overlay->body_writers++;
	*ret = access_body(overlay, node);
	return 0;
}

static int end_writing(struct overlay *overlay, struct node *node, const struct body_access *access,
		       int result)
{
	body_close(access->body);
	tree_resume_shard(access->yield, node);
	if (!node->record)
		tree_widen(overlay);
	overlay->body_writers--;
	checkpoint_note_load(overlay);

	int r = result < 0 ? result : record_node(overlay, node);
	if (r == 0) {
		record_touch_content(overlay, node);
		builds_note_write(node);
	}
	return r == -EBADMSG ? -EIO : r;
}

void content_drop_privileges(struct overlay *overlay, struct node *node)
{
	mode_t mode = node_mode(node);
	mode_t dropped = mode & (mode & S_IXGRP ? S_ISUID | S_ISGID : S_ISUID);

	if (node->directory || !dropped)
		return;
	node->record->mode = mode & ~dropped;
	node->record->flags |= NODE_OWNS_MODE;
	record_changed(overlay, node);
	notice_attributes(overlay, node);
}

static int write_in_layer(struct overlay *overlay, struct node *node, const void *data, size_t size,
			  uint64_t offset, unsigned flags)
{
	struct body_access access;

	int r = overlay_git.before_writing(overlay, node);
	if (r < 0)
		return r;

	scoped_content_lock(overlay, node);
	const struct reach reach = { flags & WRITE_APPEND ? UINT64_MAX : offset, KEEP_ALL };
	const struct sqlite_change change = { SQLITE_CHANGE_WRITE, reach.from, data, size };
	scoped_sqlite_step step = sqlite_step_begin_on(overlay, node, change);
	r = begin_writing(overlay, node, reach, &access);
	if (r < 0)
		return r;

	uint64_t at = flags & WRITE_APPEND ? body_size(access.body) : offset;
	r = end_writing(overlay, node, &access, body_write(access.body, data, size, at));
	if (at != offset)
		notice_content(overlay, node);
	if (r == 0 && flags & WRITE_UNPRIVILEGED)
		content_drop_privileges(overlay, node);
	return r;
}

int overlay_write(struct overlay *overlay, struct node *node, const void *data, size_t size,
		  uint64_t offset, unsigned flags)
{
	scoped_shard(overlay, node);

	if (node_follows_host(node))
		tree_widen(overlay);

	int r = guard_content(overlay, node, CONTENT_WRITTEN,
			      flags & WRITE_APPEND ? UINT64_MAX : offset);
	if (r < 0 || r == ROUTE_HOST)
		return r < 0 ? r : through_write(overlay, node, data, size, offset, flags);

	r = write_in_layer(overlay, node, data, size, offset, flags);
	if (r == 0)
		through_login(overlay, node);
	return r;
}

int overlay_allocate(struct overlay *overlay, struct node *node, int mode, uint64_t offset,
		     uint64_t length)
{
	scoped_tree(overlay);
	struct body_access access;

	if (mode & ~(FALLOC_FL_KEEP_SIZE | FALLOC_FL_PUNCH_HOLE | FALLOC_FL_ZERO_RANGE))
		return -EOPNOTSUPP;

	int r = guard_content(overlay, node, CONTENT_WRITTEN, offset);
	if (r < 0 || r == ROUTE_HOST)
		return r < 0 ? r : through_allocate(overlay, node, mode, offset, length);

	r = overlay_git.before_writing(overlay, node);
	if (r < 0)
		return r;

	scoped_content_lock(overlay, node);
	r = begin_writing(overlay, node, (struct reach){ offset, KEEP_ALL }, &access);
	if (r < 0)
		return r;
	return end_writing(overlay, node, &access,
			   body_allocate(access.body, mode, offset, length));
}

int content_truncate(struct overlay *overlay, struct node *node, uint64_t size)
{
	struct body_access access;

	int r = overlay_git.before_writing(overlay, node);
	if (r < 0)
		return r;

	scoped_content_lock(overlay, node);
	r = begin_writing(overlay, node, (struct reach){ size, size }, &access);
	if (r < 0)
		return r;
	return end_writing(overlay, node, &access, body_truncate(access.body, size));
}

int overlay_fsync(struct overlay *overlay, struct node *node)
{
	struct error err = { 0 };

	int r = through_sync(overlay, node);
	if (r == 0)
		r = overlay_make_durable(overlay, &err);
	return r == 0 || r == -ENOSPC ? r : -EIO;
}
