/*
 * record.h - where a session's work starts from, as its layer has it.
 *
 * The record and what goes with it are presented files, so they are no change, and yet go along
 * with every snapshot, fork and undo. They lie under /proc, which the sandbox mounts over, so the
 * session can neither see nor change them. Each working tree of the workspace has a directory:
 *
 *	record   a struct base_record, from the first write in that tree
 *	index    while the session holds: git's index of the files, with what each was on the host
 *	sparse   is there, and empty, if that is a sparse checkout's
 *	discards the paths of which a change has been discarded since, each ending in a NUL
 *	files/   and over that, a tree of those that git cannot give back; see git/base/files.c
 */
#pragma once

#include "base/string_list.h"
#include "git/format/oid.h"
#include "git/run/run.h"
#include "overlay/store/store.h"

#define BASE_PARENT "proc"
#define BASE_DIRECTORY "scratchfs-base"
#define BASE_SHOWN_DIGITS 12

/* Where a working tree's HEAD is. A zeroed struct has not been read. */
struct git_head {
	struct oid_text commit; /* "" on a branch with no commit yet */
	char branch[PATH_MAX];	/* a whole name, or "" if it is detached */
	uint64_t stamp;		/* see git_head_stamp() */
};

/* tests/unit/git/test_text.c has the stored form. */
struct base_record {
	struct git_head head;
	char tree[PATH_MAX];	   /* canonical */
	char repository[PATH_MAX]; /* while it holds: the host may remove the tree's .git */
	bool holds;
	bool keeps_pin; /* it holds for the files' sake, whether or not git changes anything */
	bool is_joined; /* it holds only because a tree around it, or within it, does */
	bool untracked_follow; /* the user's git does not list untracked files */
	int64_t captured_ns;   /* when the host's files were taken as they were; 0 for a commit's */
};

/* Of a tree's directory. */
struct base_name {
	char text[2 * sizeof(uint64_t) + 1];
};
struct base_name base_name_of(const char *tree);

/* Fills an empty buffer. 0 or -ENOMEM. */
int base_record_encode(const struct base_record *record, struct buffer *bytes);
int base_record_decode(const struct buffer *bytes, struct base_record *ret);

/* Adds the trees that have a record, each before those within it. */
int base_trees_read(struct store *store, uint64_t revision, struct string_list *trees);

/* Returns 1, or 0 if the tree has none. */
int base_record_read(struct store *store, uint64_t revision, const char *tree,
		     struct base_record *ret);

/* Adds the tree's file "discards", if there is one. */
int base_discards_read(struct store *store, uint64_t revision, const char *tree,
		       struct buffer *paths);

/* The id of the tree's directory in the layer. -ENOENT if there is none. */
int base_directory_find(struct store *store, uint64_t revision, const char *tree, uint64_t *ret);

/* Returns 1, or 0 if the directory is no working tree that the host's git will work in. */
int git_head_read(const char *tree, struct git_head *ret);

/* It changes whenever HEAD or that branch may have moved, and costs no git. */
uint64_t git_head_stamp(const char *tree, const char *branch);

/* -ECANCELED if the host has pruned the commit. It costs no git until the host's HEAD has moved. */
int base_record_check(const struct base_record *record, struct error *err);

/* 1 if `commit` is `ancestor` or descends from it, or else 0. "" is every commit's ancestor. */
int git_contains(const struct git *git, const char *commit, const char *ancestor,
		 struct error *err);
