/*
 * Dropping a name makes the kernel lock its directory, and dropping content makes it lock pages.
 * Either can wait for a request that is being served, so both are sent from a thread of their own
 * that holds no lock. Dropping attributes waits for nothing, and is done at once.
 */
#include <pthread.h>
#include <string.h>

#include "fs/server.h"

/* How long an answer that names a new node may take to reach the kernel's cache. */
#define RETRY_DELAY_NS (20 * NS_PER_MS)
#define RETRIES_MAX 5

/* In a queue each is followed by its name and a NUL; with no name it is about content. */
struct notice {
	fuse_ino_t id;
	uint32_t retries;
};

struct notifier {
	struct fs *fs;
	pthread_t thread;

	pthread_mutex_t lock;
	pthread_cond_t wake, sent;
	struct buffer queue;
	fuse_ino_t last_content; /* the id of the queue's last notice, if that is about content */
	uint64_t queued_count, sent_count;
	bool stopping;
};

static void add_notice(struct buffer *queue, struct notice notice, const char *name)
{
	size_t name_size = strlen(name) + 1;
	char *room = buffer_extend(queue, sizeof(notice) + name_size);

	if (room)
		memcpy(mempcpy(room, &notice, sizeof(notice)), name, name_size);
}

static void enqueue(struct notifier *notifier, const struct node *node, const char *name)
{
	const fuse_ino_t id = id_of_node(notifier->fs, node);
	scoped_lock(&notifier->lock);

	if (!*name && id == notifier->last_content)
		return;
	add_notice(&notifier->queue, (struct notice){ .id = id }, name);
	notifier->last_content = *name ? 0 : id;
	notifier->queued_count++;
	pthread_cond_signal(&notifier->wake);
}

static void name_changed(void *context, const struct node *dir, const char *name)
{
	enqueue(context, dir, name);
}

static int drop_attributes(const struct fs *fs, const struct node *node)
{
	return fuse_lowlevel_notify_inval_inode(fs->session, id_of_node(fs, node), -1, 0);
}

static void attributes_changed(void *context, const struct node *node)
{
	struct notifier *notifier = context;

	if (drop_attributes(notifier->fs, node) < 0)
		enqueue(notifier, node, "");
}

/* Attributes go first, so that a reader who has the new bytes does not stop at the old size. */
static void content_changed(void *context, const struct node *node)
{
	struct notifier *notifier = context;

	(void)drop_attributes(notifier->fs, node);
	enqueue(notifier, node, "");
}

/* A node that the kernel does not know may be on its way there, with what is now out of date. */
static void send_notices(struct fuse_session *session, const struct buffer *notices,
			 struct buffer *again)
{
	struct notice notice;

	for (size_t at = 0; at < notices->size;) {
		const char *name = notices->data + at + sizeof(notice);
		const size_t length = strlen(name);

		memcpy(&notice, notices->data + at, sizeof(notice));
		at += sizeof(notice) + length + 1;
		if (length > 0)
			(void)fuse_lowlevel_notify_inval_entry(session, notice.id, name, length);
		else if (fuse_lowlevel_notify_inval_inode(session, notice.id, 0, 0) == -ENOENT &&
			 ++notice.retries <= RETRIES_MAX)
			add_notice(again, notice, "");
	}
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
	notifier->last_content = 0;
	return !notifier->stopping;
}

static void *notify(void *context)
{
	struct notifier *notifier = context;
	struct fuse_session *session = notifier->fs->session;
	scoped_buffer notices = { 0 };
	scoped_buffer retries = { 0 };
	int64_t retry_ns = 0;
	uint64_t count = 0;

	while (await_notices(notifier, retry_ns, &notices, &count)) {
		send_notices(session, &notices, &retries);
		buffer_free(&notices);

		const int64_t now = clock_ns(CLOCK_REALTIME);
		if (retry_ns != 0 && now >= retry_ns) {
			scoped_buffer due = retries;

			retries = (struct buffer){ 0 };
			send_notices(session, &due, &retries);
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
								 content_changed, notifier });
	return 0;
}

void notifier_flush(struct notifier *notifier)
{
	scoped_lock(&notifier->lock);

	for (uint64_t wanted = notifier->queued_count; notifier->sent_count < wanted;)
		pthread_cond_wait(&notifier->sent, &notifier->lock);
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
	buffer_free(&notifier->queue);
	free(notifier);
}
