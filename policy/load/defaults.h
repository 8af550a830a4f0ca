/* defaults.h - the settings with which every policy starts. Private to policy/. */
#pragma once

#include "policy/policy.h"

int defaults_add(const struct policy_request *request, struct settings *list, struct error *err);

/* A part of that, in hidden.c. It comes after the temp directories, which it must not hide. */
int defaults_hide_secrets(const char *workspace, struct settings *list, struct error *err);

/* What the two share. */
int defaults_set(struct settings *list, enum setting_key key, const char *value, const char *glob,
		 struct error *err);

/* Where symlinks in `name` lead is derived later. */
int defaults_set_beneath(struct settings *list, enum setting_key key, const char *dir,
			 const char *name, struct error *err);

/* Leaves the buffer empty unless `path` is absolute and leads somewhere. */
int defaults_resolve(const char *path, struct buffer *resolved, struct error *err);
