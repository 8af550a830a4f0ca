#include "sandbox/sockets.h"

#include <limits.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/inotify.h>

#include "base/array.h"
#include "base/path.h"
#include "sandbox/net/wait.h"

/* Where the user has no inotify instance or watch left. */
#define UNWATCHED_INTERVAL_MS 1000

struct followed_socket {
	char *source, *target;
	struct link_reader links;
	struct stat bound; /* the mount keeps its inode's number from being used again */
};

struct watched_way {
	int inotify_fd;
	bool is_watched;
};

static int watch_name(void *context, const char *path, struct buffer *target)
{
	struct watched_way *way = context;
	char directory[PATH_MAX];

	(void)snprintf(directory, sizeof(directory), "%.*s", (int)(strrchr(path, '/') - path + 1),
		       path);
	if (inotify_add_watch(way->inotify_fd, directory, IN_CREATE | IN_MOVED_TO) < 0 &&
	    errno != ENOENT && errno != EACCES)
		way->is_watched = false;
	return resolve_read_host_link(NULL, path, target);
}

/* Each directory or symlink on the way may be made anew, as a service's own under /run is. */
static bool watch_way(int inotify_fd, const char *source)
{
	struct watched_way way = { inotify_fd, true };
	scoped_buffer end = { 0 };

	return resolve_with(&(struct link_reader){ watch_name, &way }, source, &end) == 0 &&
	       way.is_watched;
}

static int bind_if_new(const struct sockets *sockets, struct followed_socket *socket,
		       struct error *err)
{
	scoped_buffer path = { 0 };
	struct stat now;

	if (stat(socket->source, &now) < 0)
		return error_set(err, errno, "find '%s': %m", socket->source);
	if (now.st_dev == socket->bound.st_dev && now.st_ino == socket->bound.st_ino)
		return 0;

	int r = resolve_with(&socket->links, socket->source, &path);
	if (r == -EPERM)
		return error_set(err, r,
				 "'%s' leads through a symlink that the session could have set; "
				 "name the socket itself",
				 socket->source);
	if (r < 0)
		return error_set(err, r, "resolve '%s': %m", socket->source);
	if (sockets->bind(sockets->context, path.data, socket->target, err) < 0)
		return error_result(err);
	socket->bound = now;
	return 0;
}

/* Says whether all are watched. One that is missing, or no socket now, stays as it was. */
static bool follow(struct sockets *sockets)
{
	scoped_lock(&sockets->lock);
	bool watched = true;

	for (size_t i = 0; i < sockets->count; i++) {
		watched &= watch_way(sockets->inotify_fd, sockets->items[i].source);
		(void)bind_if_new(sockets, &sockets->items[i], &(struct error){ 0 });
	}
	return watched;
}

void sockets_catch_up(struct sockets *sockets)
{
	(void)follow(sockets);
}

static void *watch(void *context)
{
	struct sockets *sockets = context;
	char events[16 << 10];

	while (wait_for(sockets->inotify_fd, POLLIN, sockets->stop_fd,
			follow(sockets) ? INT64_MAX : deadline_in(UNWATCHED_INTERVAL_MS)) !=
	       -ECANCELED)
		while (read(sockets->inotify_fd, events, sizeof(events)) > 0)
			continue;
	return NULL;
}

static int start_watching(struct sockets *sockets)
{
	sockets->stop_fd = eventfd(0, EFD_CLOEXEC);
	if (sockets->stop_fd < 0)
		return negative_errno();
	sockets->inotify_fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);

	int r = thread_start(&sockets->thread, watch, sockets);
	if (r < 0) {
		close_fd_at(&sockets->inotify_fd);
		close_fd_at(&sockets->stop_fd);
	}
	sockets->watching = r == 0;
	return r;
}

static void followed_socket_free(struct followed_socket *socket)
{
	free(socket->source);
	free(socket->target);
}

static void forget(struct sockets *sockets, const char *path)
{
	for (size_t i = sockets->count; i-- > 0;) {
		if (!path_is_within(sockets->items[i].target, path))
			continue;
		followed_socket_free(&sockets->items[i]);
		sockets->items[i] = sockets->items[--sockets->count];
	}
}

int sockets_add(struct sockets *sockets, const char *source, const char *target,
		struct link_reader links, struct error *err)
{
	scoped(followed_socket_free) struct followed_socket added = { strdup(source),
								      strdup(target), links };
	scoped_lock(&sockets->lock);

	if (!added.source || !added.target ||
	    array_reserve(sockets->items, sockets->capacity, sockets->count + 1) < 0)
		return error_no_memory(err);
	for (size_t i = 0; i < sockets->count; i++)
		if (strcmp(sockets->items[i].target, target) == 0)
			added.bound = sockets->items[i].bound;

	int r = sockets->watching ? 0 : start_watching(sockets);
	if (r < 0)
		return error_set(err, r, "watch '%s': %m", source);
	(void)watch_way(sockets->inotify_fd, source);
	if (bind_if_new(sockets, &added, err) < 0)
		return error_result(err);
	forget(sockets, target);
	sockets->items[sockets->count++] = added;
	added = (struct followed_socket){ 0 };
	return 0;
}

int sockets_remove(struct sockets *sockets, const char *path,
		   int (*unbind)(void *context, const char *path, struct error *err),
		   struct error *err)
{
	scoped_lock(&sockets->lock);

	if (unbind(sockets->context, path, err) < 0)
		return error_result(err);
	forget(sockets, path);
	return 0;
}

void sockets_free(struct sockets *sockets)
{
	if (sockets->watching) {
		(void)eventfd_write(sockets->stop_fd, 1);
		pthread_join(sockets->thread, NULL);
		close_fd_at(&sockets->inotify_fd);
		close_fd_at(&sockets->stop_fd);
	}
	forget(sockets, "/");
	free(sockets->items);
}
