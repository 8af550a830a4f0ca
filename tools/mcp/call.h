/*
 * call.h - one call of a tool, in a process of its own.
 *
 * The verbs want a process with one thread and stdio of their own, and killing it cancels the call.
 * Of what it prints, the start and the end are kept.
 */
#pragma once

#include "tools/mcp/toolset.h"

struct call {
	pid_t pid;
	int output_fd; /* -1 once it has ended */
	int exit_fd;   /* readable once the process has */
	uint64_t printed;
	char kept[TOOL_OUTPUT_BYTES]; /* its second half is a ring */
};

int call_start(struct call *call, const struct toolset *toolset, const struct tool *tool,
	       const json_t *arguments, struct error *err);

/* Takes in some of the output, without waiting. False if there was none. */
bool call_read(struct call *call);

/* Ends the process, and with it any command that it runs. call_finish() must follow. */
void call_cancel(const struct call *call);

/* Waits for the process, and gives the result of "tools/call". */
json_t *call_finish(struct call *call);
