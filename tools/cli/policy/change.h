/* change.h - what `grant`, `revoke`, `allow` and `disallow` share. */
#pragma once

#include "policy/audit/audit.h"
#include "tools/cli/cli.h"

/* The `options` of all four. */
struct access_options {
	bool always, force;
};

/* The whole of such a command, which `action` names. Returns as a command does. */
int cli_change_access(const struct cli_args *args, enum audit_kind action, struct error *err);
