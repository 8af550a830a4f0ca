/*
 * world.h - a workspace, a session over it and a store, all in this process and with no mount.
 *
 * Paths are relative to the workspace. Whatever must not fail ends the process.
 */
#pragma once

#include "journal/history/undo.h"
#include "overlay/ops/ops.h"

#define must(condition) ((condition) ? (void)0 : world_fail(#condition, __FILE__, __LINE__))
_Noreturn void world_fail(const char *what, const char *file, int line);

struct world {
	char top[64], workspace[80];
	int workspace_fd, layer_fd;
	struct store *store;
	struct overlay *overlay;
	struct commit_session session;
	bool keeps_nodes; /* as a kernel does, which may also forget each at once */
};

/* Gives the process a /tmp of its own in memory, where the syncs of a commit cost nothing. */
void world_enter(void);

void world_open(struct world *world, bool keeps_nodes);
void world_close(struct world *world);

/* Checkpoints, closes and opens the layer again. With a revision, it goes back to that. */
void world_resume(struct world *world, uint64_t revision);

/* Freezes the layer for good. */
uint64_t world_hold(struct world *world);
void world_fsck(struct world *world);

enum side {
	HOST,
	SESSION,
};

/* Sets `tree` to a line for each path, in order, with its type, mode and content. */
void world_describe(struct world *world, enum side side, struct buffer *tree);

struct operation {
	enum {
		WRITE,
		EDIT,
		SAVE,
		MKDIR,
		REMOVE,
		RENAME,
		LINK,
		SYMLINK,
		CHMOD,
		TOUCH,
		OPERATIONS
	} kind;
	const char *path, *other;
	unsigned number; /* no two operations have the same. What they write says "<NUMBER>" */
	struct buffer *removed; /* NULL, or gets the text of what REMOVE takes from the session */
};

/* One that the kernel would refuse does nothing. */
void world_operate(struct world *world, enum side side, const struct operation *operation);

/* ---- verbs.c. `choice` picks one change; with ALL_CHANGES they take all. ---- */

#define ALL_CHANGES 0

struct commit_outcome {
	bool is_done;  /* it had no conflict, and something to commit */
	bool is_plain; /* the host got just what the session shows */
};
struct commit_outcome verb_commit(struct world *world, unsigned choice, int resolution);

/* Whether there was anything to discard. */
bool verb_discard(struct world *world, unsigned choice);

/* Sets `list` to a line for each change. */
void verb_status(struct world *world, struct buffer *list);
