/*
 * script.h - a commit as a list of reversible operations on the host, and what the layer is told.
 *
 * Nothing is ever overwritten or unlinked on the host. Files only trade places with numbered slots
 * of a stash (stash.h), so how far a script got can be read off the disk, and each operation has an
 * inverse: rolling back runs the inverses, and an undo is the inverse script.
 */
#pragma once

#include "journal/commit/host/attrs.h"
#include "overlay/amend/amend.h"

/* Both are stored in journals: never renumber. */
enum op_kind {
	OP_SWAP = 1,  /* `out` goes from the path to the slot, `in` the other way; or only one */
	OP_LINK = 2,  /* the slot becomes another name for `in`, which is at the path */
	OP_ATTRS = 3, /* `in`, which is at the path, goes from `before` to `after` */

	/*
	 * Stands between taking moved files out and putting them back. An empty slot means "not
	 * yet" before it and "done" after it, so the journal notes when it is passed. One at most.
	 */
	OP_BARRIER = 4,
};

enum op_flag {
	OP_CARRIED = 1 << 0,	/* `in` was staged inside its directory, and arrives with that */
	OP_MOVED = 1 << 1,	/* a host file on its way to another name, whatever it holds */
	OP_LOCK = 1 << 2,	/* another program's lock file */
	OP_BODY_KNOWN = 1 << 3, /* first format: `in` has the bytes of the body `place` */
	OP_UNLOCKS = 1 << 4,	/* it opens up a read-only directory for the operations after it */
	OP_SUMMED = 1 << 5,	/* `sum` is that of `in`; see undo_data.h */
	OP_TEXT_KEPT = 1 << 6,	/* and its bytes are at `place` in the texts */
	OP_OUT_IS_SOURCE = 1 << 7, /* `make` must notice if `out` comes back */
	OP_IN_IS_SOURCE = 1 << 8,  /* and if `in` goes, though no file takes its place */
};

struct op {
	enum op_kind kind : 8;
	bool borrows_path;
	unsigned flags;
	char *path; /* as it is when the operation's turn comes */
	uint32_t stash, slot;
	struct fingerprint in, out; /* mode 0 for none */
	uint64_t place, sum;
	struct attrs *before; /* NULL where it is not needed: only OP_ATTRS does */
	struct attrs after;   /* OP_SWAP has this too: what `in` was staged with */
};

/* What becomes of one entry of the layer. */
struct settlement {
	enum amend_action action;
	bool touch; /* this and `content` as in struct amend_item */
	bool borrows_strings;
	uint64_t dir;
	char *name; /* for AMEND_ONLY, a path */

	char *path; /* where the host has `version` afterwards; NULL if the action needs none */
	struct fingerprint version;

	/* Where it had the entry's base before; NULL if it had another version, or none. */
	struct former_file {
		struct fingerprint version;
		char path[];
	} * base;

	struct buffer *content;
};

/* Owns all that it points to, but for strings marked as borrowed. A zeroed struct is empty. */
struct script {
	uint64_t revision; /* of the layer */
	int64_t time_ns;   /* when it was planned, by CLOCK_REALTIME */
	uint64_t change_count;
	uint64_t sequence;    /* of its amendment */
	bool is_kept;	      /* an undo that becomes an entry of the history itself */
	bool is_first_format; /* of its journal */
	struct op *ops;
	size_t op_count, op_capacity;
	struct settlement *settlements;
	size_t settlement_count, settlement_capacity;
};

/*
 * Both give NULL if memory ran out, and the pointer lasts until the next call. The first copies
 * what it is given, but for the path if `op` says so. The settlement borrows its name and its
 * path.
 */
struct op *script_add_op(struct script *script, const struct op *op, const char *path);
struct settlement *script_add_settlement(struct script *script, enum amend_action action,
					 uint64_t dir, const char *name);

/* Both copy what they are given. 0 or -ENOMEM. */
int settlement_set_base(struct settlement *entry, const char *path,
			const struct fingerprint *version);
int settlement_set_content(struct settlement *entry, const struct buffer *content);
void settlement_drop_content(struct settlement *entry);

/* Whether it publishes what waits in its slot from the start, rather than a moved file. */
static inline bool op_brings_own_file(const struct op *op)
{
	return op->kind == OP_SWAP && op->in.mode != 0 && !(op->flags & OP_MOVED);
}

/* Turns an OP_SWAP or OP_ATTRS into its inverse. */
void op_invert(struct op *op);

/*
 * Turns a script that has been published into the one that takes it back. Clear an operation's `in`
 * first if the host no longer has that.
 */
void script_invert(struct script *script);

void script_reverse_settlements(struct script *script);

/* Frees the last settlement. The array's memory goes back as it empties. */
void script_pop_settlement(struct script *script);
void script_drop_settlements(struct script *script);
void script_free(struct script *script);
#define scoped_script scoped(script_free) struct script
