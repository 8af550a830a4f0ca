#include "overlay/host/follow.h"

#include <string.h>

#include "overlay/host/event_queue.h"
#include "overlay/tree/builds.h"
#include "overlay/tree/git_hooks.h"
#include "overlay/tree/sqlite_reads.h"
#include "overlay/tree/stat.h"

bool directory_is_watched(const struct node *dir)
{
	return dir->directory->watch || !node_follows_host(dir) ||
	       dir->mount_kind == MOUNT_PSEUDO ||
	       !(dir->seen.shown_mode & (S_IRUSR | S_IXUSR) || dir->directory->consulted);
}

/* A directory's own attributes change with its names, so its own watch decides. */
static bool node_is_watched(const struct node *node)
{
	if (node->directory)
		return directory_is_watched(node);
	return !node->origin || (directory_is_watched(node->origin->dir) && !node->is_mount_point);
}

static bool seen_lately(const struct node *node)
{
	return tree_now_ms() - node->seen_ms < VALID_BRIEFLY_MS;
}

/* A renamed file shows the version that was renamed; a renamed directory follows its origin. */
static bool node_is_followed(const struct node *node)
{
	if (!node_follows_host(node))
		return overlay_git.is_stand_in(node);
	if (!node->origin)
		return node->id == ROOT_NODE_ID;
	return entry_is_in_place(node->origin) || (node->directory && node->record->names > 0);
}

static bool node_is_current(const struct node *node)
{
	return !node_is_followed(node) ||
	       (node->verified && (node_is_watched(node) || seen_lately(node)));
}

bool entry_is_current(const struct node *dir, const struct entry *entry)
{
	if (!entry)
		return !node_follows_host(dir) ||
		       (dir->directory->listed && directory_is_watched(dir));
	if (!entry_is_in_place(entry))
		return true;
	if (!entry->child || entry_should_be_origin(entry))
		return false;
	return (!node_follows_host(entry->child) && !overlay_git.is_stand_in(entry->child)) ||
	       (node_is_current(entry->child) &&
		(directory_is_watched(dir) || seen_lately(entry->child)));
}

/*
 * Git compares times in whole seconds. It has its own defence against a file that is rewritten
 * within one, but an index that the host writes later vouches for the host's file alone.
 */
static bool passes_for_base(const struct node *node, const struct stat *st)
{
	const struct fingerprint *base = &node->record->base.version;

	return node_is_host(node) && S_ISREG(base->mode) && base->size == (uint64_t)st->st_size &&
	       base->mtime_ns / NS_PER_SECOND == st->st_mtim.tv_sec &&
	       base->ctime_ns / NS_PER_SECOND == st->st_ctim.tv_sec && !base_is_content(node);
}

void node_describe(struct overlay *overlay, const struct node *dir, struct node *node,
		   struct lookup_result *ret)
{
	*ret = (struct lookup_result){ .node = node, .outdated = node->outdated };
	if (overlay_caller() == CALLER_SESSION) {
		node->outdated = false;
		if (node->directory)
			caller_tids_add(node->directory);
	}
	node_stat(overlay, node, &ret->st);
	if (node_has(node, NODE_OWNS_CONTENT) && passes_for_base(node, &ret->st))
		ret->st.st_ctim.tv_sec++;

	if (node->names && sqlite_reads_cover(overlay, node->names->dir, node->names->name))
		ret->validity = VALID_NOW;
	if (node->names && builds_is_tool(node->names->name, ret->st.st_mode))
		ret->validity = VALID_NOW;
	if (ret->validity == VALID_NOW || !node_is_followed(node))
		return;
	if (!node->verified || overlay_git.is_never_cached(node)) {
		ret->validity = VALID_NOW;
	} else if (!node_is_watched(node) || (dir && !directory_is_watched(dir))) {
		ret->validity = VALID_BRIEFLY;
		overlay->unwatched_ms = tree_now_ms();
	}
}

struct look {
	struct probe probe;
	int result;
};

static void look_at_names(struct host *host, const char *dir_path, enum probe_effort effort,
			  const char *const *names, size_t count, struct look *looks)
{
	scoped_fd dir_fd = dir_path ? host_open_dir(dir_path) : -ENOENT;

	for (size_t i = 0; i < count; i++) {
		looks[i] = (struct look){ .probe.dir_fd = -1,
					  .result = dir_fd == -ENOENT ? 0 : dir_fd };
		if (dir_fd >= 0)
			looks[i].result =
				host_probe(host, dir_fd, names[i], effort, &looks[i].probe);
	}
}

/*
 * An event that came during the look may have been newer than it. If the watcher has dealt with
 * the name, that stands; if not, the look is used once and not trusted further.
 */
static int absorb_overtaken(struct overlay *overlay, struct node *dir, const char *name,
			    const struct probe *probe, enum absorb_need need)
{
	struct entry *entry = entry_find(overlay, dir, name);

	if (directory_is_watched(dir) && entry_is_current(dir, entry))
		return 0;

	int r = absorb_name(overlay, dir, name, probe, need);
	entry = entry_find(overlay, dir, name);
	if (entry && entry->child)
		entry->child->verified = false;
	return r;
}

/* A read of the host that may have to be made again. A zeroed struct is the first try. */
struct attempt {
	unsigned pauses_begun, host_changes;
	bool is_locked;
	struct yield yield;
};

static void attempt_begin(struct overlay *overlay, struct attempt *attempt)
{
	attempt->pauses_begun = overlay->pauses_begun;
	attempt->host_changes = overlay->host_changes;
	if (!attempt->is_locked)
		attempt->yield = tree_yield(overlay);
}

/*
 * False if the read may show a commit halfway, or be older than a change that the session made on
 * the host. After such a change the next try keeps the tree locked, so that it is the last.
 */
static bool attempt_end(struct overlay *overlay, const struct node *dir, struct attempt *attempt)
{
	if (!attempt->is_locked)
		tree_resume(attempt->yield);
	attempt->is_locked =
		dir->mount_kind == MOUNT_LOCAL && attempt->host_changes != overlay->host_changes;
	return !attempt->is_locked && attempt->pauses_begun == overlay->pauses_begun;
}

static bool look_in(struct overlay *overlay, const struct node *dir, const char *dir_path,
		    struct attempt *attempt, const char *const *names, size_t count,
		    struct look *looks)
{
	enum probe_effort effort = dir->mount_kind == MOUNT_LOCAL ? PROBE_CACHED : PROBE_FRESH;

	attempt_begin(overlay, attempt);
	look_at_names(overlay->host, dir_path, effort, names, count, looks);
	if (attempt_end(overlay, dir, attempt))
		return true;
	for (size_t i = 0; i < count; i++)
		probe_close(&looks[i].probe);
	return false;
}

int follow_names(struct overlay *overlay, struct node *dir, const char *const *names, size_t count,
		 enum absorb_need need)
{
	struct look looks[FOLLOW_BATCH_MAX];
	struct attempt attempt = { 0 };
	scoped_buffer path = { 0 };
	uint32_t events;
	int r;

	tree_widen(overlay);
	dir->directory->consulted = true;
	do {
		tree_await_host(overlay);
		buffer_free(&path);
		r = dir->mount_kind == MOUNT_PSEUDO ? -ESTALE : node_host_path(overlay, dir, &path);
		if (r < 0 && r != -ESTALE)
			return r;
		events = dir->directory->events;
	} while (!look_in(overlay, dir, path.data, &attempt, names, count, looks));

	r = 0;
	for (size_t i = 0; i < count; i++) {
		int result = looks[i].result
				     ?: overlay_git.adjust_probe(overlay, dir, path.data, names[i],
								 &looks[i].probe);

		if (result == 0 && events == dir->directory->events)
			result = absorb_name(overlay, dir, names[i], &looks[i].probe, need);
		else if (result == 0)
			result = absorb_overtaken(overlay, dir, names[i], &looks[i].probe, need);
		if (result < 0)
			r = result;
		probe_close(&looks[i].probe);
	}
	return r;
}

/* The root has no entry, and a remote mount point must be asked itself for fresh attributes. */
static int follow_mount_root(struct overlay *overlay, struct node *node)
{
	scoped_buffer path = { 0 };
	scoped_probe(probe);

	int r = node_host_path(overlay, node, &path);
	if (r < 0)
		return r == -ESTALE ? 0 : r;

	const struct yield yield = tree_yield(overlay);
	scoped_fd fd = host_open_dir(path.data);
	r = fd < 0 ? fd
		   : host_probe(overlay->host, fd, node == overlay->root ? "." : "", PROBE_FRESH,
				&probe);
	tree_resume(yield);
	if (r == 0 && S_ISDIR(probe.file.version.mode))
		absorb_node(overlay, node, &probe);
	return r;
}

int follow_node(struct overlay *overlay, struct node *node)
{
	char name[NAME_MAX + 1];
	const char *names[] = { name };

	if (node_is_current(node) || (tree_widen(overlay) && node_is_current(node)))
		return 0;
	if (node == overlay->root ||
	    (node->directory && node->is_mount_point && node->mount_kind == MOUNT_REMOTE))
		return follow_mount_root(overlay, node);

	scoped_hold(dir, overlay, node->origin->dir);
	strcpy(name, node->origin->name);

	int r = follow_names(overlay, dir.node, names, 1, ABSORB_NAME);
	follow_rescans(overlay);
	return r;
}

int follow_directory(struct overlay *overlay, struct node *dir)
{
	int r = load_entries(overlay, dir);

	return r < 0 ? r : follow_node(overlay, dir);
}

static int list_host(struct overlay *overlay, struct node *dir, struct buffer *names)
{
	for (struct attempt attempt = { 0 };;) {
		scoped_buffer path = { 0 };

		tree_await_host(overlay);
		int r = node_host_path(overlay, dir, &path);
		if (r < 0)
			return r == -ESTALE ? 0 : r;

		attempt_begin(overlay, &attempt);
		r = host_list(overlay->host, path.data, names);
		if (attempt_end(overlay, dir, &attempt))
			return r;
		buffer_free(names);
	}
}

enum new_names {
	NEW_NAMES_EXPECTED,
	NEW_NAMES_MISSED, /* the caller may have been told that they do not exist */
};

/* Tracking starts first, so that the watcher adds whatever appears while the list is read. */
static int add_host_names(struct overlay *overlay, struct node *dir, enum new_names new_names)
{
	scoped_buffer names = { 0 };

	const bool was_listed = dir->directory->listed;
	dir->directory->consulted = dir->directory->tracked = true;

	int r = list_host(overlay, dir, &names) ?: overlay_git.adjust_listing(overlay, dir, &names);
	if (r < 0 || !node_follows_host(dir))
		return r;
	for (size_t at = 0; at < names.size; at += strlen(names.data + at) + 1) {
		if (entry_find(overlay, dir, names.data + at))
			continue;
		if (!entry_new(overlay, dir, names.data + at))
			return -ENOMEM;
		if (new_names == NEW_NAMES_MISSED) {
			notice_name(overlay, dir, names.data + at);
			notice_content(overlay, dir);
		}
		if (new_names == NEW_NAMES_MISSED && was_listed)
			event_queue_add_difference(overlay, dir, names.data + at,
						   (struct name_state){ 0 });
	}
	dir->directory->listed = true;
	return 0;
}

int follow_listing(struct overlay *overlay, struct node *dir)
{
	return entry_is_current(dir, NULL) ? 0 : add_host_names(overlay, dir, NEW_NAMES_EXPECTED);
}

int follow_child(struct overlay *overlay, struct node *dir, const char *name, struct node **ret)
{
	if (strlen(name) > NAME_MAX)
		return -ENAMETOOLONG;

	int r = follow_directory(overlay, dir);
	for (bool looked = false; r == 0; looked = true) {
		struct entry *entry = entry_find(overlay, dir, name);

		r = entry ? load_child(overlay, entry) : 0;
		if (r < 0)
			break;

		/* After a look, only a child that was freed again calls for another. */
		*ret = entry ? entry->child : NULL;
		if (looked ? *ret || !entry_is_visible(entry) : entry_is_current(dir, entry))
			break;
		r = follow_names(overlay, dir, &name, 1, ABSORB_NODE);
		follow_rescans(overlay);
	}
	return r;
}

static void distrust_children(struct node *dir)
{
	struct directory *directory = dir->directory;

	directory->listed = false;
	for (size_t slot = 0; slot < directory->slot_count; slot++) {
		const struct entry *entry = entry_in_slot(directory, slot);

		if (entry && entry->child)
			entry->child->verified = false;
	}
}

static void follow_every_entry(struct overlay *overlay, struct node *dir)
{
	char copies[FOLLOW_BATCH_MAX][NAME_MAX + 1];
	const char *names[FOLLOW_BATCH_MAX];
	struct name_state states[FOLLOW_BATCH_MAX];

	for (size_t slot = 0; slot < dir->directory->slot_count;) {
		size_t count = 0;

		for (; slot < dir->directory->slot_count && count < FOLLOW_BATCH_MAX; slot++) {
			const struct entry *entry = entry_in_slot(dir->directory, slot);

			if (entry && (!entry->recorded || entry->covered_id != 0)) {
				names[count] = strcpy(copies[count], entry->name);
				states[count++] = name_state_of(entry);
			}
		}
		if (count > 0 && follow_names(overlay, dir, names, count, ABSORB_NAME) < 0)
			distrust_children(dir);
		for (size_t i = 0; i < count; i++)
			event_queue_add_difference(overlay, dir, names[i], states[i]);
	}
}

/* Nobody is made to wait for a remote directory: what is known of it is checked on its next use. */
static void rescan(struct overlay *overlay, struct node *dir)
{
	if (!node_follows_host(dir) || load_entries(overlay, dir) < 0)
		return;
	if (dir->mount_kind == MOUNT_REMOTE) {
		distrust_children(dir);
		notice_content(overlay, dir);
		return;
	}
	if (dir->directory->consulted && add_host_names(overlay, dir, NEW_NAMES_MISSED) < 0)
		dir->directory->listed = false;
	follow_every_entry(overlay, dir);
	event_queue_announce(overlay);
}

void follow_rescans(struct overlay *overlay)
{
	while (overlay->to_rescan) {
		struct node *dir = overlay->to_rescan;

		overlay->to_rescan = dir->directory->next_to_rescan;
		dir->directory->to_rescan = false;
		rescan(overlay, dir);
		node_release(overlay, dir);
	}
}

static void collect_if_believed(maybe_unused struct overlay *overlay, struct node *node,
				void *believed)
{
	if (!node->origin || !node_is_followed(node) ||
	    (node_is_watched(node) && directory_is_watched(node->origin->dir)))
		return;
	node->verified = false;
	if (node->lookups > 0 && tree_now_ms() - node->seen_ms < 3 * VALID_BRIEFLY_MS)
		(void)node_list_add(believed, node);
}

void follow_unwatched(struct overlay *overlay)
{
	scoped_node_list(believed, overlay);

	if (tree_now_ms() - overlay->unwatched_ms < 3 * VALID_BRIEFLY_MS)
		nodes_visit(overlay, collect_if_believed, &believed);
	for (size_t i = 0; i < believed.count; i++)
		(void)follow_node(overlay, believed.nodes[i]);
}
