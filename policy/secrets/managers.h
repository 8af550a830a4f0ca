/* managers.h - where package managers are told which registry to use. Private to policy/. */
#pragma once

#include "policy/load/inifile.h"
#include "policy/policy.h"

#define LINE_ENDS "\r\n"

/* Every list has spaces between its items. Keys and variables match in any letter case. */
struct manager {
	const char *name;
	const char *files;     /* as a configuration file would name them; wildcards allowed */
	const char *replacing; /* keys and variables whose URL replaces the public registry */
	const char *adding;    /* those that add to it. "*:registry" matches the end of a key */
	const char *public_hosts;
};

/* Ends with an empty entry. */
extern const struct manager managers[];

typedef int manager_visitor(void *context, const char *path, const struct buffer *content,
			    struct error *err);

/* Passes over the files that cannot be read, as the managers do, and those in the project. */
int manager_visit_files(const struct manager *manager, const char *workspace,
			manager_visitor *visit, void *context, struct error *err);

/* Whether a list such as those above has the word. */
bool manager_has_word(const char *words, const char *word, size_t length);

/* Both take a line of INI, TOML or YAML. The key is its first word, without quotes or colon. */
bool manager_is_comment(const char *line);
const char *manager_key_of(const char *line, size_t *ret_length);
