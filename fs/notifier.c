/*
 * To drop a name the kernel locks its directory, and to drop content it locks pages. Even dropping
 * attributes waits for an inode that is being evicted. Any of these can wait for a request that is
 * being served, so all are sent from a thread of their own, which holds no lock.
 */
#include <fcntl.h>
#include <linux/fuse.h>
#include <pthread.h>
#include <sched.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include "fs/server.h"

/* How long an answer that names a new node may take to reach the kernel's cache. */
#define RETRY_DELAY_NS (20 * NS_PER_MS)
#define RETRIES_MAX 5

/* The notifier may be waiting for the very request that waits for it. */
#define OWN_NOTICES_WAIT_NS (100 * NS_PER_MS)

enum notice_kind {
	NOTICE_ATTRIBUTES,
	NOTICE_CONTENT,
	NOTICE_NAME,
};

/* In a queue each is followed by a name, which may be empty, and a NUL. */
struct notice {
	fuse_ino_t id;
	enum notice_kind kind;
	uint32_t retries;
};

struct notifier {
	struct fs *fs;
	pthread_t thread;

	pthread_mutex_t lock;
	pthread_cond_t wake, sent;
	struct buffer queue;
	uint64_t queued_count, sent_count;
	uint64_t attributes_count; /* of this many notices, the attributes have been dropped */
	bool stopping;
};

static void add_notice(struct buffer *queue, struct notice notice, const char *name)
{
	size_t name_size = strlen(name) + 1;
	char *room = buffer_extend(queue, sizeof(notice) + name_size);

	if (room)
		memcpy(mempcpy(room, &notice, sizeof(notice)), name, name_size);
}

static const char *next_notice(const struct buffer *notices, size_t *position, struct notice *ret)
{
	if (*position >= notices->size)
		return NULL;

	const char *name = notices->data + *position + sizeof(*ret);
	memcpy(ret, notices->data + *position, sizeof(*ret));
	*position += sizeof(*ret) + strlen(name) + 1;
	return name;
}

static void enqueue(struct notifier *notifier, enum notice_kind kind, const struct node *node,
		    const char *name)
{
	scoped_lock(&notifier->lock);

	add_notice(&notifier->queue, (struct notice){ id_of_node(notifier->fs, node), kind }, name);
	serving.own_notices = ++notifier->queued_count;
	pthread_cond_signal(&notifier->wake);
}

static void name_changed(void *context, const struct node *dir, const char *name)
{
	enqueue(context, NOTICE_NAME, dir, name);
}

static void attributes_changed(void *context, const struct node *node)
{
	enqueue(context, NOTICE_ATTRIBUTES, node, "");
}

static void content_changed(void *context, const struct node *node)
{
	enqueue(context, NOTICE_CONTENT, node, "");
}

static void events_waiting(void *context)
{
	const struct notifier *notifier = context;

	replayer_wake(notifier->fs->replayer);
}

static bool is_locked(void *context, uint64_t ino)
{
	const struct notifier *notifier = context;

	return usage_is_locked(notifier->fs, ino);
}

/* These go first, so that a reader who has a file's new bytes does not stop at its old size. */
static void send_attributes(struct notifier *notifier, const struct buffer *notices, uint64_t count)
{
	struct notice notice;

	for (size_t position = 0; next_notice(notices, &position, &notice);)
		if (notice.kind == NOTICE_CONTENT)
			(void)drop_cached(notifier->fs, notice.id, CACHED_ATTRIBUTES);

	scoped_lock(&notifier->lock);
	notifier->attributes_count = count;
	pthread_cond_broadcast(&notifier->sent);
}

/* A node that the kernel does not know may be on its way there, with what is now out of date. */
static void send_notices(const struct fs *fs, const struct buffer *notices, struct buffer *again)
{
	struct notice notice;
	const char *name;

	for (size_t position = 0; (name = next_notice(notices, &position, &notice));) {
		const enum cached what =
			notice.kind == NOTICE_CONTENT ? CACHED_ALL : CACHED_ATTRIBUTES;

		if (notice.kind == NOTICE_NAME)
			(void)fuse_lowlevel_notify_inval_entry(fs->session, notice.id, name,
							       strlen(name));
		else if (drop_cached(fs, notice.id, what) == -ENOENT &&
			 ++notice.retries <= RETRIES_MAX)
			add_notice(again, notice, "");
	}
}

/*
 * This thread's waits cannot be killed. If the daemon is, it must not keep alive the descriptor
 * that the awaited request came by, nor the session's lock. So it takes a table of its own, with
 * only a second descriptor for the connection. The calls are raw because the sanitizers' wrappers
 * know of one table only.
 */
static void take_own_descriptors(int device_fd)
{
	uint32_t connection = (uint32_t)device_fd;

	if (unshare(CLONE_FILES) < 0)
		return;

	long second = syscall(SYS_openat, AT_FDCWD, "/dev/fuse", O_RDWR | O_CLOEXEC);
	if (second >= 0 && syscall(SYS_ioctl, second, FUSE_DEV_IOC_CLONE, &connection) == 0)
		(void)syscall(SYS_dup3, second, device_fd, O_CLOEXEC);
	if (device_fd > 0)
		(void)syscall(SYS_close_range, 0, device_fd - 1, 0);
	(void)syscall(SYS_close_range, device_fd + 1, ~0U, 0);
}

/* Takes the queue, which is empty if the wait was for retries. False when it is time to stop. */
static bool await_notices(struct notifier *notifier, int64_t retry_ns, struct buffer *notices,
			  uint64_t *count)
{
	const struct timespec until = timespec_from_ns(retry_ns);
	scoped_lock(&notifier->lock);

	notifier->sent_count = *count;
	pthread_cond_broadcast(&notifier->sent);
	while (!notifier->stopping && notifier->queued_count == *count) {
		if (retry_ns == 0)
			pthread_cond_wait(&notifier->wake, &notifier->lock);
		else if (pthread_cond_timedwait(&notifier->wake, &notifier->lock, &until) != 0)
			break;
	}
	*notices = notifier->queue;
	*count = notifier->queued_count;
	notifier->queue = (struct buffer){ 0 };
	return !notifier->stopping;
}

static void *notify(void *context)
{
	struct notifier *notifier = context;
	const struct fs *fs = notifier->fs;
	scoped_buffer notices = { 0 };
	scoped_buffer retries = { 0 };
	int64_t retry_ns = 0;
	uint64_t count = 0;

	take_own_descriptors(fuse_session_fd(fs->session));
	while (await_notices(notifier, retry_ns, &notices, &count)) {
		send_attributes(notifier, &notices, count);
		send_notices(fs, &notices, &retries);
		buffer_free(&notices);

		const int64_t now = clock_ns(CLOCK_REALTIME);
		if (retry_ns != 0 && now >= retry_ns) {
			scoped_buffer due = retries;

			retries = (struct buffer){ 0 };
			send_notices(fs, &due, &retries);
			retry_ns = 0;
		}
		if (retry_ns == 0 && retries.size > 0)
			retry_ns = now + RETRY_DELAY_NS;
	}
	return NULL;
}

int notifier_start(struct fs *fs)
{
	struct notifier *notifier = calloc(1, sizeof(*notifier));

	if (!notifier)
		return -ENOMEM;
	notifier->fs = fs;
	pthread_mutex_init(&notifier->lock, NULL);
	pthread_cond_init(&notifier->wake, NULL);
	pthread_cond_init(&notifier->sent, NULL);

	int r = pthread_create(&notifier->thread, NULL, notify, notifier);
	if (r != 0) {
		free(notifier);
		return -r;
	}
	fs->notifier = notifier;
	overlay_observe(fs->overlay, &(struct overlay_observer){ name_changed, attributes_changed,
								 content_changed, events_waiting,
								 is_locked, notifier });
	return 0;
}

void notifier_flush(struct notifier *notifier)
{
	scoped_lock(&notifier->lock);

	for (uint64_t wanted = notifier->queued_count; notifier->sent_count < wanted;)
		pthread_cond_wait(&notifier->sent, &notifier->lock);
}

void notifier_await_own(struct notifier *notifier)
{
	if (serving.own_notices == 0)
		return;

	const struct timespec until =
		timespec_from_ns(clock_ns(CLOCK_REALTIME) + OWN_NOTICES_WAIT_NS);
	scoped_lock(&notifier->lock);

	while (notifier->attributes_count < serving.own_notices)
		if (pthread_cond_timedwait(&notifier->sent, &notifier->lock, &until) != 0)
			break;
	serving.own_notices = 0;
}

void notifier_stop(struct fs *fs)
{
	struct notifier *notifier = fs->notifier;

	if (!notifier)
		return;
	overlay_observe(fs->overlay, NULL);
	pthread_mutex_lock(&notifier->lock);
	notifier->stopping = true;
	pthread_cond_signal(&notifier->wake);
	pthread_mutex_unlock(&notifier->lock);
	pthread_join(notifier->thread, NULL);
}

void notifier_free(struct notifier *notifier)
{
	if (notifier)
		buffer_free(&notifier->queue);
	free(notifier);
}
