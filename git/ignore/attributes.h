/* attributes.h - what the host's .gitattributes say of a path. */
#pragma once

#include <stdbool.h>

/* False if a canonical path is marked `-merge`, `merge=binary` or `binary`. */
bool attributes_allow_merge(const char *path);
