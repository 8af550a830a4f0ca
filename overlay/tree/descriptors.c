#include "overlay/tree/descriptors.h"

#include <sys/resource.h>

#include "base/array.h"
#include "base/path.h"
#include "overlay/tree/chores.h"
#include "overlay/tree/git_hooks.h"
#include "overlay/tree/guard.h"

#define SLOT_COUNT 256 /* a quarter of the usual limit on descriptors */
#define KEPT_SHARE 4   /* another quarter of the limit, for the files that are in use */

struct cached_descriptor {
	struct node *node; /* NULL if it is free, or only waits for its loans to end */
	int fd;
	unsigned loans;
	enum descriptor_use use;
	bool used_lately;
};

struct kept {
	struct node *node; /* held */
	struct host_file file;
	int fd;
	enum home_kind syntax;
};

/* Without the whole tree, the slots and each node.descriptor need overlay.common_lock. */
struct descriptors {
	struct cached_descriptor slots[SLOT_COUNT];
	unsigned next; /* slots are reused in turn */
	struct kept *kept;
	size_t kept_count, kept_capacity;
};

int descriptors_open(struct overlay *overlay)
{
	overlay->descriptors = calloc(1, sizeof(*overlay->descriptors));
	if (!overlay->descriptors)
		return -ENOMEM;
	for (size_t i = 0; i < SLOT_COUNT; i++)
		overlay->descriptors->slots[i].fd = -1;
	return 0;
}

void descriptors_close(struct overlay *overlay)
{
	struct descriptors *descriptors = overlay->descriptors;

	if (!descriptors)
		return;
	for (size_t i = 0; i < SLOT_COUNT; i++)
		close_fd_at(&descriptors->slots[i].fd);
	for (size_t i = 0; i < descriptors->kept_count; i++)
		close_fd_at(&descriptors->kept[i].fd);
	free(descriptors->kept);
	free(descriptors);
}

/* Returns the descriptor for the caller to close, or -1. */
static int vacate(struct overlay *overlay, struct node *node)
{
	if (!node || !node->descriptor)
		return -1;

	struct cached_descriptor *cached = &overlay->descriptors->slots[node->descriptor - 1];
	node->descriptor = 0;
	cached->node = NULL;
	return cached->loans == 0 ? take_fd(&cached->fd) : -1;
}

void descriptor_drop(struct overlay *overlay, struct node *node)
{
	assert(tree_is_whole());

	int fd = vacate(overlay, node);
	close_fd_at(&fd);
}

void descriptors_age(struct overlay *overlay)
{
	for (size_t i = 0; i < SLOT_COUNT; i++) {
		struct cached_descriptor *cached = &overlay->descriptors->slots[i];

		/* A file that has lost its name can be reached no other way. */
		if (!cached->node || !cached->node->origin)
			continue;
		if (cached->used_lately)
			chore_later(overlay, CHORE_AGE_DESCRIPTORS);
		else
			descriptor_drop(overlay, cached->node);
		cached->used_lately = false;
	}
}

static void lend(struct overlay *overlay, const struct node *node, struct loan *loan)
{
	struct cached_descriptor *cached = &overlay->descriptors->slots[node->descriptor - 1];

	cached->loans++;
	cached->used_lately = true;
	loan->fd = cached->fd;
	loan->slot = node->descriptor - 1;
}

static bool borrow_cached(struct overlay *overlay, const struct node *node, enum descriptor_use use,
			  struct loan *loan)
{
	scoped_lock(&overlay->common_lock);

	if (!node->descriptor || overlay->descriptors->slots[node->descriptor - 1].use < use)
		return false;
	lend(overlay, node, loan);
	return true;
}

/* Closing a remote file can hang, so those are never left for the lock's holder to close. */
static void cache_loan(struct overlay *overlay, struct node *node, enum descriptor_use use,
		       struct loan *loan)
{
	struct descriptors *descriptors = overlay->descriptors;
	scoped_fd evicted = -1;
	scoped_fd replaced = -1;

	if (node->mount_kind != MOUNT_LOCAL)
		return;
	chore_later(overlay, CHORE_AGE_DESCRIPTORS);

	scoped_lock(&overlay->common_lock);
	for (size_t tries = 0; tries < SLOT_COUNT; tries++) {
		unsigned slot = descriptors->next++ % SLOT_COUNT;
		struct cached_descriptor *cached = &descriptors->slots[slot];

		if (cached->loans > 0)
			continue;
		evicted = vacate(overlay, cached->node);
		replaced = vacate(overlay, node);
		*cached = (struct cached_descriptor){ .node = node, .fd = loan->fd, .use = use };
		node->descriptor = (uint16_t)(slot + 1);
		lend(overlay, node, loan);
		return;
	}
}

/* A program may write a file that it made read-only, as long as it keeps it open. */
static int reopen_for_writing(int fd, mode_t mode)
{
	const struct fd_path path = path_of_fd(fd);

	int writable = open(path.text, O_RDWR | O_CLOEXEC);
	if (writable >= 0 || errno != EACCES)
		return writable < 0 ? negative_errno() : writable;
	if (chmod(path.text, mode | S_IRUSR | S_IWUSR) < 0)
		return -EACCES;

	writable = open(path.text, O_RDWR | O_CLOEXEC);
	if (writable < 0)
		writable = negative_errno();
	(void)chmod(path.text, mode);
	return writable;
}

static int open_origin(struct host *host, const char *path, const struct host_file *expected,
		       enum descriptor_use use, struct probe *probe)
{
	if (use == DESCRIPTOR_READ)
		return host_open_file(host, path, expected, HOST_OPEN_CONTENT, probe);

	scoped_fd fd = host_open_file(host, path, expected, HOST_OPEN_INODE, probe);
	return fd < 0 ? fd : reopen_for_writing(fd, probe->file.version.mode & ALLPERMS);
}

static int borrow_from_origin(struct overlay *overlay, struct node *node, enum descriptor_use use,
			      struct loan *loan)
{
	scoped_buffer path = { 0 };
	scoped_probe(probe);

	tree_await_host(overlay);
	int r = node_host_path(overlay, node, &path);
	if (r == 0)
		r = guard_read(overlay, path.data);
	if (r < 0)
		return r;

	const struct host_file expected = node->seen;
	loan->syntax = S_ISREG(expected.version.mode) ? r : 0;

	r = overlay_git.locate(overlay, node, &path);
	if (r < 0)
		return r;

	const struct yield yield = tree_yield(overlay);
	r = open_origin(overlay->host, path.data, &expected, use, &probe);
	if (r >= 0) {
		loan->fd = r;
		r = guard_screen(overlay, loan->syntax, loan->fd);
	}
	tree_resume_shard(yield, node);
	if (r < 0)
		return r;

	node->mount_kind = probe.mount_kind;
	if (!loan->syntax && S_ISREG(expected.version.mode) &&
	    host_file_is_same(&node->seen, &probe.file))
		cache_loan(overlay, node, use, loan);
	return 0;
}

static int borrow_kept(struct overlay *overlay, struct node *node, struct loan *loan)
{
	const struct kept *kept = overlay->descriptors->kept;

	while (kept->node != node)
		kept++;
	if (!host_file_is_same(&kept->file, &node->seen))
		return -ESTALE;
	loan->fd = fcntl(kept->fd, F_DUPFD_CLOEXEC, 0);
	if (loan->fd < 0)
		return negative_errno();
	loan->syntax = kept->syntax;
	cache_loan(overlay, node, DESCRIPTOR_READ, loan);
	return 0;
}

int descriptor_borrow(struct overlay *overlay, struct node *node, enum descriptor_use use,
		      struct loan *loan)
{
	if (borrow_cached(overlay, node, use, loan))
		return 0;

	int r = borrow_from_origin(overlay, node, use, loan);
	if (r == -ESTALE && node->kept_open && use == DESCRIPTOR_READ)
		return borrow_kept(overlay, node, loan);
	return r;
}

int descriptor_open(struct overlay *overlay, const struct node *node, enum host_opening opening,
		    struct probe *ret)
{
	const struct host_file expected = node->seen;
	scoped_buffer path = { 0 };

	int r = node_host_path(overlay, node, &path) ?: overlay_git.locate(overlay, node, &path);
	if (r < 0)
		return r;
	const struct yield yield = tree_yield(overlay);
	r = host_open_file(overlay->host, path.data, &expected, opening, ret);
	tree_resume(yield);
	return r;
}

void loan_end(struct loan *loan)
{
	if (loan->slot >= 0) {
		struct cached_descriptor *cached = &loan->overlay->descriptors->slots[loan->slot];
		scoped_fd last = -1;
		scoped_lock(&loan->overlay->common_lock);

		if (--cached->loans == 0 && !cached->node)
			last = take_fd(&cached->fd);
	} else if (loan->fd >= 0) {
		const struct yield yield = tree_yield(loan->overlay);
		close_fd_at(&loan->fd);
		tree_resume(yield);
	}
	loan->fd = loan->slot = -1;
}

static void keep(struct overlay *overlay, struct node *node)
{
	struct descriptors *descriptors = overlay->descriptors;
	scoped_loan(loan, overlay);
	struct rlimit limit;

	if (node->kept_open || getrlimit(RLIMIT_NOFILE, &limit) < 0 ||
	    descriptors->kept_count >= limit.rlim_cur / KEPT_SHARE ||
	    descriptor_borrow(overlay, node, DESCRIPTOR_READ, &loan) < 0 ||
	    array_reserve(descriptors->kept, descriptors->kept_capacity,
			  descriptors->kept_count + 1) < 0)
		return;

	const int fd = fcntl(loan.fd, F_DUPFD_CLOEXEC, 0);
	if (fd < 0)
		return;
	descriptors->kept[descriptors->kept_count++] =
		(struct kept){ node_hold(node), node->seen, fd, loan.syntax };
	node->kept_open = true;
}

static void release_kept(struct overlay *overlay, size_t index)
{
	struct descriptors *descriptors = overlay->descriptors;
	const struct kept kept = descriptors->kept[index];
	struct loan last = { overlay, kept.fd, -1 };

	descriptors->kept[index] = descriptors->kept[--descriptors->kept_count];
	kept.node->kept_open = false;
	node_release(overlay, kept.node);
	loan_end(&last);
}

static bool is_worth_keeping(const struct node *node)
{
	return node->lookups > 0 && S_ISREG(node_type(node)) && node_follows_host(node);
}

/* A file that has lost its name could not be opened again, should the caller have missed a user. */
static bool is_still_wanted(const struct kept *kept, const struct ino_set *in_use)
{
	return is_worth_keeping(kept->node) && host_file_is_same(&kept->file, &kept->node->seen) &&
	       (!kept->node->origin || ino_set_has(in_use, kept->node->ino));
}

void overlay_keep_open(struct overlay *overlay, const struct ino_set *in_use)
{
	scoped_tree(overlay);
	scoped_node_list(wanted, overlay);

	for (size_t i = overlay->descriptors->kept_count; i-- > 0;)
		if (!is_still_wanted(&overlay->descriptors->kept[i], in_use))
			release_kept(overlay, i);
	for (size_t i = 0; i < in_use->count; i++)
		for (struct node *at = NULL; (at = node_find_by_ino(overlay, in_use->inos[i], at));)
			if (!at->kept_open && is_worth_keeping(at))
				(void)node_list_add(&wanted, at);
	for (size_t i = 0; i < wanted.count; i++)
		keep(overlay, wanted.nodes[i]);
}

void descriptors_drop_all(struct overlay *overlay)
{
	struct descriptors *descriptors = overlay->descriptors;

	while (descriptors->kept_count > 0)
		release_kept(overlay, descriptors->kept_count - 1);
	for (size_t i = 0; i < SLOT_COUNT; i++)
		if (descriptors->slots[i].node)
			descriptor_drop(overlay, descriptors->slots[i].node);
	chore_cancel(overlay, CHORE_AGE_DESCRIPTORS);
}
