#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define ELLIPSIS "..."

/* A message that is too long loses its middle: the cause stands at the end. */
static void store_message(struct error *err, const char *text)
{
	const size_t room = sizeof(err->message) - 1, half = (room - strlen(ELLIPSIS)) / 2;
	size_t length = strlen(text);

	if (length <= room)
		memcpy(err->message, text, length + 1);
	else
		(void)snprintf(err->message, sizeof(err->message), "%.*s" ELLIPSIS "%s", (int)half,
			       text, text + length - half);
}

void error_format(struct error *err, int code, const char *fmt, ...)
{
	char text[16 * sizeof(err->message)];
	va_list args;

	err->code = code ? abs(code) : EIO;
	errno = err->code;
	va_start(args, fmt);
	(void)vsnprintf(text, sizeof(text), fmt, args);
	va_end(args);
	store_message(err, text);
}

void error_because(struct error *err, const char *cause)
{
	int saved = errno;

	(void)snprintf(err->cause, sizeof(err->cause), "%s", cause);
	errno = saved;
}

void error_prefix(struct error *err, const char *fmt, ...)
{
	char context[4 * sizeof(err->message)], text[6 * sizeof(err->message)];
	va_list args;

	va_start(args, fmt);
	(void)vsnprintf(context, sizeof(context), fmt, args);
	va_end(args);
	(void)snprintf(text, sizeof(text), "%s: %s", context, err->message);
	store_message(err, text);
}
