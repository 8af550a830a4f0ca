/*
 * builds.h - what an overlay does for builds that go by modification times.
 *
 * A file that a build tool, or a process beneath one, was the last to write is NODE_BUILT. Such a
 * product is made to look stale by dating it back, and a source new by giving it the present time.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct node;

/* Whether a program of this name is a build tool. */
bool builds_name_tool(const char *name);

/* Whether a file is the executable of one, which is never cached. */
bool builds_is_tool(const char *name, mode_t mode);

enum writer_kind {
	WRITER_UNKNOWN, /* as for the pages of a shared mapping */
	WRITER_BUILD,
	WRITER_OTHER,
};

/* Says for what kind of process this thread writes from now on. It starts as WRITER_UNKNOWN. */
void builds_set_writer(enum writer_kind kind);

/* With the tree locked: this thread has changed the content or the time of a recorded node. */
void builds_note_write(struct node *node);
