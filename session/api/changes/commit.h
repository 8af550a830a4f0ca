/*
 * commit.h - putting a session's changes on the host.
 *
 * The rules, in the order in which they are applied
 *   K1  What held.h holds back stays in the session, and the rest goes on.
 *   K2  The changes are those that were shown: at `expected`, or last, if commands are running.
 *   K3  A git hook, a git command or a setuid bit goes only if it is named, allowed, or confirmed.
 *   K4  With `expected`, or a stamp, a conflict is resolved only as it was when it was shown.
 *   K5  A conflict that the request does not resolve stops it all.
 */
#pragma once

#include "journal/commit/publish/progress.h"
#include "session/api/changes/hold.h"
#include "session/api/changes/pick.h"

struct commit_result;

/* A person at hand. Any of the functions may be NULL. No other commit waits while one asks. */
struct commit_dialog {
	pick_fn *pick;
	bool (*confirm_risks)(void *context, const struct commit_result *result);
	struct progress (*start_writing)(void *context); /* before the host is first touched */
	void *context;
};

struct commit_request {
	struct selection_options selection; /* all but its closure */
	uint64_t expected;		    /* a revision, or 0 */
	bool latest;			    /* take a running session's changes, shown or not */
	bool allow_risky, take_ignored;
	bool dry_run;
	const char *branch, *message; /* if there is a branch, see git/transfer/deliver.h */
	enum resolution resolution;
	struct commit_dialog dialog;
};

enum commit_refusal {
	REFUSED_NOT,
	REFUSED_CONFLICT, /* the plan has conflicts, or `git` a refusal */
	REFUSED_RISKY,
};

struct commit_result {
	struct session_hold hold;
	struct review review;
	struct plan *plan;
	struct git_report git;
	size_t unconfirmed; /* steps for which step_needs_consent(), unless they were allowed */
	enum commit_refusal refusal;
	uint64_t entry;		      /* of the history; 0 if nothing was committed */
	struct error warning, untidy; /* each is for the user if its code is set */
};
#define COMMIT_RESULT_INIT ((struct commit_result){ .hold = NO_HOLD })

/*
 * The result borrows from both arguments, and is freed even after a failure. With a `refusal`, it
 * says in full what was refused. -ESTALE with a plan and no refusal: the host changed meanwhile.
 */
int api_commit(struct session *session, const struct commit_request *request,
	       struct commit_result *result, struct error *err);
void commit_result_free(struct commit_result *result);
#define scoped_commit_result scoped(commit_result_free) struct commit_result

/* A guarded risk that the user has not named. */
bool step_needs_consent(const struct step *step);
