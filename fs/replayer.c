/*
 * Raises the host's changes as inotify events inside, through the helper of sandbox/init/replay.h.
 * Only changes to what some process watches are repeated, and the helper exists only for those.
 *
 * The tree has each change already, so the helper must be shown the state before it: a name that is
 * gone holds its old node, and a new one nothing. The kernel may keep none of those answers, so no
 * other process ever sees them. A call that it made on a cached name would act on the wrong inode.
 * That is refused with ESTALE, after which the kernel asks about the name and tries again.
 */
#include <string.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <sys/socket.h>

#include "base/array.h"
#include "base/stoppable.h"
#include "fs/server.h"
#include "overlay/events.h"
#include "overlay/ops/paths.h"
#include "sandbox/init/replay.h"
#include "sandbox/sandbox.h"

#define HELPER_IDLE_MS 5000
#define REPLAY_ATTEMPTS_MAX 4

/* Between two searches for watchers, so that a busy host costs a hundredth of a core at most. */
#define PAUSE_PER_SEARCH 100
#define PAUSE_MAX_MS 200

/* Names in the root directory that only the helper finds. */
#define NAME_ELSEWHERE ".scratchfs-event"
static const char *const names_of_lost_dirs[] = { ".scratchfs-event-from", ".scratchfs-event-to" };

/* What the helper finds under a name. */
struct pretence {
	const struct node *dir;
	const char *name;
	bool exists, is_directory;
	struct node *node; /* or NULL for a new one */
	bool was_asked;
};

struct replayer {
	struct fs *fs;
	struct stoppable thread;
	int wake_fd, helper_fd;

	pthread_mutex_t lock; /* guards the rest; taken before the overlay's */
	struct pretence pretences[4];
	size_t pretence_count;
	enum replay_call call;
};

/* ---- The helper's requests ---- */

static bool find_pretended(struct replayer *replayer, const struct node *dir, const char *name,
			   struct lookup_result *found, int *ret_result)
{
	scoped_lock(&replayer->lock);

	for (size_t i = 0; i < replayer->pretence_count; i++) {
		struct pretence *pretence = &replayer->pretences[i];

		if (pretence->dir != dir || strcmp(pretence->name, name) != 0)
			continue;
		pretence->was_asked = true;
		*found = (struct lookup_result){ .validity = VALID_NOW };
		*ret_result = pretence->exists
				      ? overlay_find_nameless(replayer->fs->overlay, pretence->node,
							      pretence->is_directory, found)
				      : 0;
		return true;
	}
	return false;
}

bool replayer_answer_lookup(fuse_req_t request, fuse_ino_t dir, const char *name)
{
	const struct fs *fs = fuse_req_userdata(request);
	struct lookup_result found;
	int r;

	if (!find_pretended(fs->replayer, node_of_id(fs, dir), name, &found, &r))
		return false;
	reply_entry(request, r, &found, NULL);
	return true;
}

/* Ends the pretence, unless the call has to be made again. */
static int accept_call(struct replayer *replayer, enum replay_call call)
{
	scoped_lock(&replayer->lock);

	if (replayer->pretence_count == 0 || replayer->call != call)
		return -EPERM;
	for (size_t i = 0; call != REPLAY_MAKE && i < replayer->pretence_count; i++)
		if (!replayer->pretences[i].was_asked)
			return -ESTALE;
	replayer->pretence_count = 0;
	return 0;
}

void replayer_answer_make(fuse_req_t request, mode_t mode)
{
	const struct fs *fs = fuse_req_userdata(request);
	struct lookup_result made;

	int r = accept_call(fs->replayer, REPLAY_MAKE);
	if (r == 0)
		r = overlay_find_nameless(fs->overlay, NULL, S_ISDIR(mode), &made);
	reply_entry(request, r, &made, NULL);
}

void replayer_answer_remove(fuse_req_t request)
{
	const struct fs *fs = fuse_req_userdata(request);

	reply_status(request, accept_call(fs->replayer, REPLAY_REMOVE));
}

void replayer_answer_rename(fuse_req_t request)
{
	const struct fs *fs = fuse_req_userdata(request);

	reply_status(request, accept_call(fs->replayer, REPLAY_RENAME));
}

/* ---- The helper ---- */

/* False if the time was up, or the replayer is stopping. With a negative `fd` it only pauses. */
static bool await_readable(const struct replayer *replayer, int fd, int timeout_ms)
{
	return stoppable_wait(&replayer->thread, fd, POLLIN, timeout_ms) == AWOKE_BY_EVENT;
}

static bool is_stopping(const struct replayer *replayer)
{
	return stoppable_wait(&replayer->thread, -1, 0, 0) == AWOKE_TO_STOP;
}

/* It has ended, or is waiting for a request and now ends. */
static void end_helper(struct replayer *replayer)
{
	replayer->fs->replaying_pid = 0;
	close_fd_at(&replayer->helper_fd);
}

/* If the replayer stops meanwhile, the helper may still act, and so must stay known. */
static bool receive(struct replayer *replayer, void *data, size_t size)
{
	if (!await_readable(replayer, replayer->helper_fd, -1))
		return false;
	if (recv(replayer->helper_fd, data, size, 0) == (ssize_t)size)
		return true;
	end_helper(replayer);
	return false;
}

static bool start_helper(struct replayer *replayer)
{
	pid_t pid;

	if (replayer->helper_fd >= 0)
		return replayer->fs->replaying_pid != 0;
	replayer->helper_fd =
		sandbox_start_helper(replayer->fs->sandbox, SANDBOX_HELPER_REPLAY, "/");
	if (replayer->helper_fd < 0 || !receive(replayer, &pid, sizeof(pid)))
		return false;
	replayer->fs->replaying_pid = pid;
	return true;
}

/* ---- Events ---- */

static bool changes_names(enum replay_call call)
{
	return call == REPLAY_MAKE || call == REPLAY_REMOVE || call == REPLAY_RENAME;
}

/* An event as the helper is to repeat it. */
struct replay {
	enum replay_call call;
	bool is_directory;
	struct buffer paths[2];
	struct pretence pretences[4];
	size_t pretence_count;
};

static void replay_free(struct replay *replay)
{
	buffer_free(&replay->paths[0]);
	buffer_free(&replay->paths[1]);
}

static void pretend(struct replayer *replayer, const struct replay *replay, enum replay_call call)
{
	scoped_lock(&replayer->lock);

	replayer->call = call;
	replayer->pretence_count = replay ? replay->pretence_count : 0;
	if (replay)
		memcpy(replayer->pretences, replay->pretences, sizeof(replay->pretences));
}

/* `to` may be empty. */
static bool have_called(struct replayer *replayer, const struct replay *replay,
			enum replay_call call, const struct buffer *path, const struct buffer *to)
{
	struct replay_request request;
	int result = EPIPE;

	if (path->size >= PATH_MAX || to->size >= PATH_MAX || !start_helper(replayer))
		return false;
	memset(&request, 0, offsetof(struct replay_request, paths));
	request.call = call;
	request.is_directory = replay->is_directory;

	const char *end = stpcpy(stpcpy(request.paths, path->data) + 1, to->data ?: "") + 1;
	pretend(replayer, replay, call);
	(void)send(replayer->helper_fd, &request, (size_t)(end - (char *)&request), MSG_NOSIGNAL);
	(void)receive(replayer, &result, sizeof(result));
	pretend(replayer, NULL, call);
	return result == 0;
}

/* `end` is 0, or 1 for where a rename leads. */
static int plan_name(const struct fs *fs, struct replay *replay, size_t end,
		     const struct event_name *at, bool existed)
{
	struct node *root = overlay_root(fs->overlay), *dir = at->dir ?: root;
	const char *name = at->dir ? at->name : NAME_ELSEWHERE;
	struct buffer *path = &replay->paths[end];
	bool is_taken;

	if (changes_names(replay->call))
		replay->pretences[replay->pretence_count++] =
			(struct pretence){ dir, name, existed, replay->is_directory, at->lost };

	int r = overlay_session_path(fs->overlay, dir, name, path, &is_taken);
	if (r != -ESTALE)
		return r;
	replay->pretences[replay->pretence_count++] = (struct pretence){
		root, names_of_lost_dirs[end], true, true, dir, .was_asked = true
	};
	return buffer_printf(path, "/%s/%s", names_of_lost_dirs[end], name);
}

/* False if it is worth another try. */
static bool try_to_raise(struct replayer *replayer, const struct host_event *event)
{
	static const enum replay_call calls[] = {
		[HOST_EVENT_MAKE] = REPLAY_MAKE,
		[HOST_EVENT_REMOVE] = REPLAY_REMOVE,
		[HOST_EVENT_RENAME] = REPLAY_RENAME,
		[HOST_EVENT_WRITE] = REPLAY_WRITE,
		[HOST_EVENT_CLOSE] = REPLAY_CLOSE,
		[HOST_EVENT_ATTRIBUTES] = REPLAY_SET_ATTRIBUTES,
	};
	scoped(replay_free) struct replay replay = { calls[event->kind], event->is_directory };
	const struct buffer *paths = replay.paths, none = { 0 };
	const size_t ends = event->kind == HOST_EVENT_RENAME ? 2 : 1;

	if (plan_name(replayer->fs, &replay, 0, &event->at, event->kind != HOST_EVENT_MAKE) < 0 ||
	    (ends == 2 && plan_name(replayer->fs, &replay, 1, &event->to, event->to.lost) < 0))
		return true;
	if (have_called(replayer, &replay, replay.call, &paths[0], &paths[1]))
		return true;
	if (!changes_names(replay.call))
		return replayer->helper_fd >= 0;

	/* The kernel refuses a call by itself if it has the name cached as absent. */
	for (size_t end = 0; end < ends; end++)
		(void)have_called(replayer, &replay, REPLAY_LOOK_AGAIN, &paths[end], &none);
	return false;
}

/* Each try finds its paths anew, as the host may have just removed a directory on them. */
static void raise_event(struct replayer *replayer, const struct host_event *event)
{
	for (int attempt = 0; attempt < REPLAY_ATTEMPTS_MAX && !is_stopping(replayer); attempt++)
		if (try_to_raise(replayer, event))
			return;
}

/* Returns how long to pause. */
static int raise_events(struct replayer *replayer)
{
	const struct fs *fs = replayer->fs;
	const uint64_t count = overlay_count_events(fs->overlay);
	const int64_t began_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	scoped_ino_set watched = { 0 };
	struct host_event event;

	(void)usage_find(fs, USAGE_WATCHED, &watched);

	const int64_t work_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) - began_ns;
	if (watched.count > 0)
		notifier_flush(
			fs->notifier); /* whoever hears of a change must be able to read it */
	while (overlay_next_event(fs->overlay, count, &watched, &event)) {
		raise_event(replayer, &event);
		overlay_free_event(fs->overlay, &event);
	}
	return (int)MIN(PAUSE_PER_SEARCH * work_ns / NS_PER_MS, PAUSE_MAX_MS);
}

static void *run_replayer(void *context)
{
	struct replayer *replayer = context;
	eventfd_t wakes;

	while (!is_stopping(replayer)) {
		if (await_readable(replayer, replayer->wake_fd,
				   replayer->helper_fd >= 0 ? HELPER_IDLE_MS : -1)) {
			(void)eventfd_read(replayer->wake_fd, &wakes);
			(void)await_readable(replayer, -1, raise_events(replayer));
		} else {
			end_helper(replayer);
		}
	}
	return NULL;
}

void replayer_wake(struct replayer *replayer)
{
	(void)eventfd_write(replayer->wake_fd, 1);
}

void replayer_drop_unwatched(const struct fs *fs)
{
	scoped_ino_set watched = { 0 };
	struct host_event event;

	if (!overlay_has_events(fs->overlay))
		return;
	(void)usage_find(fs, USAGE_WATCHED, &watched);
	if (watched.count == 0)
		(void)overlay_next_event(fs->overlay, overlay_count_events(fs->overlay), &watched,
					 &event);
}

int replayer_start(struct fs *fs)
{
	struct replayer *replayer = malloc(sizeof(*replayer));

	if (!replayer)
		return -ENOMEM;
	*replayer =
		(struct replayer){ .fs = fs, .helper_fd = -1, .lock = PTHREAD_MUTEX_INITIALIZER };
	fs->replayer = replayer;
	replayer->wake_fd = eventfd(0, EFD_CLOEXEC);
	if (replayer->wake_fd < 0)
		return negative_errno();
	return stoppable_start(&replayer->thread, run_replayer, replayer);
}

void replayer_stop(struct replayer *replayer)
{
	if (replayer)
		stoppable_stop(&replayer->thread);
}

void replayer_free(struct replayer *replayer)
{
	if (!replayer)
		return;
	close_fd_at(&replayer->wake_fd);
	close_fd_at(&replayer->helper_fd);
	free(replayer);
}
