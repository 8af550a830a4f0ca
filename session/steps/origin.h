/*
 * origin.h - which process a thread of the session works for, as far as steps are concerned.
 *
 * Going down from a command, an agent or an interactive shell takes the command's place. Beneath
 * the last of those, the origin is the outermost `sh -c` or build tool, or else the child. What an
 * agent starts is always an origin, whatever it runs in.
 *
 * All that is read here is the session's own word, and is used only to group and label changes.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/buffer.h"

#define ORIGIN_COMMAND_BYTES_MAX 2048

enum origin_kind {
	ORIGIN_CALL,	/* one thing that was started, with all beneath it */
	ORIGIN_COMMAND, /* a command's own process */
	ORIGIN_AGENT,	/* the same, of an agent that has a profile */
};

struct origin {
	uint32_t pid, parent;
	uint64_t start_ticks; /* tells it from a later process with that pid */
	enum origin_kind kind;
	bool is_shell;
	bool by_sandbox;    /* the thread is that of an agent's own sandbox */
	uint32_t label_pid; /* whose command line describes it */
	char program[16];
};

/*
 * `proc_fd` is the session's /proc. `shell` is an origin that was a shell, or NULL: it stays the
 * origin of its descendants after it has executed its last command. -ESRCH for a thread that is
 * gone, or belongs to no command.
 */
int origin_find(int proc_fd, uint32_t tid, const struct origin *shell, struct origin *ret);

bool origin_is_alive(int proc_fd, const struct origin *origin);

static inline bool origin_equal(const struct origin *a, const struct origin *b)
{
	return a->pid == b->pid && a->start_ticks == b->start_ticks;
}

/* Adds its command line, without secrets or the words that an agent wraps around each call. */
int origin_describe(int proc_fd, const struct origin *origin, struct buffer *text);

/* Whether a file or a program is called after an agent, as ".claude.json" and "gemini.js" are. */
bool origin_names_agent(const char *name, size_t length);
