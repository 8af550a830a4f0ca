/* risks.h - changes that would run code on the host, or widen access to it, once committed. */
#pragma once

#include "journal/changes/changes.h"

enum risk {
	RISK_GIT_HOOK = 1 << 0,	   /* one that git would run */
	RISK_GIT_COMMAND = 1 << 1, /* git configuration that names, or may name, a command */
	RISK_SETUID = 1 << 2,	   /* or setgid, on a file */
	RISK_GIT_CONFIG = 1 << 3,
	RISK_GIT_ATTRIBUTES = 1 << 4,
	RISK_SHELL_STARTUP = 1 << 5,
	RISK_ENVRC = 1 << 6,
	RISK_EDITOR_TASKS = 1 << 7,
	RISK_AGENT_SETTINGS = 1 << 8,
	RISK_AUTOSTART = 1 << 9,
	RISK_SSH = 1 << 10,
	RISK_SYMLINK_ESCAPE = 1 << 11,
};
#define RISK_COUNT 12

/* Committed only when named, confirmed at a prompt, or allowed by a flag. */
#define RISKS_GUARDED (RISK_GIT_HOOK | RISK_GIT_COMMAND | RISK_SETUID)

/* Held back unless named or allowed by a flag. */
#define RISKS_HELD (RISK_EDITOR_TASKS | RISK_AGENT_SETTINGS)

/* Whether a directory is there for risky files, as ".claude" and ".vscode" are. */
bool risks_lie_within(const char *path);

/* Fills every change's `risks`. A renamed directory has those of all that it holds. */
int risks_assess(struct change_list *list, struct error *err);

/* For one risk: its word in JSON ("git-hook"), and a few words for a person. */
const char *risk_name(enum risk risk);
const char *risk_description(enum risk risk);
