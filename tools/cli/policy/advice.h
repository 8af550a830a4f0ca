/* advice.h - what `run` says about the policy before and after a command, and `log` with it. */
#pragma once

#include <jansson.h>

#include "session/api/policy/remedy.h"
#include "session/state/session.h"

/* Names the flag, if `argv` starts a known agent whose profile the policy lacks. */
void cli_advise_profile(const struct policy *policy, char *const *argv);

/* Names --host-port, if a rule allows loopback to no effect. */
void cli_advise_host_port(const struct policy *policy);

/* Both say what a refusal, a connection or a request was for, as far as that is known. */
void cli_json_set_step(json_t *object, uint64_t step, const char *command);
void cli_print_step(uint64_t step, const char *command);

/* Sets "remedy", which is null if there is none. 0 or -ENOMEM. */
int cli_json_set_remedy(json_t *event, const struct session *session, const struct remedy *remedy);

/* Where the audit log ends now. Take it before the command starts. */
uint64_t cli_refusals_mark(const struct session *session);

/*
 * The refusals since the mark, as an array for --result: each has "access", "target", "rule", and
 * the "option" and "command" that would allow it. The caller frees it.
 */
json_t *cli_refusals_since(const struct session *session, uint64_t mark);
json_t *cli_refusals_between(const struct session *session, uint64_t mark, int64_t until_ns);

enum command_outcome {
	COMMAND_UNDECIDED,
	COMMAND_SUCCEEDED,
};

/* Programs look for all manner of logins and histories, and mostly do well without them. */
void cli_refusals_drop_harmless(json_t *refusals, enum command_outcome outcome);

/* Sums them up on stderr: with commands for a session that stays, else with options for `run`. */
void cli_refusals_print(const json_t *refusals, bool session_stays);

/* Whether the session has written straight to the host. It says so, unless `stream` is NULL. */
bool cli_tell_host_writes(const struct session *session, FILE *stream);

/* {"count", "partial"} */
json_t *cli_host_writes_json(const struct session *session);
