/* names.h - the steps that making, removing and renaming share. Private. */
#pragma once

#include "overlay/ops/ops.h"
#include "overlay/tree/tree.h"

/* A name that an operation is about to change. */
struct site {
	struct overlay *overlay;
	struct node *dir;
	const char *name;
	struct node *child; /* held; NULL if the name is free */
	int route;	    /* ROUTE_LAYER or ROUTE_HOST */
	bool is_target;	    /* of a plain rename */
};

/* Yields. Finds what the name holds and where a change to it leads. */
int site_open(struct site *site);
int site_find_child(struct site *site); /* again */
void site_close(struct site *site);
#define scoped_site(variable, overlay, dir, name) \
	scoped(site_close) struct site variable = { overlay, dir, name }

/* Yields. 0 if the child is a directory with nothing in it that the session can see. */
int site_check_empty(const struct site *site);

/* Yields. Keeps, for merging, the host's content that a new file at this name would replace. */
void site_keep_base(const struct site *site);

/*
 * After the last yield: the name's recorded entry, or -ESTALE if the host has changed it since
 * site_open(). If the operation then fails, it must call record_tidy().
 */
int site_record(const struct site *site, struct entry **ret);

/* Gives a recorded entry a new child or none, and sets the times that this changes. */
void name_assign(struct overlay *overlay, struct entry *entry, struct node *child);
