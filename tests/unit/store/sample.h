/*
 * sample.h - a small layer with every kind of row. format-1/ holds it as release 0.1 wrote it.
 *
 *	/work/edited     a host file with new content, its base kept, and xattrs
 *	/work/gone       a host file, removed
 *	/work/moved      the host's /work/origin, renamed
 *	/work/new/large  a new sparse file, in a new directory
 *	/work/new/small  a new file with other content in the snapshot "before"
 */
#pragma once

#include "base/buffer.h"
#include "overlay/store/fsck/fsck.h"
#include "tests/unit/store/fixture.h"

enum {
	WORK = ROOT_NODE_ID + 1,
	EDITED,
	GONE,
	MOVED,
	NEW,
	LARGE,
	SMALL
};

#define LARGE_TEXT_OFFSET (40 * KIB)

/* Writes it into the fixture's empty store. */
void sample_write(struct fixture *fx);

/* Adds a line for each entry of the tree. Gives the first error that reading meets. */
int sample_describe(struct store *store, uint64_t revision, struct buffer *text);

extern const char sample_description[];

/* Makes the fixture's directory a copy of format-N/, and leaves the store closed. */
void sample_install(struct fixture *fx, const char *name);

/* Gives /work/new/large another body, in the batch. */
void sample_put_large(struct fixture *fx, const struct body *body);

/* Opens the store for reading. The count of problems, or -EBADMSG if it does not open. */
int sample_check(struct fixture *fx, struct fsck_report *report);
void assert_clean(struct fixture *fx);

void assert_tree(struct fixture *fx, const char *expected);

/* Clean, and with all that sample_write() wrote. */
void assert_whole_sample(struct fixture *fx);
