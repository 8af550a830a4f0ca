/* Hints for the causes that come from session/. */
#include "tools/cli/hints/hints.h"

const struct cli_hint session_hints[] = {
	{ "commands_running", "wait for them, or end them with 'scratchfs stop'" },
	{ "daemon_silent", "'scratchfs stop' ends it, and keeps its changes" },
	{ "daemon_slow", "'scratchfs stop --force' kills it, which loses what it has not saved" },
	{ "daemon_stuck", "it is stuck in the kernel; look for a mount that hangs" },
	{ "daemon_suspended",
	  "'kill -CONT' lets it go on; 'scratchfs stop' ends it, and keeps its changes" },
	{ "daemon_version",
	  "use the scratchfs that started it, or end it with 'scratchfs stop'; its changes stay" },
	{ 0 },
};
