/* moves.h - where a published script took the host's own files and directories. Private. */
#pragma once

#include "journal/commit/host/path_map.h"
#include "journal/commit/publish/script.h"

/* Starts zeroed, and points into the script. */
struct host_moves {
	struct op **ops; /* with OP_MOVED, by slot */
	size_t count, capacity;
	struct path_map directories; /* the operations that took one away */
};

/* 0 or -ENOMEM. */
int host_moves_index(struct host_moves *moves, struct script *script);
void host_moves_free(struct host_moves *moves);

/* The operation at the other end of a move, or NULL if that is a link or a removal. */
struct op *host_moves_other_end(const struct host_moves *moves, const struct op *op);

/* Fills the empty `path` if a directory above the operation's was moved after it. 0 or -ENOMEM. */
int host_moves_follow(const struct host_moves *moves, const struct op *op, struct buffer *path);
