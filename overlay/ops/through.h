/*
 * through.h - changes that the policy routes to the host. Private.
 *
 * Each makes the change on the host, following no symlink, and then has the tree take it in as it
 * would any other change there. Nodes keep their identity across a rename, also one into or out of
 * the layer, since the caller goes on using them. All yield, and the guard has had its say.
 */
#pragma once

#include "overlay/ops/names.h"
#include "overlay/tree/xattrs.h"

/* ---- through_names.c ---- */

int through_make(const struct site *site, mode_t mode, const char *target, uid_t uid, gid_t gid,
		 struct node **ret);
int through_link(const struct site *site, struct node *node);
int through_remove(const struct site *site);

/* At least one end is routed to the host. Only regular files cross; others get -EXDEV. */
int through_rename(const struct site *from, const struct site *to, unsigned flags);

/*
 * Call after a file has been written or renamed in the layer, holding no content lock. If it is a
 * renewed login, it goes to the host. Failing that, it stays a change like any other.
 */
void through_login(struct overlay *overlay, struct node *node);

/* ---- through_content.c ---- */

int through_write(struct overlay *overlay, struct node *node, const void *data, size_t size,
		  uint64_t offset, unsigned flags);
int through_allocate(struct overlay *overlay, struct node *node, int mode, uint64_t offset,
		     uint64_t length);
int through_setattr(struct overlay *overlay, struct node *node, unsigned which,
		    const struct stat *values);
int through_set_xattr(struct overlay *overlay, struct node *node, const struct xattr *edit,
		      int flags);

/* Syncs the node's host file, if the session has changed that. Takes the tree's lock itself. */
int through_sync(struct overlay *overlay, struct node *node);
