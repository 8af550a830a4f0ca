/*
 * git_hooks.h - all that the overlay asks of git/, which defines the table. Private.
 *
 * The overlay knows nothing of repositories. It announces each change that goes to the layer, and
 * git/ may first copy more into the layer, so that a repository is never half the session's and
 * half the host's. Every hook is called with the tree locked. before_naming(), before_writing(),
 * after_making(), locate() and the two questions may have only a shard: see L1 in tree.h.
 */
#pragma once

#include "overlay/tree/tree.h"

struct amend_head;
struct amend_item;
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
	void (*before_touching)(struct overlay *overlay,
				struct node *node); /* a host file's times */
	void (*after_making)(const struct site *site, const struct node *made);
	void (*after_removing)(const struct site *site);

	/* Runs `move`, or refuses with -EBUSY. */
	int (*around_rename)(struct site *from, struct site *to, unsigned flags, site_mover *move);

	/* ---- Following the host. None yields, but that locate() may widen. ---- */

	/* Whether the kernel must ask about a host file at each use. */
	bool (*is_never_cached)(const struct node *node);

	/* Whether a copy in the layer stands for the host's file only until that changes. */
	bool (*is_stand_in)(const struct node *node);

	/* Compares a stand-in with the host's file. True if its entry is gone as a result. */
	bool (*give_way)(struct overlay *overlay, struct entry *entry, const struct probe *probe);

	/*
	 * A session that holds its base is shown that in place of the host's files. These change
	 * what was found of a name, the names of a directory, and the host path from which a file
	 * is read.
	 */
	int (*adjust_probe)(struct overlay *overlay, const struct node *dir, const char *dir_path,
			    const char *name, struct probe *probe);
	int (*adjust_listing)(struct overlay *overlay, const struct node *dir,
			      struct buffer *names);
	int (*locate)(struct overlay *overlay, const struct node *node, struct buffer *path);

	/* Needs no lock. Whether a repository that the policy shows has this file's content. */
	bool (*stores_file)(const struct policy *policy, const char *path, const struct stat *st);

	/* This one may yield. */
	void (*after_host_events)(struct overlay *overlay);

	/* ---- Amending, in an atomic step. A repository's state changes only as a whole. ---- */

	/* The directory of the repository whose copied state has the entry, or NULL. */
	struct node *(*repository_of)(const struct entry *entry);

	/* Whether the session has changed that state since a revision, or is changing it now. */
	bool (*has_moved_on)(struct overlay *overlay, struct node *repository, uint64_t revision);

	/* Whether a file is an index that git has only refreshed since it was this body. */
	bool (*was_only_refreshed)(struct overlay *overlay, struct node *node, uint64_t body);

	/* Before a host directory owns its content again. Returns 1 if it is a repository. */
	int (*before_restoring)(struct overlay *overlay, struct node *dir);

	/* Once the tree is whole again, for each repository that the two above have named. */
	int (*after_amending)(struct overlay *overlay, struct node *repository);

	/* For each name that was settled, dropped or rewritten, while it still has its copy. */
	int (*after_item)(struct overlay *overlay, const struct amend_item *item, struct node *dir);

	/* Last of all, if anything was applied. */
	void (*after_amendment)(struct overlay *overlay, const struct amend_head *head);
};

extern const struct overlay_git_hooks overlay_git;
