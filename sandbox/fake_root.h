/* fake_root.h - the files that package managers need to see under IDENTITY_FAKE_ROOT. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct fake_root_file {
	const char *path;
	mode_t mode;	     /* with the type */
	const char *content; /* "" for a directory */
};

/* Ends with an empty entry. */
extern const struct fake_root_file fake_root_files[];

/* Whether to present the file on this host: its directory is there, and the user cannot read it. */
bool fake_root_needs(const struct fake_root_file *file);
