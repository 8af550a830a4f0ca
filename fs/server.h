/* server.h - what the parts of fs/ share. Private. */
#pragma once

#define FUSE_USE_VERSION 314
#include <fuse_lowlevel.h>
#include <stdatomic.h>

#include "fs/fs.h"
#include "fs/witness.h"
#include "overlay/ops/ops.h"

/* The most that the kernel reads or writes in one request. */
#define TRANSFER_BYTES_MAX ((size_t)1 << 20)

struct fs {
	struct overlay *overlay;
	enum fs_opens opens;
	struct fuse_session *session;
	struct notifier *notifier;
	struct workers *workers;
	struct keeper *keeper;
	struct replayer *replayer;
	struct vacancy *vacancy;	 /* see vacate.h; or NULL */
	struct sandbox *_Atomic sandbox; /* see fs_set_sandbox() */
	atomic_int proc_fd;		 /* its /proc; -1 until then */
	atomic_int replaying_pid;	 /* of the replayer's helper, or 0 */
	struct request_tally *tallies;
	atomic_bool answering_init;		  /* the next answer is that to INIT */
	const struct fs_witness *_Atomic witness; /* or NULL */
	atomic_bool has_built;			  /* a build tool has been looked up */
	_Atomic int64_t host_write_ns;		  /* the latest that builds.c has answered */
	_Atomic int64_t walk_holds_until_ns;	  /* and when it looks for a later one */
};

/* The request that a thread is serving. Neither libfuse nor the overlay's hooks can pass it on. */
struct serving {
	const struct fs *fs; /* NULL in other threads */
	uint32_t caller_tid;
	char *reply_buffer; /* of TRANSFER_BYTES_MAX */
	int64_t began_ns;
	struct request_tally *tally; /* NULL once the request is counted */
	uint64_t own_notices; /* the count just after this thread's last, until it has waited */
	struct witnessed_write {
		fuse_ino_t id;
		uint32_t caller_tid;
		int64_t at_ns;
	} last_write;
	struct known_writer {
		uint32_t caller_tid;
		bool is_in_build;
		int64_t at_ns;
	} last_writer;
};
extern _Thread_local struct serving serving;

/* A node's id is its address, which stays good until the kernel forgets it. */
static inline fuse_ino_t id_of_node(const struct fs *fs, const struct node *node)
{
	return node == overlay_root(fs->overlay) ? FUSE_ROOT_ID : (uintptr_t)node;
}

static inline struct node *node_of_id(const struct fs *fs, fuse_ino_t id)
{
	/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
	return id == FUSE_ROOT_ID ? overlay_root(fs->overlay) : (struct node *)(uintptr_t)id;
}

/* Makes a call that takes space. The space of removed files comes back with a checkpoint. */
#define with_room(fs, call)                                                    \
	({                                                                     \
		int result_ = call;                                            \
		if (result_ == -ENOSPC && overlay_reclaim((fs)->overlay) == 0) \
			result_ = call;                                        \
		result_;                                                       \
	})

/* ---- reply.c: answers from the overlay's results ---- */

void reply_status(fuse_req_t request, int result);
void reply_attributes(fuse_req_t request, int result, const struct lookup_result *found);

/* With `file`, as the answer to a request that also opens. */
void reply_entry(fuse_req_t request, int result, const struct lookup_result *found,
		 const struct fuse_file_info *file);
struct fuse_entry_param entry_of_lookup(const struct fs *fs, const struct lookup_result *found);

enum cached {
	CACHED_ATTRIBUTES,
	CACHED_ALL, /* with the pages or the listing */
};

/* Tells the kernel at once, which can wait: see notifier.c. -ENOENT if it does not know `id`. */
int drop_cached(const struct fs *fs, fuse_ino_t id, enum cached what);

/*
 * After most changes the kernel drops the attributes that it has, but not an answer that another
 * thread has yet to take in, which would then stay for good. These void such answers too. Call them
 * between the change and its reply, for a node that the request holds.
 */
void void_answers(const struct fs *fs, fuse_ino_t id);
void void_answers_about_dir(const struct fs *fs, fuse_ino_t dir); /* only if there can be any */

/* ---- Each of these files adds its handlers. ---- */

void add_name_requests(struct fuse_lowlevel_ops *ops);	    /* names.c */
void add_attribute_requests(struct fuse_lowlevel_ops *ops); /* attributes.c */
void add_content_requests(struct fuse_lowlevel_ops *ops);   /* content.c */

/* ---- callers.c: the threads that send requests ---- */

/* The number that follows `spaces` spaces after the file's last ')', or its start; else -1. */
long proc_read_field(int dir_fd, const char *path, int spaces);

/* The core that it last ran on, or -1. */
long caller_core(const struct fs *fs, uint32_t caller);

/* ---- builds.c. Both read /proc, so nothing may be locked. ---- */

/* Before the answer to a lookup, and before a change. */
void builds_prepare(struct fs *fs, const char *name, const struct lookup_result *found);
void builds_note_caller(const struct fs *fs);

/* ---- witness.c: telling of the changes that processes ask for ---- */

/* What a request acts on: a node, or a name in one. With an id of 0 there is nothing to tell. */
struct change_site {
	enum fs_act act;
	fuse_ino_t id;
	const char *name;
	fuse_ino_t to_dir;
	const char *to_name;
	bool is_of_mapping; /* whoever flushes one may be in exec(), so its /proc is left unread */
};

struct change_report {
	const struct fs_witness *witness;
	struct fs_change change;
	struct buffer path, to;
	uint64_t ticket;
};

struct change_report witness_begin(fuse_req_t request, struct change_site site);
int witness_end(struct change_report *change_report, int result);

/* Makes a call that changes `site`, and gives its result. */
#define witnessed(request, site, call)                                              \
	({                                                                          \
		struct change_report change_report_ = witness_begin(request, site); \
		witness_end(&change_report_, call);                                 \
	})

/* ---- usage.c: what the session's processes use ---- */

enum usage {
	USAGE_OPEN, /* or mapped */
	USAGE_WATCHED,
};

/* Fills an empty set. Returns how many processes there are, besides init. */
size_t usage_find(const struct fs *fs, enum usage usage, struct ino_set *found);
bool usage_is_locked(const struct fs *fs, uint64_t ino);

/* ---- keeper.c: keeping the host's files open while they are in use ---- */

int keeper_start(struct fs *fs);
void keeper_wake(struct keeper *keeper); /* a command is about to start */
void keeper_rest(struct keeper *keeper);
void keeper_stop(struct keeper *keeper); /* accepts NULL, and frees it */

/* ---- replayer.c: raising the host's changes as inotify events inside ---- */

int replayer_start(struct fs *fs);
void replayer_wake(struct replayer *replayer);

/* So that a watcher that is about to start hears nothing of what came before it. */
void replayer_drop_unwatched(const struct fs *fs);

/* Both accept NULL. The second follows once the notifier and the workers have stopped too. */
void replayer_stop(struct replayer *replayer);
void replayer_free(struct replayer *replayer);

/* Such a request must change nothing. One about names is answered by the functions below. */
static inline bool is_replayed(fuse_req_t request)
{
	const struct fs *fs = fuse_req_userdata(request);
	const pid_t pid = fs->replaying_pid;

	return pid != 0 && fuse_req_ctx(request)->pid == pid;
}

bool replayer_answer_lookup(fuse_req_t request, fuse_ino_t dir,
			    const char *name); /* or leaves it */
void replayer_answer_make(fuse_req_t request, mode_t mode);
void replayer_answer_remove(fuse_req_t request);
void replayer_answer_rename(fuse_req_t request);

/* ---- notifier.c: telling the kernel what to drop from its caches ---- */

int notifier_start(struct fs *fs);
void notifier_flush(struct notifier *notifier);

/* Waits a little for the kernel to drop the sizes that this thread has found to be outdated. */
void notifier_await_own(struct notifier *notifier);
void notifier_stop(struct fs *fs);
void notifier_free(struct notifier *notifier); /* once the workers have stopped too */

/* ---- tally.c: counting and timing requests ---- */

int tally_open(struct fs *fs);

/* A thread's request ends with its answer, or else when its handler returns. */
void tally_begin(struct fs *fs, uint32_t opcode);
void tally_end(void);

/* ---- workers.c: the threads that serve requests ---- */

int workers_start(struct fs *fs);
void workers_stop(struct fs *fs);
