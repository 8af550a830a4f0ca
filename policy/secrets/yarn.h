/* yarn.h - which registry a login in .yarnrc.yml is for. Private to secrets/. Pure. */
#pragma once

/*
 * `line` points at the start of a line of `file`. Gives the line that opens its block, or "" at the
 * top level.
 */
const char *yarn_find_parent(const char *file, const char *line);

/* Gives text that starts with the registry's URL, or with its host. */
const char *yarn_find_registry(const char *file, const char *line);
