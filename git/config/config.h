/* config.h - reading git's configuration as text, without acting on it. See git-config(1). */
#pragma once

#include <stdbool.h>

#include "base/buffer.h"

/*
 * Visits each setting. The key is "section.name" or "section.subsection.name", in lower case but
 * for the subsection; the value is unquoted, and "true" where there is none. Includes are settings
 * like any other. A result other than 0 ends the reading and is returned. What git would refuse is
 * -EBADMSG, and so is a NUL.
 */
int git_config_parse(const struct buffer *text,
		     int (*visit)(const char *key, const char *value, void *context),
		     void *context);

/* Whether the setting has git run a command, or load configuration or hooks that could. */
bool git_config_runs_command(const char *key, const char *value);
