/* base.h - choosing a session's base, and bringing it up to the host's. */
#pragma once

#include "git/transfer/rebase.h" /* for the plain types */
#include "session/api/changes/hold.h"
#include "session/api/changes/review.h"

/* A zeroed struct stands for the host's files as they are. */
struct base_choice {
	struct buffer commit, branch;
};

/* Fills a zeroed choice. `revision` is any of git's, or NULL. Nothing is changed. */
int api_choose_base(const char *workspace, const char *revision, struct base_choice *choice,
		    struct error *err);
void base_choice_free(struct base_choice *choice);
#define scoped_base_choice scoped(base_choice_free) struct base_choice

/* Has a session hold that. It must be attached to its daemon. */
int api_hold_base(struct session *session, const struct base_choice *choice, struct error *err);

struct sync_request {
	bool with_markers;
	bool dry_run;
	uint64_t expected; /* if not 0, refuse unless that revision showed the same changes */
};

struct sync_result {
	struct session_hold hold;
	struct review review;
	struct git_rebase rebase;
	struct base_merges files;
	struct string_list updated; /* by a dry run: held files that become the host's */
	uint64_t entry;		    /* of the history, or 0 */
	struct error untidy;	    /* if its code is set, why there is no entry */
};
#define SYNC_RESULT_INIT ((struct sync_result){ .hold = NO_HOLD })

/*
 * Moves the session's commits onto the host's, and merges its files. With -ESTALE nothing has
 * changed, and `files.conflicts` says why. The result is freed even after a failure.
 */
int api_sync(struct session *session, const struct sync_request *request,
	     struct sync_result *result, struct error *err);
void sync_result_free(struct sync_result *result);
#define scoped_sync_result scoped(sync_result_free) struct sync_result
