/*
 * rows.h - what a layer is made of: nodes and entries.
 *
 * A node is an inode. An entry is a name in a directory node. Only what the session has touched
 * has rows, together with the directories above it; the rest is read from the host.
 *
 * A node is either made by the session or stands for something on the host, its origin. Each entry
 * says what the name holds now (`child`) and what it held on the host (`covered`):
 *
 *	child  covered
 *	  N       N     in place; the node's flags say what, if anything, was changed
 *	  N       0     added; if N has an origin, it was renamed or linked to here
 *	  0       M     removed, or renamed away if another entry has M as its child
 *	  N       M     replaced
 *
 * Following `child` from the root gives the session's tree, and following `covered` the base tree.
 * A directory with an origin also holds all of its origin's names that it has no entry for, so
 * renaming it takes two entries however much it holds. A removed host directory keeps its node,
 * with a removed entry for each name that the session took out of it.
 *
 * Invariants, at every revision
 *   R1  An entry's directory, child and covered node have rows. So has the root, once any row
 *       exists; it is a NODE_HOST directory with origin_dir 0.
 *   R2  The entry (origin_dir, origin_name) covers its node. A host path is therefore the chain of
 *       origins, whatever the session has renamed.
 *   R3  Only a host directory has entries that cover something.
 *   R4  A directory is the child of one entry at most, and is covered by one at most.
 *   R5  `names` counts the entries whose child a node is, and `covers` those that cover it. A node
 *       other than the root with neither has no row. Host hard links are one node, covered once for
 *       each of its names that the session has seen.
 */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/codec.h"

#define ROOT_NODE_ID 1

/* A base larger than this is not kept when it is overwritten, and so is never merged. */
#define BASE_KEPT_BYTES_MAX ((uint64_t)8 << 20)

/* One version of a host file. Device numbers change between boots, so there is none. */
struct fingerprint {
	uint64_t ino, size;
	int64_t mtime_ns, ctime_ns;
	uint32_t mode; /* 0: nothing is there */
	uint32_t uid, gid, nlink;
};

static inline struct fingerprint fingerprint_of(const struct stat *st)
{
	return (struct fingerprint){
		.ino = st->st_ino,
		.size = (uint64_t)st->st_size,
		.mtime_ns = timespec_to_ns(st->st_mtim),
		.ctime_ns = timespec_to_ns(st->st_ctim),
		.mode = st->st_mode,
		.uid = st->st_uid,
		.gid = st->st_gid,
		.nlink = (uint32_t)st->st_nlink,
	};
}

/* The same file with the same content, as far as anything but ctime can tell. */
static inline bool fingerprint_same_content(const struct fingerprint *a,
					    const struct fingerprint *b)
{
	return a->ino == b->ino && a->size == b->size && a->mtime_ns == b->mtime_ns &&
	       (a->mode & S_IFMT) == (b->mode & S_IFMT);
}

static inline bool fingerprint_equal(const struct fingerprint *a, const struct fingerprint *b)
{
	return fingerprint_same_content(a, b) && a->ctime_ns == b->ctime_ns && a->mode == b->mode &&
	       a->uid == b->uid && a->gid == b->gid;
}

/* As journals store it. */
static inline void code_fingerprint(struct codec *codec, struct fingerprint *version)
{
	if (codec_field(codec, version->mode) == 0)
		return;
	codec_field(codec, version->ino);
	codec_field(codec, version->size);
	codec_field(codec, version->mtime_ns);
	codec_field(codec, version->ctime_ns);
	codec_field(codec, version->uid);
	codec_field(codec, version->gid);
	codec_field(codec, version->nlink);
}

/* Stored: never renumber. */
enum node_flag {
	NODE_HOST = 1 << 0, /* has an origin and a base */

	/*
	 * What the layer holds. The rest of a host node follows the host, and its fields in the row
	 * mean nothing. A node that the session made owns everything, except that in a rootless
	 * session no node owns its owner. A directory that owns its content shows no host names.
	 */
	NODE_OWNS_CONTENT = 1 << 1,
	NODE_OWNS_MODE = 1 << 2,
	NODE_OWNS_OWNER = 1 << 3,
	NODE_OWNS_TIMES = 1 << 4,
	NODE_OWNS_XATTRS = 1 << 5, /* and base_xattrs holds the base's */

	/* base_body holds the base's content. If `body` is the same, the copy is unchanged. */
	NODE_BASE_KEPT = 1 << 6,

	/* The session changed this without reading `base`, having read an older version. */
	NODE_BASE_UNSEEN = 1 << 7,

	/* The same, but it has only added to the end so far, which is no conflict. */
	NODE_BASE_UNREAD = 1 << 8,

	/* A build was the last to write it; see overlay/tree/builds.h. */
	NODE_BUILT = 1 << 9,
};

/* The time of a product that must be built again: 2 January 1980, which a zip file can hold. */
#define STALE_PRODUCT_NS (INT64_C(315619200) * NS_PER_SECOND)

/* A body id of 0 stands for no bytes. A symlink's body is its target; see xattrs.h for xattrs. */
struct node_row {
	uint64_t id;
	uint64_t revision; /* the one in which it last changed */
	uint32_t flags;
	uint32_t names, covers; /* R5 */
	uint32_t mode, uid, gid;
	int32_t link_delta; /* st_nlink less the host's; all of it for a node the session made */
	uint64_t ino;	    /* as the session sees it */
	int64_t atime_ns, mtime_ns, ctime_ns;
	uint64_t body, xattrs;

	/* NODE_HOST only */
	struct fingerprint base;
	uint64_t base_body, base_xattrs;
	int64_t moved_ns; /* when a directory first left its origin, by CLOCK_REALTIME, or 0 */
	uint64_t origin_dir;
	char origin_name[NAME_MAX + 1];
};

/* Stored: never renumber. */
enum entry_flag {
	ENTRY_PRESENTED = 1 << 0, /* put there by scratchfs: nothing at or under it is a change */
	ENTRY_SCREENED =
		1 << 1, /* with that: a copy in place of a file that the policy keeps out */
};

struct entry_row {
	uint64_t dir;
	uint64_t revision;	 /* the one in which it last changed */
	uint64_t child, covered; /* never both 0 */
	uint32_t flags;
	char name[NAME_MAX + 1];
};
