/* enter.h - creating, resuming or joining a session, in order to run commands in it. */
#pragma once

#include "policy/policy.h"
#include "session/client/client.h"
#include "session/client/lend.h"

enum enter_choice {
	ENTER_ANY, /* the one that is named, which is made if need be */
	ENTER_NEW,
	ENTER_EXISTING,
	ENTER_LATEST, /* of the workspace, whatever the name */
};

enum enter_storage {
	STORAGE_ANY, /* disk, for a new session */
	STORAGE_DISK,
	STORAGE_MEMORY,
};

struct enter_request {
	const char *name;      /* or an id; NULL for a new session with a name of its own */
	const char *workspace; /* canonical. An existing session keeps its own */
	enum enter_choice choice;
	enum enter_storage storage;
	bool remove; /* the session must be new, and is deleted at its end */
	const struct policy_option *options; /* they may tighten a session that is not running */
	size_t option_count;
};

struct enter_result {
	struct session *session; /* attached to its daemon; NULL in `off` mode, which has none */
	bool created, removed_at_end;
	struct policy *policy; /* for commands' terms and environment, and not for routes */
	struct policy_request policy_request;
	struct lent_secrets loan;
	uint64_t timeout_ms; /* of each command; 0 for none */
};

/*
 * Fills a zeroed result, which borrows the options and is freed even after a failure. The process
 * must have one thread.
 */
int api_enter(const struct enter_request *request, struct enter_result *result, struct error *err);

/* Keeps the session running, with whatever commands leave behind, until it is stopped. */
int api_start(const struct enter_result *entered, struct error *err);

/* Keeps a new session though no command has run in it. */
int api_keep(const struct enter_result *entered, struct error *err);

/* Detaches the session. One that ends with this, and is to be deleted, is gone on return. */
void enter_leave(struct enter_result *result);

void enter_result_free(struct enter_result *result);
#define scoped_enter_result scoped(enter_result_free) struct enter_result
