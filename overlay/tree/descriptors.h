/*
 * descriptors.h - open host files, in a bounded cache. Private.
 *
 * The kernel does not say when a file is opened or closed, so descriptors are cached for the files
 * that were used last, and kept for those that overlay_keep_open() names. While it has one, a node
 * that the host has replaced still reads as before. The cached ones are closed after a quiet spell,
 * so that the session does not keep a host mount busy.
 */
#pragma once

#include "overlay/tree/tree.h"

enum descriptor_use {
	DESCRIPTOR_READ,
	DESCRIPTOR_WRITE, /* for a file that the policy routes to the host */
};

/* A descriptor on loan. It stays open across yields, until loan_end(), which may yield too. */
struct loan {
	struct overlay *overlay;
	int fd;
	int slot;   /* or -1 if the loan is the descriptor's only owner */
	int syntax; /* for guard_screen(), which a reader must ask again afterwards */
};

int descriptors_open(struct overlay *overlay);
void descriptors_close(struct overlay *overlay);

/* Yields. -ESTALE if the node's file is no longer at its origin. Only regular files can be read. */
int descriptor_borrow(struct overlay *overlay, struct node *node, enum descriptor_use use,
		      struct loan *loan);
void loan_end(struct loan *loan);
#define scoped_loan(name, overlay) scoped(loan_end) struct loan name = { overlay, -1, -1 }

/* Yields. host_open_file() for the node's origin: a descriptor that is the caller's own. */
int descriptor_open(struct overlay *overlay, const struct node *node, enum host_opening opening,
		    struct probe *ret);

void descriptor_drop(struct overlay *overlay, struct node *node);

/* Closes those that were not used since the last call. */
void descriptors_age(struct overlay *overlay);

/* Yields. Closes the kept ones too. */
void descriptors_drop_all(struct overlay *overlay);
