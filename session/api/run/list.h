/* list.h - sessions, with what each is doing and how much it has changed. */
#pragma once

#include "session/client/counts.h"

struct list_request {
	enum session_shelf shelf;
	const char *workspace; /* canonical; NULL for all */
	const char *session;   /* a name or id; NULL for all */
	bool with_spent;       /* see session_is_spent() */
};

enum list_state {
	LIST_STOPPED,
	LIST_RUNNING,
	LIST_DISCARDED,
	LIST_LOST,	  /* its layer was in memory */
	LIST_UNREACHABLE, /* its daemon gives no usable answer */
};

const char *list_state_name(enum list_state state);

struct list_row {
	struct session *session;
	enum list_state state;
	struct session_state daemon;
	bool in_memory;
	uint64_t size_bytes;
	char *last_command;		   /* the latest to start, with secrets masked; or NULL */
	int last_status;		   /* -1 while it runs, and if its end was never seen */
	char parent[SESSION_NAME_MAX + 1]; /* that it was forked from, or empty */
	struct tally tally;
	struct error problem; /* if its code is set, the tally is unknown */
};

struct list_result {
	struct list_row *rows; /* the latest first */
	size_t count;
	struct session_list sessions;
};

/* Fills a zeroed result, which is freed even after a failure. It writes nothing but caches. */
int api_list(const struct list_request *request, struct list_result *result, struct error *err);
void list_result_free(struct list_result *result);
#define scoped_list_result scoped(list_result_free) struct list_result
