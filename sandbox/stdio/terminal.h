/*
 * terminal.h - joining the user's terminal to the command's pty.
 *
 * Output always flows. Input flows only while the terminal is held: it is then raw, and the pty
 * does the echoing, editing and signalling. When stdin and stdout are both the terminal, it is held
 * whenever `run` is in the foreground. Otherwise it may be a pager's or the shell's to read, and is
 * held only once the command has tried to use it, for which the command is kept in the background
 * of its pty.
 */
#pragma once

#include "sandbox/common/request.h"
#include "sandbox/stdio/pump.h"
#include "sandbox/stdio/screen.h"

struct terminal {
	int fd;			  /* the user's terminal, or -1 */
	int master_fd;		  /* the pty, or -1 */
	bool is_input, is_output; /* it is the caller's stdin; its stdout */
	bool wanted, held;
	bool nudged;			  /* the pty has a character in it that nobody typed */
	struct termios first, saved;	  /* its modes at the start; and before it was held */
	int64_t interrupt_ns, suspend_ns; /* when Ctrl-C and Ctrl-Z were last passed on */
	struct pump input, output;
	struct screen screen;
};

/* Makes a terminal that is absent. All calls accept one. */
void terminal_init(struct terminal *terminal);

/* Looks for the terminal on stdio and then at /dev/tty, and asks for a pty like it. */
void terminal_open(struct terminal *terminal, struct request_settings *settings);

/* Takes the pty's master. */
void terminal_connect(struct terminal *terminal, int master_fd);

bool terminal_is_foreground(const struct terminal *terminal);

/* Holds the terminal if it is wanted and `run` is in the foreground; otherwise releases it. */
void terminal_update(struct terminal *terminal);

/* After SIGSTOP, which leaves no time to release the terminal, the shell has set its own modes. */
void terminal_renew_hold(const struct terminal *terminal);

/* Shows what the command has written, and restores the modes. */
void terminal_release(struct terminal *terminal);

void terminal_copy_size(const struct terminal *terminal);

/* As for a pump. */
struct pollfd terminal_input_wait(const struct terminal *terminal);
void terminal_input_step(struct terminal *terminal);
void terminal_output_step(struct terminal *terminal);

/*
 * Says whether the caller may write lines of its own now: no program has the screen or edits a line
 * on it. If so, the cursor is at a line's start, and terminal_end_lines() must follow.
 */
bool terminal_begin_lines(struct terminal *terminal, struct termios *ret_modes);
void terminal_end_lines(const struct terminal *terminal, const struct termios *modes);

/* Whether the key for SIGINT or SIGTSTP was passed on a moment ago. */
bool terminal_just_typed(const struct terminal *terminal, int signal_number);

/* Hangs up the pty, unless another process has its master too. */
void terminal_close(struct terminal *terminal);
