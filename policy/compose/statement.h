/* statement.h - a key and a value as a person wrote them, and the settings that they mean. */
#pragma once

#include "policy/load/setting.h"

struct statement {
	enum setting_key key;
	const char *text;
	enum setting_source source;
	const char *origin;

	/* Or NULL. A file's relative paths start here, and others at the current directory. */
	const char *workspace;

	enum passage passage;
	bool is_quoted; /* in a file, and so meant as it stands */
};

/*
 * Adds the statement's settings: network rules in their canonical form, and paths expanded and made
 * canonical as the host is now. A path can give several, such as a symlink and its target.
 */
int statement_interpret(const struct statement *statement, struct settings *list,
			struct error *err);

/* Sets the key that `name` spells, if users may write it. */
int statement_set_key(struct statement *statement, const char *name, struct error *err);

/* Whether a path that does not exist reads as several, in the ways that other formats have. */
bool statement_reads_as_list(const char *text);
