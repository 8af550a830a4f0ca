/*
 * lend.h - letting a session use the caller's keys, which stay outside: the values of the policy's
 * secrets, and the ssh agent.
 *
 * They are the caller's of this moment, so a key that was rotated works from the next command on.
 * The daemon keeps them for later commands whose callers have none.
 */
#pragma once

#include "base/string_list.h"
#include "policy/policy.h"
#include "sandbox/common/command.h"
#include "session/state/session.h"

#define SECRET_BYTES_MAX (16 << 10)

/* Start with a zeroed one. */
struct lent_secrets {
	struct string_list secrets; /* the names of those that have a value */
	struct string_list unset; /* the variables that the user counts on, and that lead nowhere */
	struct string_list arguments, variables; /* of the latest command */
};

/* For a session that is attached to its running daemon. */
int session_lend(struct session *session, const struct policy *policy, struct lent_secrets *loan,
		 struct error *err);

/*
 * Gives a command the variables that lead to the keys; it then points into the loan. A value that
 * the caller's shell has put among its arguments becomes the placeholder.
 */
int loan_apply(struct lent_secrets *loan, const struct policy *policy, struct command *command,
	       struct error *err);

void lent_secrets_free(struct lent_secrets *loan);
