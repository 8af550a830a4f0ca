/*
 * pin.h - keeping a git repository's HEAD, index and refs together. Private.
 *
 * A repository half in the layer and half live is a trap: under a HEAD that the host has moved, the
 * session's older index makes its next commit revert the user's. So a repository of the host's is
 * in one of two states.
 *
 *	following  All of it follows the host, but for the lock on its index. The index may be a
 *		   refreshed one: an unchanged copy that has the same entries as the host's, and
 *		   gives way when that changes.
 *	pinned	   Its directory owns its content, as does each directory of its state, and each
 *		   file in those is a copy with its base. Other directories, such as objects/ and
 *		   hooks/, follow the host. The host's locks are left out.
 *
 * The first change to its state pins a repository. It follows again once none is left.
 */
#pragma once

#include "git/format/index.h"
#include "git/format/layout.h"
#include "overlay/ops/names.h"
#include "overlay/tree/git_hooks.h"

#define INDEX_LOCKS_MAX 8

/* Of the times that the host may replace its index while one is being locked or installed. */
#define INDEX_ATTEMPTS_MAX 16

struct git_state {
	/* The host's index as it was when the session's git locked its own. The oldest is
	 * forgotten. */
	struct index_lock {
		uint64_t node_id; /* of the lock; 0 in a free slot */
		int fd;		  /* or a negative errno */
	} slots[INDEX_LOCKS_MAX];
	size_t next;

	unsigned pin_changes;	 /* counts the times that a repository was pinned or released */
	struct buffer kept;	 /* the ids of those that stay pinned though they are unchanged */
	struct git_bases *bases; /* NULL until git_base_start() */
};

/* ---- pin.c. These take the repository's directory, which must be held, in an atomic step. ---- */

static inline bool pin_is_set(const struct node *dir)
{
	return dir->directory && node_is_host(dir) && !node_follows_host(dir);
}

/* Neither needs an atomic step. The second gives 0 or -ENOMEM. */
bool pin_is_kept(const struct overlay *overlay, const struct node *root);
int pin_keep(struct overlay *overlay, uint64_t root_id);

/* Also completes a repository that is pinned in part. After a failure it is as it was. */
int pin_repository(struct overlay *overlay, struct node *root);

/* For a repository whose state is about to be pinned as it once was. */
int pin_all_but_state(struct overlay *overlay, struct node *root);

/* What the session has done to a repository's state. */
struct pin_survey {
	bool changed;
	bool locked;	   /* a git in the session is at work on it, or died at it */
	uint64_t revision; /* of the last change */
};
struct pin_survey pin_survey(struct overlay *overlay, struct node *root);

/* Lets all that is unchanged follow the host again. */
void pin_release(struct overlay *overlay, struct node *root);

/* ---- triggers.c. For changes that go to the layer; all yield. ---- */

/* Where a name lies in a repository of the host's. */
struct pin_place {
	struct hold root; /* no node if the name is no part of a repository's state, nor its lock */
	enum git_role role; /* for a lock, that of what it locks */
	bool is_lock;
};

static inline void pin_place_free(struct pin_place *place)
{
	hold_release(&place->root);
}
#define scoped_pin_place(name, overlay) \
	scoped(pin_place_free) struct pin_place name = { { overlay } }

void pin_locate(struct node *dir, const char *name, struct pin_place *place);

/* Returns 1 if it has pinned, after which the site's child must be found again. */
int pin_before_naming(const struct site *site);
int pin_before_writing(struct overlay *overlay, struct node *node);

/* After the site's name was made, and after it was removed. */
void pin_after_making(const struct site *site, const struct node *made);
void pin_after_removing(const struct site *site);

/* In an atomic step. */
void pin_release_if_idle(struct overlay *overlay, struct node *root);

/* ---- index.c ---- */

/* Whether a name in a host directory is the host's lock on an index, which is not shown. */
bool pin_hides_lock(const struct overlay *overlay, const char *dir_path, const char *name);

void pin_note_index_lock(struct overlay *overlay, struct node *dir, const struct node *lock);
void pin_forget_index_lock(struct overlay *overlay, const struct node *lock);
int pin_open(struct overlay *overlay);
void pin_close(struct overlay *overlay);

/* The session's git has made `own` from `then`, in whose place the host has since put `host`. */
struct overtaken_index {
	struct index then, own, host;
};

/* Fills an empty buffer with an index that has what both did. -EAGAIN undoes the pin for now. */
typedef int pin_restager(struct overlay *overlay, const struct node *dir,
			 const struct overtaken_index *indexes, struct buffer *result);

/*
 * Runs `move`, which renames in the layer. If that installs an index, it is taken as a refreshed
 * one or pins its repository. One that the host has overtaken is restaged first.
 */
int pin_around_rename(struct site *from, struct site *to, unsigned flags, site_mover *move,
		      pin_restager *restage);

/*
 * Whether a host file is named as an index is. The kernel must ask for one at each use: were its
 * cache behind, git could build on an older index than the one that was noted with its lock.
 */
bool pin_is_index(const struct node *node);

bool pin_was_only_refreshed(struct overlay *overlay, struct node *node, uint64_t body);

/* Neither yields. The second says whether the entry is gone, and its name the host's again. */
bool pin_is_refreshed_index(const struct node *node);
bool pin_give_way(struct overlay *overlay, struct entry *entry, const struct probe *probe);

/* ---- amend.c: see git_hooks.h ---- */

struct node *pin_root_of(const struct entry *entry);
bool pin_has_moved_on(struct overlay *overlay, struct node *root, uint64_t revision);
int pin_before_restoring(struct overlay *overlay, struct node *dir);
int pin_after_amending(struct overlay *overlay, struct node *root);
