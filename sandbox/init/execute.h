/* execute.h - turning a monitor's child into the command. */
#pragma once

#include "sandbox/common/request.h"

/*
 * Returns only on failure, with the exit status. `stream_fds` become its stdio, and `terminal_fd`
 * is its pty or -1. Every signal must be blocked.
 */
int execute_command(const struct request *request, const int stream_fds[STREAM_COUNT],
		    int terminal_fd, struct error *err);
