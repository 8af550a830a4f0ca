/* git_hooks.h - all that the change list, a commit and an export ask of git/, which defines it. */
#pragma once

#include "base/buffer.h"
#include "journal/changes/changes.h"

/* Of a repository's file that is read whole. The index of a million files has about 100 MiB. */
#define GIT_FILE_BYTES_MAX ((size_t)512 << 20)

/* Tells whether a repository on the host has been worked in since some moment. May be stored. */
struct git_stamp {
	uint8_t digest[16];
};

typedef int git_stamp_taker(const char *repository, struct git_stamp *ret, struct error *err);

enum git_part {
	GIT_PART_STATE = 1 << 0,   /* says what is checked out, staged or referred to */
	GIT_PART_CONTEXT = 1 << 1, /* the chosen changes to the state mean nothing without it */
};

struct journal_git_hooks {
	/*
	 * Fills an empty buffer with the canonical path of the workspace's repository, if that lies
	 * outside the workspace. Returns 1 if it does, 0 if not, or -ENOMEM.
	 */
	int (*outside_repository)(const char *workspace, struct buffer *path);

	/* Adds the RISK_GIT_ flags to the records that have them. */
	int (*assess_risks)(struct change_list *list, struct error *err);

	/* Whether a commit makes this edit of a credential-free copy in the real file. */
	bool (*carries_settings)(const struct change_list *list, const struct change *change);

	/* For any path of the workspace, once the list has its ignore marks. True if in doubt. */
	bool (*is_ignored)(const struct change_list *list, const char *path, uint32_t mode);

	/* The same by the session's own rules, for a side that it has, or had, at `path`. */
	bool (*is_disowned)(const struct change_list *list, const char *path,
			    const struct change_side *side);
	void (*free_ignore_rules)(struct ignore_rules *rules);

	/* False if the host's .gitattributes mark the path `-merge` or `binary`. */
	bool (*is_mergeable)(const struct change_list *list, const char *path);

	/* Visits the contents of this size that the host's repository has had for a file. */
	int (*visit_versions)(const char *path, uint64_t size,
			      int (*visit)(const struct buffer *content, void *context),
			      void *context);

	/* Sets each record's enum git_part flags in a zeroed array, by the record's index. */
	int (*find_parts)(const struct change_list *list, uint8_t *parts, struct error *err);

	/* Locks, a refreshed index and a repository that stays absent leave the stamp the same. */
	git_stamp_taker *take_stamp;
	git_stamp_taker
		*take_first_format_stamp; /* as it was saved with a journal of that format */

	/*
	 * Whether a file is one that git names by its content, and never rewrites. Its times mean
	 * nothing: git renews them to say that it is still in use, even when it only reads.
	 */
	bool (*is_named_by_content)(const char *path);
};

extern const struct journal_git_hooks journal_git;
