/* pattern.h - one path or glob from a command line, as selection.h describes them. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

struct pattern {
	char *given;
	char *path;	  /* absolute, with no "." or ".."; glob characters stand for themselves */
	char *root;	  /* the part of `path` before the first name with a glob character */
	const char *glob; /* the rest of `path`, or NULL */
	struct glob *any_depth; /* the same, if it has a "**" that may stand for no name at all */
};

/* Fills a zeroed pattern, which must be freed even after a failure. */
int pattern_parse(const char *directory, const char *text, struct pattern *pattern,
		  struct error *err);
void pattern_free(struct pattern *pattern);

/* Whether it names the canonical `path` or a directory above it. */
bool pattern_matches(const struct pattern *pattern, const char *path);
