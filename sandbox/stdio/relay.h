/* relay.h - the client's loop while its command runs: bytes, signals, stops and the exit. */
#pragma once

#include <signal.h>

#include "sandbox/stdio/streams.h"
#include "sandbox/stdio/terminal.h"

struct relay {
	int channel_fd; /* borrowed */
	struct streams streams;
	struct terminal terminal;
	bool in_foreground;  /* of its pty, as the monitor was last told */
	unsigned echoes_due; /* keys wait meanwhile */

	struct command_news *news;
	int64_t news_due_ns;

	int signal_fd;
	sigset_t old_mask;
	bool interrupted; /* by the terminal itself, while it was not held */

	bool exited;
	struct command_result result;
	struct error failure; /* with a code, if the command could not be executed */
};

/* Blocks the signals that are passed on, until relay_release_signals(), which is always safe. */
int relay_catch_signals(struct relay *relay, struct error *err);
void relay_release_signals(struct relay *relay);

/* Waits for a packet from the monitor, and acts on it. False at the end of the channel. */
bool relay_receive(struct relay *relay);

/* Returns at the end of the channel. */
void relay_run(struct relay *relay);
