/* config.h - git's settings, as git itself reads them. See git-config(1). */
#pragma once

#include "git/run/run.h"

struct git_setting {
	const char *file;  /* as git names it; NULL for the environment's, and for text */
	const char *key;   /* in lower case, but for its subsection */
	const char *value; /* "true" where there is none */
};

/* In git's order, so the last of a key counts. A zeroed struct is empty. */
struct git_settings {
	struct git_setting *items;
	size_t count, capacity;
	struct buffer text;
};

/* All that holds in a directory of the host's, with what is included. */
int git_settings_load(const char *dir, struct git_settings *settings, struct error *err);

/* Of one file of the host's, or of untrusted text. Includes are settings like any other. */
int git_settings_read(const char *path, struct git_settings *settings, struct error *err);
int git_settings_parse(const struct buffer *text, struct git_settings *settings, struct error *err);

void git_settings_free(struct git_settings *settings);
#define scoped_git_settings scoped(git_settings_free) struct git_settings

/* NULL if it is not set. */
const char *git_settings_get(const struct git_settings *settings, const char *key);

/* Accepts NULL, which is false. */
bool git_value_is_true(const char *value);

bool git_key_matches(const struct git_setting *setting, const char *pattern);

/* Whether it is known to make git run nothing, load nothing, and write nowhere new. */
bool git_setting_is_inert(const struct git_setting *setting);
