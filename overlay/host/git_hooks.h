/*
 * git_hooks.h - all that the overlay asks of git/, which defines the table. Private.
 *
 * The overlay knows nothing of repositories. It announces each change that goes to the layer, and
 * git/ may first copy more into the layer, so that a repository is never half the session's and
 * half the host's. Every hook is called with the tree locked.
 */
#pragma once

#include "overlay/tree/tree.h"

struct site;

/* Renames in the layer. */
typedef int site_mover(const struct site *from, const struct site *to, unsigned flags);

struct overlay_git_hooks {
	/* They make and free overlay.git. The second also follows an open that failed. */
	int (*open)(struct overlay *overlay);
	void (*close)(struct overlay *overlay);

	/* ---- Around a change that goes to the layer. All may yield. ---- */

	/* Returns 1 if the site's child must be found again. */
	int (*before_naming)(const struct site *site);
	int (*before_writing)(struct overlay *overlay, struct node *node);
	void (*after_making)(const struct site *site, const struct node *made);
	void (*after_removing)(const struct site *site);

	/* Runs `move`, or refuses with -EBUSY. */
	int (*around_rename)(struct site *from, struct site *to, unsigned flags, site_mover *move);

	/* ---- Following the host. None yields. ---- */

	/* Whether the kernel must ask about a host file at each use. */
	bool (*is_never_cached)(const struct node *node);

	/* Whether a copy in the layer stands for the host's file only until that changes. */
	bool (*is_stand_in)(const struct node *node);

	/* Compares a stand-in with the host's file. True if its entry is gone as a result. */
	bool (*give_way)(struct overlay *overlay, struct entry *entry, const struct probe *probe);

	/* ---- Amending, in an atomic step. A repository's state changes only as a whole. ---- */

	/* The directory of the repository whose copied state has the entry, or NULL. */
	struct node *(*repository_of)(const struct entry *entry);

	/* Whether the session has changed that state since a revision, or is changing it now. */
	bool (*has_moved_on)(struct overlay *overlay, struct node *repository, uint64_t revision);

	/* Before a host directory owns its content again. Returns 1 if it is a repository. */
	int (*before_restoring)(struct overlay *overlay, struct node *dir);

	/* Once the tree is whole again, for each repository that the two above have named. */
	int (*after_amending)(struct overlay *overlay, struct node *repository);
};

extern const struct overlay_git_hooks overlay_git;
