/*
 * graft.h - changes that were made elsewhere, as the rows of a layer over this host. Private.
 *
 * Use: graft_new(), graft_add() for each path with a directory before what it holds,
 * graft_finish(), graft_free().
 *
 * A base becomes the host's version of its path only where the content agrees. Elsewhere it gets a
 * fingerprint with no inode, so that a commit finds the host changed, and merges or stops.
 */
#pragma once

#include "journal/archive/digest.h"
#include "journal/archive/parcel.h"
#include "overlay/store/body.h"

/* A zeroed struct is an absent side. */
struct graft_side {
	uint32_t mode;
	bool has_content;
	struct body *body;
	struct buffer xattrs;
};

struct graft_path {
	struct buffer path; /* absolute */
	struct graft_side before, after;

	uint64_t base_size;
	struct digest base_digest;
	bool base_unseen;

	size_t first_name; /* for hard links: which call added the first of them, from 1. Else 0 */
};

struct graft;

/* Borrows the target. */
int graft_new(const struct parcel_target *target, struct graft **ret, struct error *err);

/* -EINVAL if the path or its sides do not fit with those before. */
int graft_add(struct graft *graft, const struct graft_path *path, struct error *err);
int graft_finish(struct graft *graft, struct error *err);

/* Accepts NULL. */
void graft_free(struct graft *graft);

static inline void graft_free_at(struct graft **graft)
{
	graft_free(*graft);
}
#define scoped_graft scoped(graft_free_at) struct graft
