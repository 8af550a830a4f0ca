/*
 * patch.h - selected changes as a patch in git's format.
 *
 * Use: patch_plan() for the files; patch_format() or patch_measure() for each; patch_free().
 *
 * A patch knows only files and symlinks, and of a mode only whether the owner may execute. A
 * renamed directory becomes a rename of each file that the session could see in it.
 */
#pragma once

#include "base/buffer.h"
#include "journal/changes/selection.h"

/* Both versions of a file are held in memory. A larger one is only said to differ. */
#define PATCH_FILE_BYTES_MAX ((size_t)256 << 20)

/* A side that is absent has no mode and no path. */
struct patch_file {
	const char *old_path, *new_path; /* canonical */
	struct change_side old, new;
	bool same_content;
};

/* Counts of the selected changes that a patch does not show. */
struct patch_omissions {
	size_t git, ignored;
	size_t risky;	      /* among those two */
	size_t inexpressible; /* empty directories, FIFOs, sockets, mode bits, xattrs, owners */
};

struct patch {
	const struct change_list *list;
	const char *root; /* of its paths: the workspace, or "/" if any lies outside that */
	struct patch_entry *entries; /* in an order in which they apply */
	size_t count, capacity;
	struct patch_omissions omitted;
	struct moved_blob *moved; /* a list of the files that have no record */
};

enum patch_flag {
	PATCH_IGNORED = 1 << 0, /* files that git ignores; those that are named always count */
	PATCH_BINARY = 1 << 1,	/* binary files in a form that applies */
};

/* Fills a zeroed patch. `selection` must have been applied to the list, which is borrowed. */
int patch_plan(const struct change_list *list, const struct selection *selection, unsigned flags,
	       struct patch *patch, struct error *err);
void patch_free(struct patch *patch);
#define scoped_patch scoped(patch_free) struct patch

struct patch_file patch_file_at(const struct patch *patch, size_t index);

/* The file of one change. A side that is neither a file nor a symlink is absent. */
struct patch_file patch_file_of(const struct change *change);

struct patch_stat {
	size_t additions, deletions, kept; /* lines */
	unsigned similarity;		   /* percent */
	bool binary;			   /* or too large, or not readable: it has no lines */
	bool stale; /* the host no longer has a version, and what it has now stood in for that */
};

/* Adds the file's part of the patch, as raw bytes. With no `out`, it only counts. */
int patch_format(const struct patch *patch, const struct patch_file *file, unsigned flags,
		 struct buffer *out, struct patch_stat *ret, struct error *err);

/* Only counts. A version of more than `limit` bytes is taken for binary. */
int patch_measure(const struct change_list *list, const struct patch_file *file, size_t limit,
		  struct patch_stat *ret, struct error *err);

/* Whether a file became a symlink, or the reverse. */
static inline bool patch_changes_type(const struct patch_file *file)
{
	return file->old.mode && file->new.mode && ((file->old.mode ^ file->new.mode) & S_IFMT);
}

/* Whether it has two paths. */
bool patch_renames(const struct patch_file *file);
