/* merge.h - what merge.c has decided for a name, and carrying that out. Private. */
#pragma once

#include "git/base/internal.h"

enum merge_action {
	MERGE_REBASE, /* what the host has becomes the base */
	MERGE_APART,  /* likewise, and is put beside the session's version, which stays as it is */
	MERGE_BESIDE, /* only that: the name is left alone */
	MERGE_REJOIN, /* a directory that was removed and made again becomes the host's */
	MERGE_FORGET, /* the name follows the host again */
};

struct base_merge {
	struct node *dir;
	char *name;
	char *beside; /* the free name that the host's version gets, or NULL */
	enum merge_action action;
	struct host_file host; /* with mode 0, none */
	struct body *base, *content;
	bool uncovers; /* first of all */
	bool has_content;
};

/* ---- merge_apply.c ---- */

/* A directory is rejoined before its names are merged. It may take the bodies. */
int merge_apply(struct overlay *overlay, struct base_merge *merge);

/* ---- uncover.c: the session adopts what it has of a file or tree that the host has lost ---- */

/*
 * Copies what is needed for that, which is no change. It gives -EMLINK for a file with several
 * names on the host, and -ESTALE or -EACCES for one that cannot be read.
 */
int uncover_prepare(struct overlay *overlay, struct node *base);

/* Afterwards the entry covers nothing. It is still to be tidied. */
int uncover(struct overlay *overlay, struct entry *entry);
