/*
 * line.h - lines of fields, the form of the stored policy and the audit log.
 *
 * Fields are any bytes but NUL, with tabs between them. '%' and control characters are written as
 * '%' and two hexadecimal digits.
 */
#pragma once

#include "base/buffer.h"

/* Adds a whole line. NULL is an empty field. 0 or -ENOMEM. */
int line_add(struct buffer *text, const char *const *fields, size_t count);

/* Splits a line without its newline, in place. -EBADMSG unless it has exactly `count` fields. */
int line_split(char *line, const char **fields, size_t count);
