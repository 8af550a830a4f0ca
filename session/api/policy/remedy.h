/* remedy.h - the narrowest change of policy that would allow what was refused. */
#pragma once

#include "policy/audit/audit.h"
#include "policy/policy.h"

enum remedy_kind {
	REMEDY_NONE, /* there is none, or none that a user should be led to */
	REMEDY_WRITE,
	REMEDY_SHOW,
	REMEDY_HOST,
	REMEDY_LAYER,
	REMEDY_SSH_AGENT,
	REMEDY_MODE,
	REMEDY_ASK,
};

struct remedy {
	enum remedy_kind kind;
	struct buffer target; /* the option's value; empty if it takes none */
	bool shows_secret;    /* the path is hidden by default */
	bool changed_nothing; /* a read of what the host does not have either */
};

/* Fills a zeroed remedy for an AUDIT_REFUSAL. It looks at the host. 0 or -ENOMEM. */
int remedy_find(const struct policy *policy, const struct audit_event *refusal,
		struct remedy *remedy);

/* "write", "show", "host", "layer", "ssh-agent", "mode" or "ask"; NULL for none. */
const char *remedy_name(enum remedy_kind kind);
