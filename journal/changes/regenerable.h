/*
 * regenerable.h - which ignored files an install or a build would make again.
 *
 * It looks for evidence that a file is safe to lose: without any, it may be the user's only copy.
 * Marks and build files are the host's, so a session cannot declare the user's data a cache.
 */
#pragma once

#include "journal/changes/sources.h"

/* Of a directory, and so of all beneath it. Each lets more count as evidence than the last. */
enum provenance {
	PROVENANCE_UNKNOWN,
	PROVENANCE_MIXED,      /* named like "bin" or "vendor", where people put things too */
	PROVENANCE_OUTPUT,     /* named like "build" or "dist" */
	PROVENANCE_CONFIGURED, /* a build system has left its own files in it */
	PROVENANCE_TOOL,       /* a tool fills all of it */
};

/*
 * For a directory all of whose files are ignored, within one of provenance `above`. Among ignored
 * files, such as uploads, an everyday word like "vendor" or "out" says nothing.
 */
enum provenance provenance_of(const char *host_path, enum provenance above, bool among_ignored);

/* For the change's `before`, which the host has at `path`, in a directory of this provenance. */
bool is_regenerable(struct sources *sources, const struct change *change, const char *path,
		    enum provenance directory);
