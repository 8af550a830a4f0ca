#include "overlay/tree/watches.h"

#include "base/io.h"
#include "base/path.h"

#define BUDGET_SHARE 4 /* a quarter of the user's watches: the rest is for their editor */
#define BUDGET_IF_UNKNOWN 8192

#define WATCHED_EVENTS \
	(NAME_EVENTS | IN_MODIFY | IN_CLOSE_WRITE | IN_ATTRIB | IN_DELETE_SELF | IN_MOVE_SELF)

struct watches {
	int inotify_fd;
	struct table directories; /* one that is mounted twice has one watch and two nodes */
	size_t budget;
};

static uint64_t hash_watch(const struct table_link *link)
{
	return (uint64_t)container_of(link, const struct directory, by_watch)->watch;
}

struct directory *watch_find(const struct overlay *overlay, int watch,
			     const struct directory *after)
{
	struct table_link *link =
		after ? after->by_watch.next
		      : table_chain(&overlay->watches->directories, (uint64_t)watch);

	while (link && container_of(link, struct directory, by_watch)->watch != watch)
		link = link->next;
	return link ? container_of(link, struct directory, by_watch) : NULL;
}

void watches_visit(const struct overlay *overlay, void (*visit)(struct node *dir, void *context),
		   void *context)
{
	const struct table *table = &overlay->watches->directories;

	for (size_t i = 0; i < table->chain_count; i++)
		for (struct table_link *link = table->chains[i]; link; link = link->next)
			visit(container_of(link, struct directory, by_watch)->node, context);
}

bool watch_add(struct overlay *overlay, struct directory *directory, int fd)
{
	struct watches *watches = overlay->watches;

	if (watches->inotify_fd < 0 || watches->directories.count >= watches->budget)
		return false;

	int watch = inotify_add_watch(watches->inotify_fd, path_of_fd(fd).text,
				      WATCHED_EVENTS | IN_ONLYDIR | IN_EXCL_UNLINK);
	if (watch <= 0)
		return false;
	directory->watch = watch;
	table_add(&watches->directories, &directory->by_watch);
	return true;
}

void watch_remove(struct overlay *overlay, struct directory *directory)
{
	struct watches *watches = overlay->watches;
	int watch = directory->watch;

	if (!watch)
		return;
	table_remove(&watches->directories, &directory->by_watch);
	directory->watch = 0;
	if (!watch_find(overlay, watch, NULL))
		(void)inotify_rm_watch(watches->inotify_fd, watch);
}

static size_t default_budget(void)
{
	scoped_fd fd = open("/proc/sys/fs/inotify/max_user_watches", O_RDONLY | O_CLOEXEC);
	char text[32] = "";

	if (fd < 0 || io_read(fd, text, sizeof(text) - 1) <= 0)
		return BUDGET_IF_UNKNOWN / BUDGET_SHARE;
	return strtoul(text, NULL, 10) / BUDGET_SHARE;
}

int watches_open(struct overlay *overlay)
{
	struct watches *watches = calloc(1, sizeof(*watches));

	if (!watches)
		return -ENOMEM;
	overlay->watches = watches;
	watches->budget = overlay->config.watches_max ?: default_budget();
	watches->inotify_fd = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);
	return table_init(&watches->directories, hash_watch);
}

void watches_close(struct overlay *overlay)
{
	if (!overlay->watches)
		return;
	close_fd_at(&overlay->watches->inotify_fd);
	table_free(&overlay->watches->directories);
	free(overlay->watches);
}

int watches_fd(const struct overlay *overlay)
{
	return overlay->watches->inotify_fd;
}
