/*
 * inspect.h - asking about the objects that a session has made. They are parsed by libgit2, in a
 * confined child that answers only with numbers.
 *
 * An object that the host has is taken to come with all that it refers to, so the cost follows what
 * the session added.
 */
#pragma once

#include "base/buffer.h"
#include "git/format/oid.h"

enum tip_kind {
	TIP_BRANCH, /* must be a commit */
	TIP_REF,
	TIP_STAGED,
	TIP_LOGGED, /* may be incomplete, which clears `logs_complete` */
};

/* An object that is going to be referred to. */
struct tip {
	enum tip_kind kind;
	struct oid oid;
	struct oid ancestor; /* to be looked for; may have size 0 */
};

struct inquiry {
	int objects_fd;		      /* a directory laid out as objects/ is, with the session's */
	const char *host_objects;     /* the path of the host's */
	const struct buffer *shallow; /* the commits whose parents may be missing, a line each */
	bool partial; /* a partial clone: any object but a branch's tip may be missing */
	bool verify;  /* read every object; otherwise only `tips` is answered */
	const struct tip *tips;
	size_t tip_count;
};

enum verdict {
	VERDICT_SOUND,
	VERDICT_MISSING,
	VERDICT_DAMAGED,
	VERDICT_NO_COMMIT,
	VERDICT_FAILED, /* the objects could not be opened, or memory ran out */
};

struct findings {
	uint32_t verdict;
	uint8_t culprit[OID_SHA1_BYTES];
	uint8_t logs_complete, has_new_objects;

	struct tip_findings {
		uint32_t commits;  /* that the host lacks, for a branch or a tip with an ancestor */
		uint32_t descends; /* from its `ancestor`, through those commits */
		uint32_t rewinds;  /* it certainly does not descend from it */
	} tips[];
};

/* The caller frees the findings. libgit2 reads only SHA-1 repositories. */
int inspect_objects(const struct inquiry *inquiry, struct findings **ret);
