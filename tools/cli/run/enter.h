/* enter.h - creating, resuming or joining the session that `run` or `start` means. */
#pragma once

#include "session/state/session.h"
#include "tools/cli/policy/flags.h"
#include "tools/cli/run/options.h"

struct entry {
	const struct cli_args *args;
	const struct run_options *options;
	char *workspace; /* of the command line; an existing session keeps its own */
	struct policy_request request;
	struct policy *policy;	     /* for this command */
	struct policy_change change; /* from the stored policy */
	struct session *session; /* attached to its daemon; NULL in `off` mode, which has none */
	bool created;
};

/* Fills a zeroed entry. */
int entry_open(struct entry *entry, const struct cli_args *args, struct error *err);

/* Detaches the session. Unless the daemon has more to do, it is then out of everybody's way. */
void entry_leave(struct entry *entry);

void entry_free(struct entry *entry);
#define scoped_entry scoped(entry_free) struct entry
