/*
 * tree.h - the overlay's tree in memory. Private to overlay/.
 *
 * The tree holds what is in use: nodes and entries as in store/rows.h, and among them the host's
 * unchanged files, which have no rows. A node or entry that has a row is "recorded". Rows are
 * loaded when they are first needed, and a node that nobody holds is freed once its row is safe.
 *
 * No lock is held while waiting for a remote filesystem or copying a file, so a function that does
 * either "yields": it unlocks the tree for a while. Across a yield, only held nodes stay valid, and
 * entries must be found again. Operations therefore first do all that yields, and then change the
 * tree in one locked step that cannot fail halfway.
 *
 * An operation locks either the whole tree, which excludes all others, or one shard. Directories
 * are spread over the shards. A directory's shard also has its entries, and each file whose name
 * and origin are there alone. The common requests start with that shard, and so do not wait for
 * work in other directories. They widen to the whole tree when they come to something rarer.
 *
 * Locking
 *   L1  With a shard, an operation may read and change what the shard has, and add a name with a
 *       new node to a directory that is recorded. It loads, frees, moves and records nothing else.
 *   L2  So all else that gives the tree its shape is constant meanwhile, and may be read anywhere:
 *       each node's ids, names and origin, the entries that those are, and files in no shard.
 *   L3  Of struct overlay it changes only atomics, and what `common_lock` guards.
 *   L4  Widening is a yield. Every other yield widens too, unless tree_resume_shard() ends it.
 *   L5  The order of the locks is: the tree's, a shard's, `common_lock`.
 *
 * Invariants
 *   T1  Nodes are freed only by tree_leave(), so a pointer is good until the next yield.
 *   T2  A node holds the directories of its names and of its origin.
 *   T3  A changed node, and the directory of a changed entry, is held until it is checkpointed.
 *   T4  An entry that is not recorded is the host's, and its child, if loaded, has its origin in
 *       such an entry. No name of a recorded node is unrecorded.
 */
#pragma once

#include <assert.h>
#include <stdatomic.h>

#include "base/buffer.h"
#include "base/table.h"
#include "overlay/caching.h"
#include "overlay/hooks.h"
#include "overlay/probe/host.h"
#include "overlay/store/body.h"

#define NODE_OWNS_ANYTHING \
	(NODE_OWNS_CONTENT | NODE_OWNS_MODE | NODE_OWNS_OWNER | NODE_OWNS_TIMES | NODE_OWNS_XATTRS)

/* A chain of origins longer than this is a loop, which only damage makes. */
#define ORIGIN_DEPTH_MAX (1U << 20)

#define SHARD_COUNT 64 /* the bits of overlay.open_shards */

struct entry {
	struct table_link link; /* in directory.entries */
	struct node *dir;
	struct node *child;	 /* NULL while it is not loaded, and where the name was removed */
	struct entry *next_name; /* of the same child */
	struct entry *next_changed;
	uint64_t child_id, covered_id, revision; /* while recorded */
	uint32_t hash, slot;
	bool recorded : 1;
	bool stored : 1;  /* a checkpoint has taken its row */
	bool changed : 1; /* in overlay.changed_entries */
	bool removed : 1; /* out of the tree, and only waiting for its row to be dropped */
	bool presented : 1;
	bool screened : 1;  /* so the kernel must look it up again whenever its file changes */
	bool reverting : 1; /* only within drop_prepare() */
	bool pinned : 1;    /* a mount lies on or under it */
	char name[];
};

/* An entry keeps its slot, which is its place in a listing. A free slot has its low bit set. */
union slot {
	struct entry *entry;
	uintptr_t next_free;
};

struct directory {
	struct table_link by_watch;
	struct node *node;
	struct node *next_to_rescan;
	struct table entries; /* zeroed until it has one */
	union slot *slots;
	size_t slot_count, slot_capacity;
	uintptr_t first_free;	/* as slot.next_free; 0 if there is none */
	size_t recorded_count;	/* of its entries, once `loaded` */
	int watch;		/* inotify's descriptor, or 0 */
	uint32_t events;	/* counts them, to tell whether one came during a yield */
	atomic_uint caller_tid; /* see overlay_others_asked(); 0 if nobody has */
	bool loaded : 1;	/* its entry rows */
	bool consulted : 1;	/* the host has been asked what it holds */
	bool tracked : 1;	/* names that appear on the host get entries */
	bool listed : 1;	/* every host name has an entry */
	bool to_rescan : 1;
	bool has_suspects : 1; /* or may have; see silent_writes.c */
};

/* What a row holds beyond what every node has. The fields are those of struct node_row. */
struct record {
	uint64_t revision;
	uint32_t flags, names, covers, mode, uid, gid;
	int32_t link_delta;
	uint32_t layered_epoch; /* in no row; see paths_note_layered() */
	int64_t atime_ns, mtime_ns, ctime_ns;
	struct body *body, *xattrs;
	struct base {
		struct fingerprint version;
		struct body *body, *xattrs;
		int64_t moved_ns;
	} base;
};

/* One for each file that the kernel knows. Its 168 bytes exactly fill a block of malloc()'s. */
struct node {
	struct table_link by_id, by_ino;
	uint64_t id, ino;
	struct entry *names;   /* the loaded entries whose child it is */
	struct entry *origin;  /* NULL for the root, if it was made, or if the host removed it */
	struct record *record; /* NULL while it has no row */
	struct directory *directory; /* NULL unless it is one */
	struct host_file seen;	     /* the version that it shows, if it came from the host */
	struct node *next_changed;
	uint64_t lookups; /* the references that ops.h gives out */
	_Atomic uint32_t holds;
	uint32_t seen_ms;      /* see tree_now_ms() */
	uint16_t readers;      /* of its content; see content.c */
	uint16_t descriptor;   /* 1 + its place in overlay.descriptors, or 0 */
	_Atomic uint8_t shard; /* a file's is that of its first name's directory */
	enum mount_kind mount_kind : 2;
	bool is_mount_point : 1;
	bool writer : 1;
	bool verified : 1;   /* `seen` was current when it was taken, and no event has come since */
	bool missing : 1;    /* its origin is gone, but it must stay */
	bool outdated : 1;   /* for struct lookup_result */
	bool no_xattrs : 1;  /* `seen` has none */
	bool read_noted : 1; /* the store knows that the session read `seen` */
	bool kept_open : 1;  /* see overlay_keep_open() */
	bool may_be_mapped : 1;	      /* for writing, on the host; see silent_writes.c */
	bool written_silently : 1;    /* once, so it may be again */
	bool write_told : 1;	      /* the wrote() hook has been called */
	bool written_through : 1;     /* to the host, so that fsync must go there too */
	bool has_login : 1;	      /* a directory in which a login was changed */
	bool approved : 1;	      /* the user allowed a write, and the file is still open */
	bool stored : 1, changed : 1; /* as for an entry */
	bool idle : 1;		      /* in overlay.idle */
};

/* Holds each of its nodes. */
struct node_list {
	struct overlay *overlay;
	struct node **nodes;
	size_t count, capacity;
};

/* The state of the operation that holds a lock. It is all zero while nobody does. */
struct lock_holder {
	bool atomic;	       /* its yields keep the lock, and it ignores pauses */
	atomic_uint *routed;   /* where it has counted itself; see tree_note_routed() */
	struct buffer written; /* see tree_note_written() */
};

/* Whoever locks the whole tree closes each shard, and opening one takes the tree's lock. */
struct shard {
	pthread_mutex_t lock;
	struct lock_holder holder;
	uint8_t index;
	bool is_open;
};

struct overlay {
	struct overlay_config config;
	struct overlay_hooks hooks;
	struct host *host;
	uint64_t hash_seed, workspace_device;

	struct shard shards[SHARD_COUNT];

	/* Keeps the holders of shards apart: in these, the chores and the descriptors. */
	pthread_mutex_t common_lock;
	struct table nodes_by_id, nodes_by_ino;
	struct node **idle; /* may have no users left */
	size_t idle_count, idle_capacity;
	struct lock_waits lock_waits; /* needs it even with the whole tree locked */

	pthread_mutex_t lock; /* the whole tree's; guards all below */
	uint64_t open_shards;
	pthread_cond_t progress; /* at the end of a content lock, a freeze, a pause or a copy */
	struct lock_holder holder;
	struct overlay_observer observer;
	struct node *root;
	struct node *to_rescan;
	struct node *changed_nodes; /* both lists are pushed onto atomically */
	struct entry *changed_entries;
	atomic_size_t changed_count;
	atomic_uint body_writers;
	atomic_uint routed[2]; /* see tree_note_routed() */
	unsigned routing;
	uint64_t amendment_mark; /* for the next checkpoint; see amend.c */
	bool freezing;		 /* no write to a body may start */
	bool copying;		 /* in the background; see copyup.h */
	bool closing;
	_Atomic uint64_t touches; /* see overlay_is_touched() */
	unsigned pauses;	  /* in force */
	unsigned pauses_begun;
	unsigned host_changes; /* counts the names that the session has changed on the host */
	_Atomic uint32_t unwatched_ms; /* when an answer last came from an unwatched directory */

	struct git_state *git; /* see git_hooks.h */
	struct path_cache *path_cache;
	struct sqlite_read *sqlite_reads;
	struct chores *chores;
	struct descriptors *descriptors;
	struct watches *watches;
	struct watcher *watcher;
	struct event_queue *event_queue;
	struct silent_writes *silent_writes;
	struct checkpointer *checkpointer;
	struct node_list to_copy;
};

/* ---- tree.c: the locks ---- */

void tree_init_locks(struct overlay *overlay);

struct overlay *tree_enter(struct overlay *overlay);
void tree_leave(struct overlay *overlay);

static inline void tree_leave_at(struct overlay **overlay)
{
	tree_leave(*overlay);
}
#define scoped_tree(overlay) \
	scoped(tree_leave_at) maybe_unused struct overlay *entered_ = tree_enter(overlay)

/* Locks only the node's shard, if it is in one. The kernel must hold the node. */
struct overlay *tree_enter_shard(struct overlay *overlay, const struct node *node);
#define scoped_shard(overlay, node)                                   \
	scoped(tree_leave_at) maybe_unused struct overlay *entered_ = \
		tree_enter_shard(overlay, node)

/* Goes on with the whole tree locked. True if it was not, and so this has yielded. */
bool tree_widen(struct overlay *overlay);

/* Of the lock that this thread holds. */
bool tree_is_whole(void);
bool tree_covers(const struct node *node);

/* Keeps the tree locked even while reading the host, and ignores pauses. For rare, short work. */
struct overlay *tree_enter_atomic(struct overlay *overlay);
#define scoped_atomic_tree(overlay) \
	scoped(tree_leave_at) maybe_unused struct overlay *entered_ = tree_enter_atomic(overlay)

/* The same from within the tree, until the end of the scope. It yields first, for any pause. */
struct atomic_step {
	struct overlay *overlay;
	bool was_atomic;
};
struct atomic_step tree_begin_atomic(struct overlay *overlay);
void tree_end_atomic(const struct atomic_step *step);
#define scoped_atomic_step(overlay) \
	scoped(tree_end_atomic) maybe_unused struct atomic_step step_ = tree_begin_atomic(overlay)

/* An operation that has yielded. The tree is unlocked meanwhile, unless `holder` is atomic. */
struct yield {
	struct overlay *overlay;
	struct lock_holder holder;
	bool had_shard;
};

struct yield tree_yield(struct overlay *overlay);
void tree_resume(struct yield yield);

/* With the node's shard alone, if that is all that the operation had, and the node is in one. */
void tree_resume_shard(struct yield yield, const struct node *node);

/* Yields until `progress` is signalled, or less. */
void tree_wait(struct overlay *overlay);
void tree_signal(struct overlay *overlay);

/* The same for any condition, or until a time unless that is NULL. Needs the whole tree. */
void tree_wait_for(struct overlay *overlay, pthread_cond_t *condition,
		   const struct timespec *until);

/* Yields until the copies that copy_up_later() was asked for are made, or a pause begins. */
void tree_await_copies(struct overlay *overlay);

/* Yields until no pause is in force. Call it before working out a host path. */
void tree_await_host(struct overlay *overlay);

/*
 * The first notes that this operation has been let through to the host, until it leaves the tree,
 * and then widens. The second yields until all that were let through before it have left.
 */
void tree_note_routed(struct overlay *overlay);
void tree_await_routed(struct overlay *overlay);

/* Has the wrote() hook told of a path in the layer, once this operation has left the tree. */
void tree_note_written(struct overlay *overlay, const struct buffer *path);

/* A coarse clock that wraps: only differences mean anything. */
uint32_t tree_now_ms(void);

void notice_name(struct overlay *overlay, const struct node *dir, const char *name);
void notice_attributes(struct overlay *overlay, const struct node *node);
void notice_content(struct overlay *overlay, const struct node *node);

/* ---- callers.c ---- */

void caller_tids_add(struct directory *directory);

/* ---- node.c ---- */

int nodes_init(struct overlay *overlay);
void nodes_free(struct overlay *overlay);

/* A node with no names, origin or record. The next tree_leave() frees it unless it is held. */
struct node *node_new(struct overlay *overlay, uint64_t id, uint64_t ino, mode_t type);
struct node *node_find(const struct overlay *overlay, uint64_t id);

/* The first node that shows this number, or the next after `after`. */
struct node *node_find_by_ino(const struct overlay *overlay, uint64_t ino,
			      const struct node *after);
void node_set_ino(struct overlay *overlay, struct node *node, uint64_t ino);

/* `visit` must neither yield nor make nodes. */
typedef void node_visitor(struct overlay *overlay, struct node *node, void *context);
void nodes_visit(struct overlay *overlay, node_visitor *visit, void *context);

struct node *node_hold(struct node *node);
void node_release(struct overlay *overlay, struct node *node); /* accepts NULL */
void node_forget(struct overlay *overlay, struct node *node, uint64_t references);
void nodes_free_idle(struct overlay *overlay);

struct hold {
	struct overlay *overlay;
	struct node *node;
};

static inline void hold_release(struct hold *hold)
{
	node_release(hold->overlay, hold->node);
}

/* Declares `name`, which holds a node or NULL until the end of the scope. */
#define scoped_hold(name, overlay, node) \
	scoped(hold_release) maybe_unused struct hold name = { overlay, node_hold(node) }

int node_list_add(struct node_list *list, struct node *node);
void node_list_free(struct node_list *list);
#define scoped_node_list(name, overlay) scoped(node_list_free) struct node_list name = { overlay }

static inline mode_t node_type(const struct node *node)
{
	return (node->record ? node->record->mode : node->seen.version.mode) & S_IFMT;
}

static inline bool node_has(const struct node *node, uint32_t flags)
{
	return node->record && (node->record->flags & flags);
}

static inline bool node_is_host(const struct node *node)
{
	return !node->record || node_has(node, NODE_HOST);
}

/* Whether its content, or for a directory its other names, still comes from the host. */
static inline bool node_follows_host(const struct node *node)
{
	return !node_has(node, NODE_OWNS_CONTENT);
}

/* Whether its content, wherever that is kept, is still its base's. */
static inline bool base_is_content(const struct node *node)
{
	return node_follows_host(node) ||
	       (node_has(node, NODE_BASE_KEPT) && node->record->body == node->record->base.body);
}

/* ---- entry.c ---- */

uint32_t entry_hash(const struct overlay *overlay, const struct node *dir, const char *name);
struct entry *entry_find(const struct overlay *overlay, const struct node *dir, const char *name);

/* An unrecorded entry with no child, or NULL if memory ran out. */
struct entry *entry_new(struct overlay *overlay, struct node *dir, const char *name);

/* It must be no node's name or origin. */
void entry_remove(struct entry *entry);
void entries_free(struct directory *directory);

/* These two link and unlink in memory. They change no row, and take NULL. */
void entry_link(struct overlay *overlay, struct entry *entry, struct node *child);
void node_set_origin(struct overlay *overlay, struct node *node, struct entry *origin);

static inline struct entry *entry_in_slot(const struct directory *directory, size_t slot)
{
	return directory->slots[slot].next_free & 1 ? NULL : directory->slots[slot].entry;
}

static inline bool entry_is_visible(const struct entry *entry)
{
	return entry && (!entry->recorded || entry->child_id != 0);
}

/* Whether it holds what the host has under that name. */
static inline bool entry_is_in_place(const struct entry *entry)
{
	return !entry->recorded || entry->child_id == entry->covered_id;
}

/* ---- load.c: from rows to the tree. None of these yields. Damage is -EIO. ---- */

int load_root(struct overlay *overlay);
int load_node(struct overlay *overlay, uint64_t id, struct node **ret);
int load_entries(struct overlay *overlay, struct node *dir);

/* Both give NULL where there is none. load_child() leaves an unrecorded entry as it is. */
int load_child(struct overlay *overlay, struct entry *entry);
int load_covered(struct overlay *overlay, struct entry *entry, struct node **ret);

/* Loads every row, so that each node knows all of its names. */
int load_tree(struct overlay *overlay);

/* A record with open bodies, which the caller owns. */
int record_from_row(struct store *store, const struct node_row *row, struct record **ret);
void record_destroy(struct record *record);

/* ---- paths.c ---- */

int paths_open(struct overlay *overlay);
void paths_close(struct overlay *overlay);

/* Both fill an empty buffer; -ESTALE if the node is not connected. */
int node_host_path(const struct overlay *overlay, const struct node *node, struct buffer *path);
int node_session_path(const struct overlay *overlay, const struct node *node, struct buffer *path);

/* Some node's path, or what the policy says of paths, is no longer what it was. */
void paths_changed(struct overlay *overlay);

/* Remembers, until paths change, that writes to a node that the session made go to the layer. */
void paths_note_layered(struct overlay *overlay, const struct node *node);
bool paths_is_layered(const struct overlay *overlay, const struct node *node);
