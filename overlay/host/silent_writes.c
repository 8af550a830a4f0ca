/*
 * Only a look at each file finds these, and every command waits for it. So several threads share
 * the directories, and each makes one system call for a file, with the tree unlocked. In a large
 * tree even that is too slow, so the command waits only for the suspects: files with several links,
 * those written lately, and those caught before. A chore then goes through all, a slice at a time.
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
#include "overlay/tree/chores.h"
#include "overlay/tree/watches.h"

/* The kernel cleans a page after 35 seconds, unless it is set up to spare a laptop's disk. */
#define DIRTY_AGE_MAX_NS (600 * NS_PER_SECOND)

#define SMALL_TREE_NODES 1500
#define SLICE_FILES 1000 /* a few milliseconds */
#define BATCH_FILES 64
#define SEARCH_THREADS_MAX 8
#define DIRECTORIES_PER_THREAD_MIN 32

struct write_search {
	struct overlay *overlay;
	bool suspects_only;
	struct node_list dirs;
	size_t next; /* of `dirs`, under the tree's lock */
};

struct silent_writes {
	struct write_search search; /* the chore's */
	bool is_wanted;		    /* a command has started since that began */
};

struct known_file {
	char name[NAME_MAX + 1];
	int64_t ctime_ns;
	bool may_be_mapped;
	bool differs, has_writer; /* on the host */
};

static bool is_written_lately(const struct node *node)
{
	return clock_ns(CLOCK_REALTIME_COARSE) - DIRTY_AGE_MAX_NS < node->seen.version.mtime_ns;
}

static bool is_suspect(const struct node *node)
{
	return node->may_be_mapped || node->written_silently || node->seen.version.nlink > 1 ||
	       is_written_lately(node);
}

void silent_writes_note_seen(const struct node *node)
{
	if (node->directory || !is_suspect(node))
		return;
	for (const struct entry *name = node->names; name; name = name->next_name)
		name->dir->directory->has_suspects = true;
}

void silent_writes_note_read(struct node *node)
{
	node->may_be_mapped |= is_written_lately(node);
	silent_writes_note_seen(node);
}

static struct node *cached_file(const struct entry *entry)
{
	struct node *node = entry && entry_is_in_place(entry) ? entry->child : NULL;

	if (!node || node->lookups == 0 || !S_ISREG(node_type(node)) || !node_follows_host(node) ||
	    node->is_mount_point)
		return NULL;
	return node;
}

static size_t take_batch(const struct write_search *search, const struct directory *directory,
			 size_t *slot, struct known_file *files)
{
	size_t count = 0;

	for (; *slot < directory->slot_count && count < BATCH_FILES; ++*slot) {
		const struct entry *entry = entry_in_slot(directory, *slot);
		const struct node *node = cached_file(entry);

		if (!node || (search->suspects_only && !is_suspect(node)))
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

	if (!file->differs && !file->may_be_mapped)
		return;
	if (file->differs)
		(void)follow_names(overlay, dir, &name, 1, ABSORB_NAME);

	struct node *node = cached_file(entry_find(overlay, dir, name));
	if (!node)
		return;
	node->may_be_mapped &= !file->may_be_mapped;
	node->written_silently |= file->differs;
	if (file->has_writer)
		notice_content(overlay, node);
}

static bool has_suspects(const struct directory *directory)
{
	for (size_t slot = 0; slot < directory->slot_count; slot++) {
		const struct entry *entry = entry_in_slot(directory, slot);

		if (entry && entry->child && !entry->child->directory && is_suspect(entry->child))
			return true;
	}
	return false;
}

/* Returns how many files it looked at. */
static size_t search_next_directory(struct write_search *search)
{
	struct overlay *overlay = search->overlay;
	struct node *dir = search->dirs.nodes[search->next++];
	struct known_file files[BATCH_FILES];
	scoped_buffer path = { 0 };
	scoped_fd dir_fd = -1;
	size_t slot = 0, total = 0;

	for (size_t count; (count = take_batch(search, dir->directory, &slot, files)) > 0;
	     total += count) {
		if (dir_fd < 0 && node_host_path(overlay, dir, &path) < 0)
			break;

		const struct yield yield = tree_yield(overlay);
		if (dir_fd < 0)
			dir_fd = host_open_dir(path.data);
		for (size_t i = 0; dir_fd >= 0 && i < count; i++)
			look_at(dir_fd, &files[i]);
		tree_resume(yield);
		if (dir_fd < 0)
			break;
		for (size_t i = 0; i < count; i++)
			take_in(overlay, dir, &files[i]);
	}
	dir->directory->has_suspects = has_suspects(dir->directory);
	return total;
}

static void list_if_wanted(struct node *dir, void *context)
{
	struct write_search *search = context;

	if (!search->suspects_only || dir->directory->has_suspects)
		(void)node_list_add(&search->dirs, dir);
}

static void *search_directories(void *context)
{
	struct write_search *search = context;
	struct overlay *overlay = search->overlay;
	scoped_tree(overlay);

	while (search->next < search->dirs.count)
		(void)search_next_directory(search);
	return NULL;
}

static size_t threads_for(const struct write_search *search)
{
	const size_t useful = search->dirs.count / DIRECTORIES_PER_THREAD_MIN;
	cpu_set_t cores;

	if (useful < 2 || sched_getaffinity(0, sizeof(cores), &cores) < 0)
		return 1;
	return MIN(MIN(useful, SEARCH_THREADS_MAX), (size_t)CPU_COUNT(&cores));
}

void silent_writes_find(struct overlay *overlay)
{
	struct write_search search = { overlay,
				       overlay->nodes_by_id.count > SMALL_TREE_NODES,
				       { overlay } };
	pthread_t helpers[SEARCH_THREADS_MAX];
	size_t helper_count = 0;

	watches_visit(overlay, list_if_wanted, &search);

	const size_t wanted = threads_for(&search);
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
	if (search.suspects_only) {
		overlay->silent_writes->is_wanted = true;
		chore_later(overlay, CHORE_FIND_SILENT_WRITES);
	}
}

static void search_a_slice(struct overlay *overlay)
{
	struct silent_writes *state = overlay->silent_writes;
	struct write_search *search = &state->search;

	if (search->dirs.count == 0) {
		state->is_wanted = false;
		search->next = 0;
		watches_visit(overlay, list_if_wanted, search);
	}
	for (size_t files = 0;
	     files < SLICE_FILES && search->next < search->dirs.count && overlay->pauses == 0;)
		files += search_next_directory(search);
	follow_rescans(overlay);
	if (search->next == search->dirs.count)
		node_list_free(&search->dirs);
	if (search->dirs.count > 0 || state->is_wanted)
		chore_later(overlay, CHORE_FIND_SILENT_WRITES);
}

int silent_writes_open(struct overlay *overlay)
{
	overlay->silent_writes = malloc(sizeof(*overlay->silent_writes));
	if (!overlay->silent_writes)
		return -ENOMEM;
	*overlay->silent_writes = (struct silent_writes){ { overlay, .dirs = { overlay } } };
	chore_assign(overlay, CHORE_FIND_SILENT_WRITES, search_a_slice);
	return 0;
}

void silent_writes_close(struct overlay *overlay)
{
	if (overlay->silent_writes)
		node_list_free(&overlay->silent_writes->search.dirs);
	free(overlay->silent_writes);
}
