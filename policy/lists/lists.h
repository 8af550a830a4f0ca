/*
 * lists.h - what is known to be safe, and what to be secret: the .list files here, as tables.
 *
 * Each enum has a value for each section of its file. All calls are pure.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum home_kind {
	HOME_DOCUMENT, /* unlisted, with no dot: visible, but for the names of name.list */
	HOME_UNKNOWN,
	HOME_WAY, /* a directory that leads to safe entries */
	HOME_SAFE,
	HOME_SCRIPT, /* from here to HOME_XML, settings */
	HOME_GIT,
	HOME_INI,
	HOME_AGENT, /* one file for all projects, whose credentials are the other projects' parts */
	HOME_XML,
	HOME_SECRET,
};

enum name_kind {
	NAME_PUBLIC,
	NAME_PACKAGES,
	NAME_SECRET,
};

enum login_kind {
	LOGIN_NAME,
};

enum private_kind {
	PRIVATE_NAME,
};

enum variable_kind {
	VARIABLE_PASSED,
	VARIABLE_PROXY,
	VARIABLE_MOVES,
	VARIABLE_TOOLCHAIN,
};

struct list_entry {
	const char *text, *key; /* the second in lower case */
	unsigned char kind;
	bool has_children;
	unsigned char shortest; /* of the texts that match it */
};

#define SIEVE_WORDS 2

/*
 * A bit for each pattern that allows a byte, by its low five bits, as a text's first, second, last
 * but one and last. Every name of a path outside the workspace is asked about, and nearly all fail
 * here.
 */
struct list_sieve {
	uint64_t bits[SIEVE_WORDS][4][32];
};

struct list {
	const struct list_entry *entries;
	size_t count;
	const struct list_sieve *sieve; /* of a list of patterns */
};

extern const struct list ending_list, home_list, login_list, name_list, private_list, variable_list;

/* NOLINTBEGIN(bugprone-macro-parentheses): `entry` is the name that the loop declares */
#define list_each(list, entry)                                \
	for (const struct list_entry *entry = (list).entries; \
	     entry < (list).entries + (list).count; entry++)
/* NOLINTEND(bugprone-macro-parentheses) */

struct home_finding {
	enum home_kind kind;
	size_t length;			/* of the start of `rest` that decided it */
	const struct list_entry *entry; /* if the whole path is one */
};

/*
 * Looks up the path `rest` beneath the home's own path `start`, which is "" for the home itself.
 * `rest` is empty or begins with a slash.
 */
struct home_finding home_list_find(const char *start, const char *rest);

static inline bool home_kind_is_settings(enum home_kind kind)
{
	return kind >= HOME_SCRIPT && kind <= HOME_XML;
}

static inline bool home_kind_is_withheld(enum home_kind kind)
{
	return kind == HOME_UNKNOWN || kind == HOME_SECRET;
}

enum name_kind name_list_find(const char *name, size_t length);

bool login_list_has(const char *name, size_t length);

/* Whether any name of the path is in private.list. */
bool private_list_has(const char *path);

/* HOME_SECRET or a syntax, by the last one or two names of the path; else HOME_DOCUMENT. */
enum home_kind ending_list_find(const char *path);
