/* ruleset.h - a list of settings compiled for asking. Private to policy/. It never changes. */
#pragma once

#include <stdatomic.h>

#include "base/glob.h"
#include "policy/route/terms.h"

/* A lookup keeps the state of each on its stack. */
#define GLOBS_MAX 1024

struct path_rule {
	const struct setting *setting;
	struct glob *glob; /* for the names beneath its branch; NULL if it names the branch */
	struct path_rule *next;
};

/* The paths that rules name form a tree, with a branch for each name. */
struct branch {
	const char *name; /* not terminated */
	size_t length;
	struct branch *children, *sibling;
	struct branch *made_before;
	struct path_rule *rules;
	bool shown_beneath;
	bool opened_beneath; /* as shown_beneath, but for what is only withheld */
	bool stricter_beneath;
};

struct ruleset {
	struct settings settings;
	struct policy_terms terms;
	const struct setting *mode, *store;
	bool checks_opens;
	struct branch *root, *last_made;
	struct net_rule *net_rules; /* the arrays that terms.net points to */
	uint16_t *host_ports;
	struct net_publication *publications;
	struct net_secret *secrets;
	struct ruleset *replaced; /* kept for the threads that may still be reading it */
};

struct policy {
	_Atomic(struct ruleset *) rules;
};

static inline const struct ruleset *policy_rules(const struct policy *policy)
{
	return atomic_load_explicit(&policy->rules, memory_order_acquire);
}

/* Takes the list's settings, even on failure. Touches no file. */
int ruleset_compile(struct settings *list, struct ruleset **ret, struct error *err);

/* Accepts NULL. Frees those that it replaced too. */
void ruleset_free(struct ruleset *rules);

const struct branch *branch_child(const struct branch *branch, const char *name, size_t length);

/* Whether a rule with this key can keep a path beneath a grant from the host. */
bool ruleset_is_stricter(const struct ruleset *rules, enum setting_key key);
