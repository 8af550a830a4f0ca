/*
 * flat.h - selected changes as a list of paths, each with what it held and what it holds.
 *
 * An archive has no inodes of the host's to rename, so here a rename is a deletion and an addition,
 * of every file that it moved.
 */
#pragma once

#include "base/buffer.h"
#include "base/string_list.h"
#include "journal/changes/selection.h"

/* A side that is absent has no mode. */
struct flat_path {
	char *path; /* canonical */
	struct change_side before, after;
	char *origin;	    /* what `after.origin` points at, if no record has that path */
	size_t first_name;  /* for hard links: 1 + the index of the first of them. Otherwise 0 */
	bool keeps_content; /* both sides have the same bytes */
	bool is_git_state;
};

struct flat_list {
	const struct change_list *changes;
	struct flat_path *paths; /* in tree order, each once */
	size_t count, capacity;
	size_t sockets; /* left out: an archive cannot hold one */
};

struct flat_options {
	const struct selection *selection; /* applied to the list, with its prerequisites */
	bool with_pins; /* adds the unchanged HEAD and refs of a repository that has changes */

	/* Files that are no changes, or NULL: their paths, and the files that hold the content. */
	const struct string_list *added, *sources;
};

/* Fills a zeroed list. Borrows the changes. */
int flat_load(const struct change_list *changes, const struct flat_options *options,
	      struct flat_list *flat, struct error *err);
void flat_free(struct flat_list *flat);
#define scoped_flat_list scoped(flat_free) struct flat_list

/*
 * content_read_xattrs(). A file that has its own content but the host's attributes has none once
 * the host's file has changed.
 */
int flat_read_xattrs(const struct flat_list *flat, const struct change_side *side,
		     struct buffer *set);

/* Words a failure of content.h to read a path's side. */
int flat_read_failed(const struct flat_path *path, int code, struct error *err);
