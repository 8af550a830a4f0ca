#include "overlay/host/copyup.h"

#include "base/clock.h"
#include "base/path.h"
#include "overlay/host/absorb.h"
#include "overlay/tree/checkpoint.h"
#include "overlay/tree/descriptors.h"
#include "overlay/tree/guard.h"
#include "overlay/tree/record.h"

/* A file that the host never stops writing is taken as it is, with a base that will conflict. */
#define COPYUP_ATTEMPTS_MAX 4

#define TICK_POLL_NS (NS_PER_MS / 2)

void content_lock(struct overlay *overlay, struct node *node)
{
	while (node->writer)
		tree_wait(overlay);
	node->writer = true;
	while (node->readers > 0)
		tree_wait(overlay);
}

void content_unlock(struct hold *locked)
{
	locked->node->writer = false;
	tree_signal(locked->overlay);
}

static bool is_of_this_tick(const struct fingerprint *version)
{
	return version->mtime_ns >= clock_ns(CLOCK_REALTIME_COARSE) &&
	       version->mtime_ns <= clock_ns(CLOCK_REALTIME);
}

/*
 * Before Linux 6.13, writes within one tick of the clock get the same time. So a version stands for
 * its content only once its tick is over. This waits for that, a few milliseconds at most.
 */
static void outwait_tick(const struct fingerprint *version)
{
	const struct timespec pause = timespec_from_ns(TICK_POLL_NS);

	while (is_of_this_tick(version))
		(void)nanosleep(&pause, NULL);
}

void base_outwait_tick(struct overlay *overlay, const struct node *node)
{
	const struct fingerprint version = node->seen.version;

	if (node->read_noted || node->written_through || !is_of_this_tick(&version))
		return;

	const struct yield yield = tree_yield(overlay);
	outwait_tick(&version);
	tree_resume(yield);
}

/* Only the workspace's reads are remembered: every command reads hundreds of files outside it. */
static bool workspace_path(const struct overlay *overlay, const struct node *node,
			   struct buffer *path)
{
	return S_ISREG(node_type(node)) && node_host_path(overlay, node, path) == 0 &&
	       path_is_within(path->data, overlay->config.workspace);
}

void base_note_read(struct overlay *overlay, struct node *node)
{
	const bool is_appended = node_has(node, NODE_BASE_UNREAD);
	scoped_buffer path = { 0 };

	if (node->read_noted || !(base_is_content(node) || is_appended) ||
	    overlay_caller() == CALLER_READER)
		return;
	node->read_noted = true;
	if (is_appended) {
		node->record->flags &= ~(uint32_t)NODE_BASE_UNREAD;
		record_changed(overlay, node);
	}
	if (!workspace_path(overlay, node, &path))
		return;

	const struct fingerprint *version =
		is_appended ? &node->record->base.version : &node->seen.version;
	if (!node->written_through)
		outwait_tick(version);
	(void)store_note_read(overlay->config.store, path.data, version);
	checkpoint_note_load(overlay);
}

/* A mode or owner that the session set was set against the old base, so that part stays. */
static void take_as_base(struct node *node, const struct fingerprint *version)
{
	struct fingerprint *base = &node->record->base.version;
	const struct fingerprint old = *base;

	*base = *version;
	if (node_has(node, NODE_OWNS_MODE))
		base->mode = old.mode;
	if (node_has(node, NODE_OWNS_OWNER)) {
		base->uid = old.uid;
		base->gid = old.gid;
	}
}

void base_fix(struct overlay *overlay, struct node *node)
{
	scoped_buffer path = { 0 };
	struct fingerprint read;

	if (!node_is_host(node) || !base_is_content(node))
		return;
	if (node_follows_host(node) && !node_has(node, NODE_BASE_KEPT)) {
		outwait_tick(&node->seen.version);
		take_as_base(node, &node->seen.version);
	}

	/* Reading an empty file takes no request, so it cannot be told from not reading it. */
	const struct fingerprint *base = &node->record->base.version;
	if (!node->read_noted && base->size > 0 && workspace_path(overlay, node, &path) &&
	    store_get_read(overlay->config.store, path.data, &read) == 0 &&
	    !fingerprint_same_content(&read, base))
		node->record->flags |= NODE_BASE_UNREAD;
	record_changed(overlay, node);
}

void base_note_overwrite(struct overlay *overlay, struct node *node, uint64_t offset)
{
	if (!node_has(node, NODE_BASE_UNREAD) || offset >= node->record->base.version.size)
		return;
	node->record->flags ^= NODE_BASE_UNREAD;
	node->record->flags |= NODE_BASE_UNSEEN;
	record_changed(overlay, node);
}

struct copy {
	struct probe probe; /* of the version that was copied */
	struct body *body;
	bool is_whole;
};

static void copy_free(struct copy *copy)
{
	body_close(copy->body);
}

static int copy_once(struct overlay *overlay, int fd, uint64_t keep, struct copy *copy)
{
	const struct fingerprint *version = &copy->probe.file.version;
	struct store *store = overlay->config.store;
	scoped_buffer target = { 0 };

	copy->is_whole = keep >= version->size || version->size <= BASE_KEPT_BYTES_MAX;
	if (S_ISLNK(version->mode)) {
		int r = host_read_link(fd, &target);

		return r < 0 ? r : body_from_bytes(store, target.data, target.size, &copy->body);
	}

	uint64_t size = copy->is_whole ? version->size : keep;
	return S_ISREG(version->mode) && size > 0 ? body_from_file(store, fd, size, &copy->body)
						  : 0;
}

/* Copies again if the host wrote meanwhile, so that the copy is never a mix of two versions. */
static int copy_steadily(struct overlay *overlay, int fd, uint64_t keep, struct copy *copy)
{
	struct probe after;

	int r = host_probe(overlay->host, fd, "", PROBE_FRESH, &after);
	for (int attempt = 0; r == 0 && attempt < COPYUP_ATTEMPTS_MAX; attempt++) {
		copy->probe = after;
		outwait_tick(&after.file.version);
		body_close(take_ptr(copy->body));
		r = copy_once(overlay, fd, keep, copy);
		if (r == 0)
			r = host_probe(overlay->host, fd, "", PROBE_FRESH, &after);
		if (r == 0 && fingerprint_equal(&copy->probe.file.version, &after.file.version))
			break;
	}
	return r;
}

static int copy_from_host(struct overlay *overlay, struct node *node, uint64_t keep,
			  struct copy *copy)
{
	scoped_loan(loan, overlay);

	int r = descriptor_borrow(overlay, node, DESCRIPTOR_READ, &loan);
	if (r < 0)
		return r;

	const struct yield yield = tree_yield(overlay);
	r = copy_steadily(overlay, loan.fd, keep, copy)
		    ?: guard_screen(overlay, loan.syntax, loan.fd);
	tree_resume(yield);
	return r;
}

static void install_copy(struct overlay *overlay, struct node *node, struct copy *copy)
{
	struct record *record = node->record;

	if (!copy->is_whole)
		base_fix(overlay, node);
	body_close(take_ptr(record->base.body));
	record->flags &= ~(uint32_t)NODE_BASE_KEPT;
	take_as_base(node, &node->seen.version);

	record->body = take_ptr(copy->body);
	record->flags |= NODE_OWNS_CONTENT;
	if (copy->is_whole) {
		record->base.body = body_ref(record->body);
		record->flags |= NODE_BASE_KEPT;
	}
	descriptor_drop(overlay, node);
	record_changed(overlay, node);
}

int copy_up(struct overlay *overlay, struct node *node, uint64_t keep)
{
	scoped(copy_free) struct copy copy = { .probe.file = node->seen };

	if (!node_follows_host(node))
		return 0;

	/* Emptying a file needs none of its bytes, so it works on one that cannot be read. */
	int r = copy_from_host(overlay, node, keep, &copy);
	if (r < 0 && !(keep == 0 && (r == -EACCES || r == -ESTALE)))
		return r;
	if (r == 0 && !fingerprint_same_content(&copy.probe.file.version, &node->seen.version) &&
	    node->origin && !entry_is_in_place(node->origin))
		return -ESTALE; /* this is not what was renamed */
	if (!node_follows_host(node))
		return 0;
	if (r == 0)
		absorb_node(overlay, node, &copy.probe);

	r = record_node(overlay, node);
	if (r == 0)
		install_copy(overlay, node, &copy);
	return r;
}

void base_keep(struct overlay *overlay, struct node *node)
{
	scoped(copy_free) struct copy copy = { 0 };

	if (node->directory || !node_follows_host(node) || node_has(node, NODE_BASE_KEPT) ||
	    node->seen.version.size > BASE_KEPT_BYTES_MAX ||
	    copy_from_host(overlay, node, KEEP_ALL, &copy) < 0)
		return;
	if (!fingerprint_same_content(&copy.probe.file.version, &node->seen.version) ||
	    !node_follows_host(node) || node_has(node, NODE_BASE_KEPT) ||
	    record_node(overlay, node) < 0)
		return;

	take_as_base(node, &node->seen.version);
	node->record->base.body = take_ptr(copy.body);
	node->record->flags |= NODE_BASE_KEPT;
	record_changed(overlay, node);
}

/* One that fails goes on pointing at its origin, where each read checks the version. */
static void copy_if_still_wanted(struct overlay *overlay, struct node *node)
{
	scoped_content_lock(overlay, node);

	if (record_matters(node) && node->record->names > 0)
		(void)copy_up(overlay, node, KEEP_ALL);
}

static void *copy_queued(void *context)
{
	struct overlay *overlay = context;
	scoped_tree(overlay);
	struct node_list *queue = &overlay->to_copy;

	while (queue->count > 0 && !overlay->closing) {
		struct node *node = queue->nodes[--queue->count];

		copy_if_still_wanted(overlay, node);
		node_release(overlay, node);
	}
	overlay->copying = false;
	tree_signal(overlay);
	return NULL;
}

/* The thread lasts while there is work. */
int copy_up_later(struct overlay *overlay, struct node *node)
{
	if (node->directory || !node_follows_host(node))
		return 0;

	int r = node_list_add(&overlay->to_copy, node);
	if (r < 0 || overlay->copying)
		return r;

	pthread_t thread;
	r = pthread_create(&thread, NULL, copy_queued, overlay);
	if (r != 0)
		return -r;
	pthread_detach(thread);
	overlay->copying = true;
	return 0;
}

void copier_close(struct overlay *overlay)
{
	scoped_tree(overlay);

	tree_await_copies(overlay);
	node_list_free(&overlay->to_copy);
}

bool node_is_mere_copy(const struct node *node)
{
	return !node->directory && node_has(node, NODE_HOST) && !node_follows_host(node) &&
	       base_is_content(node) && !node->writer &&
	       !node_has(node, NODE_OWNS_MODE | NODE_OWNS_OWNER | NODE_OWNS_XATTRS) &&
	       node->origin && entry_is_in_place(node->origin) &&
	       node->record->names == node->record->covers;
}
