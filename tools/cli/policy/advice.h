/* advice.h - what `run` says about the policy before and after a command. */
#pragma once

#include <jansson.h>

#include "policy/policy.h"
#include "session/state/session.h"

/* Names the flag, if `argv` starts a known agent whose profile the policy lacks. */
void cli_advise_profile(const struct policy *policy, char *const *argv);

/* Names --host-port, if a rule allows loopback to no effect. */
void cli_advise_host_port(const struct policy *policy);

/* Where the audit log ends now. Take it before the command starts. */
uint64_t cli_refusals_mark(const struct session *session);

/*
 * The refusals since the mark, as an array for --result: each has "access", "target", "rule", and
 * the "option" and "command" that would allow it. The caller frees it.
 */
json_t *cli_refusals_since(const struct session *session, uint64_t mark);

/* Every shell and REPL reaches for its history, which is hidden, and does well without it. */
void cli_refusals_drop_histories(json_t *refusals);

/* Sums them up on stderr: with commands for a session that stays, else with options for `run`. */
void cli_refusals_print(const json_t *refusals, bool session_stays);
