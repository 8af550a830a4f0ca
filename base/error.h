/*
 * error.h - failures that a person will read.
 *
 * A function that takes a struct error last fills it whenever it returns a negative errno.
 * Messages hold paths as raw bytes: whoever prints one escapes it.
 */
#pragma once

#include <errno.h>

/* Lives on the caller's stack: reporting never allocates, and there is nothing to free. */
struct error {
	int code;	    /* positive errno; 0 while unset */
	char message[1024]; /* outermost context first */
	char cause[32];	    /* see error_because(); empty while unset */
};

/*
 * Names the kind of failure, as in "session_busy". A library knows no command or flag, so it
 * gives only this, and tools/cli/hints/ has the words for the way on.
 */
void error_because(struct error *err, const char *cause);

/* The work of the macros below. "%m" is the text of the error's code. */
void error_format(struct error *err, int code, const char *fmt, ...)
	__attribute__((format(printf, 3, 4)));
void error_prefix(struct error *err, const char *fmt, ...) __attribute__((format(printf, 2, 3)));

/* Always negative. Inline, so that compilers and analysers can see that too. */
static inline int error_result(const struct error *err)
{
	int result = -err->code;

	return result < 0 ? result : -1;
}

/* Both give -code, so a failure is a single return statement. `code` may have either sign. */
#define error_set(err, code, ...) (error_format(err, code, __VA_ARGS__), error_result(err))
#define error_wrap(err, ...) (error_prefix(err, __VA_ARGS__), error_result(err))
#define error_no_memory(err) error_set(err, ENOMEM, "out of memory")

/* -errno after a failed call, and never 0. */
static inline int negative_errno(void)
{
	int result = -errno;

	return result < 0 ? result : -EIO;
}
