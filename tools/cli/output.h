/* output.h - what commands say to people: messages and colour. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "base/error.h"

/*
 * Each writes one line to stderr, escaped as a whole, so arguments may be any bytes. -q silences
 * all but warnings.
 */
void cli_say(const char *fmt, ...) __attribute__((format(printf, 1, 2)));  /* as it is */
void cli_note(const char *fmt, ...) __attribute__((format(printf, 1, 2))); /* "scratchfs: ..." */
void cli_warn(const char *fmt, ...) __attribute__((format(printf, 1, 2)));

/* fprintf() with the result escaped. Only a newline that ends `fmt` is kept as one. */
void cli_print(FILE *stream, const char *fmt, ...) __attribute__((format(printf, 2, 3)));

/* Writes text that is escaped already to stdout, and spaces until `columns` are filled. */
void cli_print_padded(const char *text, size_t columns);

/* The message and its hint on stderr, for a failure that does not end the command. */
void cli_print_error(const struct error *err);

void cli_set_quiet(bool quiet);

/* Whether a person reads stdout or stderr: it is a terminal, or was one before the pager began. */
bool cli_is_terminal(FILE *stream);

/* Nanoseconds of CLOCK_REALTIME in the local zone. */
struct cli_time {
	char text[sizeof("2031-04-05 06:07:08")];
};
struct cli_time cli_local_time(int64_t time_ns);

enum cli_colour {
	COLOUR_RESET,
	COLOUR_BOLD,
	COLOUR_DIM,
	COLOUR_REVERSE,
	COLOUR_RED,
	COLOUR_GREEN,
	COLOUR_YELLOW,
	COLOUR_BLUE,
	COLOUR_MAGENTA,
	COLOUR_CYAN,
};

/* The escape sequence; "" off a terminal and under NO_COLOR. Write it with fputs() or printf(). */
const char *cli_colour(FILE *stream, enum cli_colour colour);
