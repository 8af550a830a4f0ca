#include "overlay/host/watch.h"

#include <dirent.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>

#include "base/array.h"
#include "base/stoppable.h"
#include "overlay/host/event_queue.h"
#include "overlay/host/follow.h"
#include "overlay/host/silent_writes.h"
#include "overlay/tree/descriptors.h"
#include "overlay/tree/git_hooks.h"
#include "overlay/tree/sqlite_reads.h"
#include "overlay/tree/watches.h"

#define EVENT_BYTES (64 << 10)

struct watcher {
	struct stoppable thread;

	pthread_mutex_t reading; /* held from reading events until they are absorbed */
	pthread_cond_t wake;
	bool resting, stopping;
	char *events;
};

static void name_changed(struct overlay *overlay, struct node *dir, const char *name, uint32_t mask)
{
	const struct entry *entry = entry_find(overlay, dir, name);

	dir->directory->events++;
	if (mask & NAME_EVENTS) {
		if (!entry || (!entry->recorded && !entry->child))
			notice_name(overlay, dir, name);
		dir->verified = false;
		notice_content(overlay, dir);
	}
	if (!entry && !(mask & NAME_EVENTS && dir->directory->tracked))
		return;
	if (follow_names(overlay, dir, &name, 1, ABSORB_NAME) < 0) {
		dir->directory->listed = false;
		notice_name(overlay, dir, name);
		return;
	}

	/* Two writes within one tick of the clock, or to a mapped page, leave one fingerprint. */
	entry = entry_find(overlay, dir, name);
	if (mask & (IN_MODIFY | IN_CLOSE_WRITE) && entry && entry->child &&
	    node_follows_host(entry->child))
		notice_content(overlay, entry->child);
}

static void take_name_event(struct overlay *overlay, struct node *dir,
			    const struct inotify_event *event)
{
	const struct name_state before = name_state_of(entry_find(overlay, dir, event->name));

	name_changed(overlay, dir, event->name, event->mask);
	event_queue_add(overlay, dir, event->name, before, event->mask, event->cookie);
}

static void directory_changed(struct overlay *overlay, struct node *dir, uint32_t mask)
{
	dir->directory->events++;
	if (mask & IN_IGNORED)
		watch_remove(overlay, dir->directory);
	dir->verified = false;
	(void)follow_node(overlay, dir);
}

static void rescan_if_watched(struct overlay *overlay, struct node *node,
			      maybe_unused void *context)
{
	if (node->directory && node->directory->watch) {
		node->directory->events++;
		absorb_later(overlay, node);
	}
}

static void events_were_lost(struct overlay *overlay)
{
	event_queue_forget_losses(overlay);
	nodes_visit(overlay, rescan_if_watched, NULL);
	directory_changed(overlay, overlay->root, 0);
}

static void take_event(struct overlay *overlay, const struct inotify_event *event)
{
	scoped_node_list(dirs, overlay);

	for (struct directory *at = NULL; (at = watch_find(overlay, event->wd, at));)
		if (node_list_add(&dirs, at->node) < 0)
			absorb_later(overlay, at->node);
	for (size_t i = 0; i < dirs.count; i++) {
		if (event->len > 0)
			take_name_event(overlay, dirs.nodes[i], event);
		else
			directory_changed(overlay, dirs.nodes[i], event->mask);
	}
}

/* Reads only what was queued at the start, so that a busy host cannot keep the caller for ever. */
static void take_queued_events(struct overlay *overlay)
{
	struct watcher *watcher = overlay->watcher;
	const int inotify_fd = watches_fd(overlay);
	int queued = 0;

	if (inotify_fd < 0 || ioctl(inotify_fd, FIONREAD, &queued) < 0)
		return;
	while (queued > 0) {
		ssize_t size = read(inotify_fd, watcher->events, EVENT_BYTES);
		if (size <= 0)
			return;
		queued -= (int)size;

		scoped_tree(overlay);
		for (ssize_t at = 0; at < size;) {
			const struct inotify_event *event = (void *)(watcher->events + at);

			tree_await_host(overlay);
			if (event->mask & IN_Q_OVERFLOW)
				events_were_lost(overlay);
			else
				take_event(overlay, event);
			at += (ssize_t)(sizeof(*event) + event->len);
		}
		follow_rescans(overlay);
		overlay_git.after_host_events(overlay);
		event_queue_announce(overlay);
	}
}

/* A rename queues its events one by one, with its directory locked, which a listing awaits. */
static bool await_open_rename(struct overlay *overlay)
{
	scoped_buffer path = { 0 };
	scoped_tree(overlay);

	const struct node *dir = event_queue_open_rename(overlay);
	if (!dir)
		return false;
	if (node_host_path(overlay, dir, &path) < 0)
		return true;

	const struct yield yield = tree_yield(overlay);
	scoped_fd dir_fd = host_open_dir(path.data);
	scoped_fd fd = dir_fd < 0 ? -1 : openat(dir_fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (fd >= 0)
		(void)getdents64(fd, &(struct dirent64){ 0 }, 0);
	tree_resume(yield);
	return true;
}

static void take_events(struct overlay *overlay)
{
	take_queued_events(overlay);
	if (!await_open_rename(overlay))
		return;
	take_queued_events(overlay);

	scoped_tree(overlay);
	event_queue_end_rename(overlay);
}

/* Looks again at the deepest part of the path that is cached. */
static void mount_point_changed(struct overlay *overlay, char *path)
{
	struct node *dir = overlay->root;

	for (char *rest = path + 1, *name; (name = strsep(&rest, "/")) && *name;) {
		const struct entry *entry = entry_find(overlay, dir, name);
		if (!entry)
			return;

		struct node *next =
			entry->recorded ? node_find(overlay, entry->covered_id) : entry->child;
		if (!rest && dir->mount_kind == MOUNT_LOCAL) {
			scoped_hold(held, overlay, dir);
			name_changed(overlay, dir, name, 0);
		}
		if (!rest || !next || !next->directory)
			return;
		dir = next;
	}
}

static void take_mount_changes(struct overlay *overlay)
{
	scoped_buffer paths = { 0 };

	int r = mounts_take_changes(host_mounts(overlay->host), &paths);
	scoped_tree(overlay);
	if (r < 0)
		events_were_lost(overlay);
	for (size_t at = 0, size; at < paths.size; at += size) {
		size = strlen(paths.data + at) + 1;
		mount_point_changed(overlay, paths.data + at);
	}
	follow_rescans(overlay);
}

static bool await_work(struct watcher *watcher)
{
	while (watcher->resting && !watcher->stopping)
		pthread_cond_wait(&watcher->wake, &watcher->reading);
	return !watcher->stopping;
}

static void *watch_host(void *context)
{
	struct overlay *overlay = context;
	struct watcher *watcher = overlay->watcher;
	struct pollfd fds[] = {
		{ .fd = watcher->thread.stop_fd, .events = POLLIN },
		{ .fd = watches_fd(overlay), .events = POLLIN },
		{ .fd = mounts_fd(host_mounts(overlay->host)), .events = POLLPRI },
	};

	for (;;) {
		(void)poll(fds, ARRAY_SIZE(fds), -1);

		scoped_lock(&watcher->reading);
		if (!await_work(watcher))
			return NULL;
		if (fds[2].revents)
			take_mount_changes(overlay);
		take_events(overlay);
	}
}

void overlay_catch_up(struct overlay *overlay)
{
	struct watcher *watcher = overlay->watcher;

	pthread_mutex_lock(&watcher->reading);
	take_mount_changes(overlay);
	take_events(overlay);
	watcher->resting = false;
	pthread_cond_signal(&watcher->wake);
	pthread_mutex_unlock(&watcher->reading);

	scoped_tree(overlay);
	sqlite_reads_end(overlay);
	follow_unwatched(overlay);
	silent_writes_find(overlay);
}

/* Events wait in the kernel's queue. If that overflows, all is compared with the host again. */
void overlay_rest(struct overlay *overlay)
{
	pthread_mutex_lock(&overlay->watcher->reading);
	overlay->watcher->resting = true;
	pthread_mutex_unlock(&overlay->watcher->reading);

	scoped_tree(overlay);
	descriptors_drop_all(overlay);
}

int watcher_open(struct overlay *overlay)
{
	struct watcher *watcher = calloc(1, sizeof(*watcher));

	if (!watcher)
		return -ENOMEM;
	overlay->watcher = watcher;
	pthread_mutex_init(&watcher->reading, NULL);
	pthread_cond_init(&watcher->wake, NULL);
	watcher->events = malloc(EVENT_BYTES);
	return watcher->events ? 0 : -ENOMEM;
}

int watcher_start(struct overlay *overlay)
{
	return stoppable_start(&overlay->watcher->thread, watch_host, overlay);
}

void watcher_stop(struct overlay *overlay)
{
	struct watcher *watcher = overlay->watcher;

	if (!watcher || !watcher->thread.is_running)
		return;
	pthread_mutex_lock(&watcher->reading);
	watcher->stopping = true;
	pthread_cond_signal(&watcher->wake);
	pthread_mutex_unlock(&watcher->reading);
	stoppable_stop(&watcher->thread);
}

void watcher_close(struct overlay *overlay)
{
	struct watcher *watcher = overlay->watcher;

	if (!watcher)
		return;
	free(watcher->events);
	free(watcher);
}
