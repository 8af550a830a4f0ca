/* hints.h - the way on from a failure, in the command line's own commands and flags. */
#pragma once

#include "base/error.h"
#include "tools/cli/hints/status.h"

struct cli_hint {
	const char *cause; /* as given to error_because() */
	const char *text;

	/* If there is a code, these are the failure's exit status and its JSON `error.code`. */
	enum cli_status status;
	const char *code;
};

/* Each ends with an empty entry. */
extern const struct cli_hint commit_hints[], doctor_hints[], git_hints[], history_hints[],
	policy_hints[], sandbox_hints[], session_hints[], store_hints[];

/* The row of the error's cause, or NULL. */
const struct cli_hint *cli_hint_of(const struct error *err);

/* The hint for the error's cause, or else the one that goes with its code, or NULL. */
const char *cli_error_hint(const struct error *err);
