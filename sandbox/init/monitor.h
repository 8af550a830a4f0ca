/*
 * monitor.h - the process between init and one command.
 *
 * It plays the part of the user's shell: it leads the command's session, owns its pty, and sees it
 * stop and exit. It then stays for as long as anything that the command started is left.
 */
#pragma once

#include <stdint.h>

/*
 * Runs in a new child of init's, with every signal blocked and `signal_fd` reading SIGCHLD. Returns
 * the process's exit status: anything but 0 has init kill what is left of the command.
 */
int monitor_run(uint64_t id, int channel_fd, int exits_fd, int signal_fd);
