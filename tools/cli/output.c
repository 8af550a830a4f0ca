#include "tools/cli/output.h"

#include <stdarg.h>
#include <string.h>

#include "base/clock.h"
#include "base/escape.h"
#include "base/scope.h"
#include "tools/cli/hints/hints.h"
#include "tools/cli/pager.h"

static bool silenced;

/* In one write, so that the lines of commands that share a terminal or a log do not mingle. */
__attribute__((format(printf, 3, 0))) static void print_escaped(FILE *stream, const char *prefix,
								const char *fmt, va_list args)
{
	scoped_free char *text = NULL;
	scoped_buffer line = { 0 };
	int length = vasprintf(&text, fmt, args);
	bool ends_line = length > 0 && fmt[strlen(fmt) - 1] == '\n';

	if (length < 0)
		text = NULL;
	if (ends_line)
		text[length - 1] = '\0';
	if (stream == stderr)
		(void)fflush(stdout);
	if (!text || buffer_add_string(&line, prefix ?: "") < 0 || escape_line(&line, text) < 0 ||
	    buffer_add_string(&line, ends_line || prefix ? "\n" : "") < 0)
		(void)fputs("scratchfs: out of memory\n", stderr);
	else
		(void)fputs(line.data, stream);
}

void cli_say(const char *fmt, ...)
{
	va_list args;

	va_start(args, fmt);
	if (!silenced)
		print_escaped(stderr, "", fmt, args);
	va_end(args);
}

void cli_note(const char *fmt, ...)
{
	va_list args;

	va_start(args, fmt);
	if (!silenced)
		print_escaped(stderr, "scratchfs: ", fmt, args);
	va_end(args);
}

void cli_warn(const char *fmt, ...)
{
	va_list args;

	va_start(args, fmt);
	print_escaped(stderr, "scratchfs: ", fmt, args);
	va_end(args);
}

void cli_print(FILE *stream, const char *fmt, ...)
{
	va_list args;

	va_start(args, fmt);
	print_escaped(stream, NULL, fmt, args);
	va_end(args);
}

void cli_print_padded(const char *text, size_t columns)
{
	(void)fputs(text, stdout);
	for (size_t filled = utf8_columns(text); filled < columns; filled++)
		putchar(' ');
}

void cli_print_error(const struct error *err)
{
	cli_warn("%s", err->message);
	if (cli_error_hint(err))
		cli_print(stderr, "hint: %s\n", cli_error_hint(err));
}

void cli_set_quiet(bool quiet)
{
	silenced = quiet;
}

bool cli_is_terminal(FILE *stream)
{
	return cli_pager_shows(stream) || isatty(fileno(stream));
}

struct cli_time cli_local_time(int64_t time_ns)
{
	const time_t seconds = timespec_from_ns(time_ns).tv_sec;
	struct cli_time time = { "" };
	struct tm local;

	if (localtime_r(&seconds, &local))
		(void)strftime(time.text, sizeof(time.text), "%F %T", &local);
	return time;
}

const char *cli_colour(FILE *stream, enum cli_colour colour)
{
	static const char *const sequences[] = {
		[COLOUR_RESET] = "\033[m",     [COLOUR_BOLD] = "\033[1m",
		[COLOUR_DIM] = "\033[2m",      [COLOUR_REVERSE] = "\033[7m",
		[COLOUR_RED] = "\033[31m",     [COLOUR_GREEN] = "\033[32m",
		[COLOUR_YELLOW] = "\033[33m",  [COLOUR_BLUE] = "\033[34m",
		[COLOUR_MAGENTA] = "\033[35m", [COLOUR_CYAN] = "\033[36m",
	};
	const char *no_colour = getenv("NO_COLOR"), *term = getenv("TERM");

	if ((no_colour && *no_colour) || (term && strcmp(term, "dumb") == 0))
		return "";
	return cli_is_terminal(stream) ? sequences[colour] : "";
}
