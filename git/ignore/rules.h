/*
 * rules.h - what the host's git ignores in a workspace, for any path, whether it exists or not.
 *
 * A repository within another has its own rules. A workspace that lies in no repository, or in an
 * ignored part of one, is a project of its own. Each file of rules is read once.
 */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "base/scope.h"
#include "git/ignore/gitignore.h"

struct ignore_rules;

/* Borrows the canonical path. NULL if memory ran out. */
struct ignore_rules *ignore_rules_new(const char *workspace);

/* Has `locate` say where each .gitignore is to be read from, by changing its path. */
typedef int ignore_locator(void *context, struct buffer *path);
void ignore_rules_redirect(struct ignore_rules *rules, ignore_locator *locate, void *context);

/* Has `read` add the text of each .gitignore, and to the host's info/exclude. 0 or -errno. */
typedef int ignore_reader(void *context, const char *path, struct buffer *text);
void ignore_rules_read_with(struct ignore_rules *rules, ignore_reader *read, void *context);

/* Accepts NULL. */
void ignore_rules_free(struct ignore_rules *rules);

static inline void ignore_rules_free_at(struct ignore_rules **rules)
{
	ignore_rules_free(*rules);
}
#define scoped_ignore_rules scoped(ignore_rules_free_at) struct ignore_rules

/*
 * The length of the outermost part of a canonical path that the rules match, whatever is tracked;
 * 0 if there is none, or -ENOMEM. Of `mode` only the type counts.
 */
ssize_t ignore_rules_match(struct ignore_rules *rules, const char *path, uint32_t mode);

/* Whether the index that is in charge of a path has it, or anything beneath it. */
bool ignore_rules_track(struct ignore_rules *rules, const char *path);

/* Whether it is matched and not tracked. True too if memory ran out. */
bool ignore_rules_ignore(struct ignore_rules *rules, const char *path, uint32_t mode);
