/*
 * audit.h - writing a session's audit log, a file in its directory in the store.
 *
 * Several processes may write at once. What a session can cause without limit (writes, refusals,
 * connections) is recorded once for each target and within a budget, beyond which it is counted.
 * What the user does is always recorded. Recording never fails the action that it describes.
 *
 * Threads: any call from any thread.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/buffer.h"
#include "base/error.h"

#define AUDIT_FILE "audit"
#define AUDIT_HEADING "scratchfs-audit 1"
#define AUDIT_SHORT_FIELDS 5 /* of most lines */
#define AUDIT_CUT_MARK "%%"  /* ends a line that a crash or a full disk cut short */

struct audit;

enum audit_kind {
	AUDIT_COMMAND, /* use audit_command() */
	AUDIT_EXIT,    /* target: the command line; detail: the status, in decimal */
	AUDIT_WRITE,   /* target: the path; detail: its route */
	AUDIT_CONNECT, /* target: HOST:PORT; detail: the address */
	AUDIT_REFUSAL, /* target: the path or HOST:PORT; detail: "read", "write" or "connect" */
	AUDIT_GRANT,
	AUDIT_REVOKE,
	AUDIT_ALLOW,
	AUDIT_DISALLOW,
	AUDIT_POLICY, /* target: the options that changed it */
	AUDIT_REQUEST,
	AUDIT_APPROVE,
	AUDIT_DENY,
	AUDIT_COMMIT, /* all four: target: the workspace; detail: a summary, such as "3 changes" */
	AUDIT_UNDO,
	AUDIT_DISCARD,
	AUDIT_UNDISCARD,
	AUDIT_EXPORT,	/* target: the file as it was given, or "-"; detail: the format */
	AUDIT_IMPORT,	/* target: the same */
	AUDIT_SNAPSHOT, /* target: its name; detail: "taken" or "deleted" */
	AUDIT_RESTORE,	/* target: the snapshot; detail: the one taken first */
	AUDIT_FORK,	/* target: the other session; detail: which that is, "parent" or "child" */
	AUDIT_START,	/* this and the next are the daemon's */
	AUDIT_STOP,
	AUDIT_DROPPED, /* detail: how many events were over the budget, or with a rule, damaged */
	AUDIT_KINDS,
};

const char *audit_kind_name(enum audit_kind kind);

/* Any of the strings may be NULL. */
struct audit_event {
	enum audit_kind kind;
	const char *target;
	const char *detail;
	const char *rule; /* that decided, in words */

	/* Of a request and its answer */
	uint64_t id;
	bool deletes;

	/* Of a refusal, a connection and a request: what it was for. The namer fills them in */
	uint64_t step;
	const char *command;
};

/* A line's first field: its time, and a checksum of that and the rest without the newline. */
struct audit_stamp {
	char text[sizeof("-9223372036854775808 #01234567")];
};
struct audit_stamp audit_stamp(int64_t time_ns, const char *rest, size_t length);

/* `dir_fd` is the session's directory, and is not kept. */
int audit_open(int dir_fd, struct audit **ret, struct error *err);

/* Accepts NULL. */
void audit_close(struct audit *audit);

/* Adds the command line that the calling thread works for, and gives its step's number or 0. */
typedef uint64_t audit_namer(void *context, struct buffer *command);

/* Takes NULL too. Once it returns, the earlier one is no longer being called. */
void audit_set_namer(struct audit *audit, audit_namer *name, void *context);

void audit_record(struct audit *audit, const struct audit_event *event);

/* Adds a command's line to a buffer, without what looks like a secret. 0 or -ENOMEM. */
int audit_describe_command(struct buffer *text, char *const *argv);

/* Opens, records and closes. */
int audit_note(int dir_fd, const struct audit_event *event, struct error *err);
