/* change.h - what `grant`, `revoke`, `allow` and `disallow` share. */
#pragma once

#include "policy/load/setting.h"
#include "tools/cli/cli.h"

enum cli_change_action {
	CLI_CHANGE_ADD,
	CLI_CHANGE_REMOVE,
};

struct cli_change {
	enum cli_change_action action;
	enum setting_key key; /* KEY_WRITE or KEY_ALLOW */
	bool always;	      /* for the workspace: its sessions now, and those to come */
	bool force;
};

/*
 * The whole of such a command: makes the change for each operand, audits it and reports it, as JSON
 * too. Returns as a command does.
 */
int cli_change_policy(const struct cli_args *args, const struct cli_change *change,
		      struct error *err);

/* Makes settings stand for a workspace, in the user's configuration and in all its sessions. */
int cli_save_grants(const char *workspace, const struct settings *list, struct error *err);
