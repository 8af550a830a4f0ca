/* guard_state.h - what the guard's files share. Nothing else includes it. */
#pragma once

#include "base/stoppable.h"
#include "overlay/hooks.h"
#include "session/daemon/guard.h"

struct guard_request;

struct guard {
	struct daemon *daemon;

	pthread_mutex_t change_lock; /* held throughout a change, and for the binds */
	char **binds;
	size_t bind_count, bind_capacity;

	pthread_mutex_t request_lock; /* for the next three; no other lock is taken under it */
	struct guard_request *requests;
	size_t waiter_count;
	uint64_t last_request_id;

	/* Hashes of the latest transcripts since the daemon last rested. The overlay's lock. */
	uint64_t made[64];
	size_t made_count;

	struct stoppable mount_watcher;
	int mountinfo_fd;
};

int guard_apply(struct guard *guard, const struct policy_edit *edit, enum guard_force force,
		struct error *err);

/* ---- guard_binds.c; the caller holds change_lock ---- */

/* Takes away the binds that `next` does not allow. After a failure, guard_bind() restores them. */
int guard_unbind(struct guard *guard, const struct policy *next, enum guard_force force,
		 struct error *err);

/* Makes the binds that the daemon's policy calls for. */
int guard_bind(struct guard *guard, struct error *err);

/* ---- guard_audit.c ---- */

/* Sets the overlay's hooks. */
void guard_start_auditing(struct guard *guard);

/* An audit_namer. */
uint64_t guard_name_step(void *guard, struct buffer *command);

/* ---- guard_transcripts.c ---- */

enum transcript_use guard_judge_transcript(void *context, const char *path, size_t dir_length);

/* Notes that the session writes to that path. */
void guard_claim_transcript(struct guard *guard, const char *path, size_t dir_length, bool on_host);

/* ---- guard_answers.c: what an agent asks once, such as whether to trust the workspace ---- */

/* Before the overlay is served. Failing, both leave the agent to ask again. */
void guard_recall_answers(struct daemon *daemon);
void guard_remember_answers(struct daemon *daemon);

/* ---- guard_asking.c ---- */

bool guard_ask_write(void *guard, enum overlay_access access, const char *path);

/* A process that waits in the filesystem cannot be killed until it has its answer. */
void guard_deny_all(void *state);

/* Lets go on the requests that the policy has come to allow. */
void guard_release_allowed(struct guard *guard);

int guard_handle_requests(const struct daemon_call *call, struct error *err);
int guard_handle_answer(const struct daemon_call *call, struct error *err);
