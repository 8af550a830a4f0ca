/*
 * Only a look at each file finds these, and every command waits for it. So several threads share
 * the directories, and each makes one system call for a file, with the tree unlocked.
 *
 * A write to a mapped page sets the file's time only if the page was clean. So the time tells
 * nothing about a file that was read soon after a write, for as long as that writer has it open.
 */
#include "overlay/host/silent_writes.h"

#include <fcntl.h>
#include <sched.h>
#include <string.h>
#include <sys/param.h>

#include "overlay/host/follow.h"
#include "overlay/tree/watches.h"

/* The kernel cleans a page after 35 seconds, unless it is set up to spare a laptop's disk. */
#define DIRTY_AGE_MAX_NS (600 * NS_PER_SECOND)

#define BATCH_FILES 64
#define THREADS_MAX 8
#define ENTRIES_PER_THREAD_MIN 1000

struct search {
	struct overlay *overlay;
	struct node_list dirs;
	size_t next; /* of `dirs`, under the tree's lock */
};

struct known_file {
	char name[NAME_MAX + 1];
	int64_t ctime_ns;
	bool may_be_mapped;
	bool differs, has_writer; /* on the host */
};

void silent_writes_note_read(struct node *node)
{
	if (clock_ns(CLOCK_REALTIME_COARSE) - DIRTY_AGE_MAX_NS < node->seen.version.mtime_ns)
		node->may_be_mapped = true;
}

static struct node *cached_file(const struct entry *entry)
{
	struct node *node = entry && entry_is_in_place(entry) ? entry->child : NULL;

	if (!node || node->lookups == 0 || !S_ISREG(node_type(node)) || !node_follows_host(node) ||
	    node->is_mount_point)
		return NULL;
	return node;
}

static size_t take_batch(const struct directory *directory, size_t *slot, struct known_file *files)
{
	size_t count = 0;

	for (; *slot < directory->slot_count && count < BATCH_FILES; ++*slot) {
		const struct entry *entry = entry_in_slot(directory, *slot);
		const struct node *node = cached_file(entry);

		if (!node)
			continue;
		strcpy(files[count].name, entry->name);
		files[count].ctime_ns = node->seen.version.ctime_ns;
		files[count++].may_be_mapped = node->may_be_mapped;
	}
	return count;
}

static void look_at(int dir_fd, struct known_file *file)
{
	struct stat st;

	file->differs = fstatat(dir_fd, file->name, &st, AT_SYMLINK_NOFOLLOW) < 0 ||
			timespec_to_ns(st.st_ctim) != file->ctime_ns;
	file->has_writer =
		file->may_be_mapped && (file->differs || host_may_write(dir_fd, file->name));
}

static void take_in(struct overlay *overlay, struct node *dir, const struct known_file *file)
{
	const char *name = file->name;

	if (file->differs)
		(void)follow_names(overlay, dir, &name, 1, ABSORB_NAME);

	struct node *node =
		file->may_be_mapped ? cached_file(entry_find(overlay, dir, name)) : NULL;
	if (!node)
		return;
	node->may_be_mapped = false;
	if (file->has_writer)
		notice_content(overlay, node);
}

static void search_directory(struct overlay *overlay, struct node *dir)
{
	struct known_file files[BATCH_FILES];
	scoped_buffer path = { 0 };
	scoped_fd dir_fd = -1;

	for (size_t slot = 0, count; (count = take_batch(dir->directory, &slot, files)) > 0;) {
		if (dir_fd < 0 && node_host_path(overlay, dir, &path) < 0)
			return;

		const struct yield yield = tree_yield(overlay);
		if (dir_fd < 0)
			dir_fd = host_open_dir(path.data);
		for (size_t i = 0; dir_fd >= 0 && i < count; i++)
			look_at(dir_fd, &files[i]);
		tree_resume(yield);
		if (dir_fd < 0)
			return;
		for (size_t i = 0; i < count; i++)
			take_in(overlay, dir, &files[i]);
	}
}

static void *search_directories(void *context)
{
	struct search *search = context;
	struct overlay *overlay = search->overlay;
	scoped_tree(overlay);

	while (search->next < search->dirs.count)
		search_directory(overlay, search->dirs.nodes[search->next++]);
	return NULL;
}

static size_t threads_for(const struct overlay *overlay)
{
	cpu_set_t cores;

	if (sched_getaffinity(0, sizeof(cores), &cores) < 0)
		return 1;

	const size_t useful = overlay->entries.count / ENTRIES_PER_THREAD_MIN;
	return MIN(MIN(useful, THREADS_MAX), (size_t)CPU_COUNT(&cores));
}

void silent_writes_find(struct overlay *overlay)
{
	struct search search = { overlay, { overlay } };
	const size_t wanted = threads_for(overlay);
	pthread_t helpers[THREADS_MAX];
	size_t helper_count = 0;

	(void)watches_list(overlay, &search.dirs);

	const struct yield yield = tree_yield(overlay);
	while (helper_count + 1 < wanted &&
	       pthread_create(&helpers[helper_count], NULL, search_directories, &search) == 0)
		helper_count++;
	(void)search_directories(&search);
	while (helper_count > 0)
		pthread_join(helpers[--helper_count], NULL);
	tree_resume(yield);

	node_list_free(&search.dirs);
	follow_rescans(overlay);
}
