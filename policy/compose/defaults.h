/* defaults.h - the settings with which every policy starts. Private to policy/. */
#pragma once

#include "policy/policy.h"

int defaults_add(const struct policy_request *request, struct settings *list, struct error *err);

int defaults_set(struct settings *list, enum setting_key key, const char *value, const char *glob,
		 struct error *err);

/* Leaves the buffer empty unless `path` is absolute and leads somewhere. */
int defaults_resolve(const char *path, struct buffer *resolved, struct error *err);
