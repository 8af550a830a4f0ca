/* agents.h - what is inside the files in which coding agents keep their settings. Pure. */
#pragma once

#include "policy/load/setting.h"

/* Claude Code's grows with use, to a few megabytes. */
#define AGENT_FILE_BYTES_MAX ((size_t)64 << 20)

/* A file in which an agent notes that a folder is trusted. */
struct agent_file {
	const char *agent; /* its profile */
	const char *name;
	enum {
		TRUST_IN_PROJECTS, /* {"projects": {FOLDER: {"hasTrustDialogAccepted": true}}} */
		TRUST_IN_KEYS,	   /* {FOLDER: "TRUST_FOLDER"} */
		TRUST_IN_LIST,	   /* {"trustedFolders": [FOLDER]} */
		TRUST_IN_TOML,	   /* [projects."FOLDER"] trust_level = "trusted" */
	} form;
};

/* The file that this setting of an agent's profile shows, if it is one of those; else NULL. */
const struct agent_file *agent_file_of_answers(const struct setting *setting);

/* Adds the user's answers about the workspace that `text` holds, if any. 0 or -ENOMEM. */
int agent_find_answers(const struct agent_file *file, const char *workspace, const char *text,
		       struct buffer *answers);

/* Returns 1, having added `text` with those answers put in; 0 if it needs none; or -ENOMEM. */
int agent_add_answers(const struct agent_file *file, const char *workspace, const char *text,
		      const char *answers, struct buffer *out);

/* screen_text() for HOME_AGENT. With no workspace, every project is another. */
int agent_screen(const char *workspace, const char *text, struct buffer *out);

/* Whether the path, which is outside the workspace, is one that an agent keeps its own state in. */
bool agent_keeps_state_in(const char *path);

/*
 * Whether an agent's file of settings changed only in ways that make it do nothing new. A file that
 * did not exist is "". False for any that cannot be understood.
 */
bool agent_change_is_housekeeping(const char *workspace, const char *path, const char *before,
				  const char *after);
