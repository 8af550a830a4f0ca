/*
 * command.h - running a command in a sandbox, as `run` sees it.
 *
 * Use: command_channel(); pass one end to the daemon, for sandbox_spawn(), and close it here; then
 * command_run() or command_detach() on the other.
 *
 * The command gets the caller's umask, resource limits and ignored signals. It never gets a
 * descriptor through which it could reach a host file or terminal: those are relayed.
 *
 * Threads: the process must have only one, and descriptors 0 to 2 open.
 */
#pragma once

#include "base/error.h"
#include "sandbox/common/command.h"

int command_channel(int *ret_client_fd, int *ret_sandbox_fd, struct error *err);

/*
 * Runs the command on the caller's stdio and terminal, passing on signals, stops and window sizes,
 * until it exits. If the caller dies first, so does all that the command started. Fails if it could
 * not be executed, or some of its input or output was lost. Borrows the descriptor.
 */
int command_run(int channel_fd, const struct command *command, struct command_result *ret,
		struct error *err);

/*
 * Returns once the command has been executed. It reads /dev/null, and its stdout and stderr are
 * copied to `output_fd` for as long as it has them open. Borrows the descriptors.
 */
int command_detach(int channel_fd, const struct command *command, int output_fd,
		   struct command_result *ret, struct error *err);

/*
 * Call last, in place of exiting. After Ctrl-C it ends the process by SIGINT, as the command ended:
 * a shell shows the same 130, and leaves its loop or script. Otherwise it returns.
 */
void command_pass_on_interrupt(const struct command_result *result);
