/* real.h - the host's own files at the paths that a policy withholds or screens. */
#pragma once

#include <sys/stat.h>

#include "policy/policy.h"

/*
 * Reads an open file of settings. Returns 0 having filled the empty buffer with its text, if that
 * holds no credential; 1 having filled it with the text to present; or a negative errno.
 */
int real_screen(const struct policy *policy, enum home_kind syntax, int fd, struct buffer *text);

/* The same for a path. What is not screened, or is no regular file, gives 0 and no text. */
int real_read_screened(const struct policy *policy, const char *path, struct stat *ret_st,
		       struct buffer *text);

/*
 * A copy that is presented in place of settings has an atime just after its mtime. Writing,
 * touching or replacing it ends that, whatever the host's file does meanwhile.
 */
#define COPY_ATIME_LEAD_NS 1

static inline bool real_copy_is_edited(int64_t atime_ns, int64_t mtime_ns)
{
	return (uint64_t)atime_ns - (uint64_t)mtime_ns != COPY_ATIME_LEAD_NS;
}

/* Whether the path, with that verdict, is among transcripts and not marked as the workspace's. */
bool real_is_others_transcript(const struct policy *policy, const struct verdict *verdict,
			       const char *path);

/* Whether the host has something at the path that the session is not given as it is. */
bool real_is_kept_out(const struct policy *policy, const char *path);

/*
 * Whether no commit may change the path: it is hidden or protected, or the change would replace a
 * real file that the session did not see. `has_base` says that it was made to the host's file.
 */
bool policy_bars_commit(const struct policy *policy, const char *path, bool has_base);

/* The same for a change from elsewhere, which also has no business where secrets are kept. */
bool policy_bars_import(const struct policy *policy, const char *path);

/* resolve_path() as far as a session would get: it ends at a hidden path, and follows no withheld
 * link. */
int real_resolve(const struct policy *policy, const char *path, struct buffer *resolved);
