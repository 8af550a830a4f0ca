/*
 * policy.h - all that is frozen with a session, compiled so that route.h can be asked about it.
 *
 * Use: policy_create() and policy_save() for a new session; policy_load() and policy_resume() for
 * an existing one. A policy is a value: a change gives a new one, which policy_replace() can put in
 * the place of one that other threads are using.
 *
 * Threads: any call from any thread, but only one at a time may replace a policy.
 */
#pragma once

#include <stdint.h>

#include "base/buffer.h"
#include "base/error.h"
#include "policy/route/route.h"
#include "policy/route/terms.h"

/* Where a session finds its own policy, as policy_export() gives it. */
#define POLICY_INSIDE_DIR "/run/scratchfs"
#define POLICY_INSIDE_PATH POLICY_INSIDE_DIR "/policy"

/* One flag of the command line: its long name without dashes, and NULL if it takes no value. */
struct policy_option {
	const char *name;
	const char *value;
};

struct policy_request {
	const char *workspace;		     /* canonical */
	const char *store;		     /* absolute; it need not exist */
	const struct policy_option *options; /* relative paths start at the current directory */
	size_t option_count;
};

/* Combines the defaults, config.ini, profiles, .scratchfs.ini, SCRATCHFS_* and the options. */
int policy_create(const struct policy_request *request, struct policy **ret, struct error *err);

/* Takes the list's settings, and adds what derives from the host's symlinks and mounts. */
int policy_build(struct settings *list, struct policy **ret, struct error *err);

/* The same, but pure: nothing is derived from the host. */
int policy_compile(struct settings *list, struct policy **ret, struct error *err);

/* Accepts NULL. */
void policy_free(struct policy *policy);

static inline void policy_free_at(struct policy **policy)
{
	policy_free(*policy);
}
#define scoped_policy scoped(policy_free_at) struct policy

/* In the stored form, of which a policy is one case. Both add to what is there. */
int settings_save(const struct settings *list, struct buffer *text, struct error *err);
int settings_load(const char *text, size_t size, struct settings *list, struct error *err);

/* The stored form: versioned text with a checksum, added to the buffer. Damage is -EBADMSG. */
int policy_save(const struct policy *policy, struct buffer *text, struct error *err);
int policy_load(const char *text, size_t size, struct policy **ret, struct error *err);

/* The same with all that was derived from the host, for answers where the host is hidden. */
int policy_export(const struct policy *policy, struct buffer *text, struct error *err);
int policy_import(const char *text, size_t size, struct policy **ret, struct error *err);

struct policy_change {
	bool tightened;	     /* to be saved; a running daemon cannot take it on */
	uint64_t timeout_ms; /* shorter than the policy's, or 0 */
};

/*
 * Gives the policy with which to run a command in the existing session named `session`: the stored
 * one, tightened by the options and SCRATCHFS_*. A request for anything weaker is -EPERM. A shorter
 * timeout holds for this command, and stays out of the policy.
 *
 * The result serves for its terms, its environment and for saving. It must not be asked for routes:
 * unless it was tightened, the host's symlinks and mounts have not been looked at.
 */
int policy_resume(const struct settings *frozen, const struct policy_request *request,
		  const char *session, struct policy **ret, struct policy_change *ret_change,
		  struct error *err);

/* Makes `policy` answer as `next` does, in one step for all threads. Takes `next`. */
void policy_replace(struct policy *policy, struct policy *next);
