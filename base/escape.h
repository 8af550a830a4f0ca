/*
 * escape.h - untrusted bytes made safe to show.
 *
 * Unsafe are control characters (C0, DEL and C1), bytes that are not UTF-8, and the characters
 * that reorder text, break a line or cannot be seen. Everything else is kept, whatever the locale.
 * Calls that add to a buffer return 0 or -ENOMEM.
 */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "base/buffer.h"

/* A file name as git shows it: as it is, or if need be in double quotes with C escapes. */
int escape_name(struct buffer *out, const char *name);

/* The same for a patch's headers, where every byte beyond ASCII is escaped too. */
int escape_name_ascii(struct buffer *out, const char *name);

/* A message, kept on one line: what is unsafe becomes \n, \x1b or \u202e. Adds no quotes. */
int escape_line(struct buffer *out, const char *text);

/* As escape_line(), straight to a stream and without allocating. */
void escape_print(FILE *stream, const char *text);

/* A file's content: as escape_line(), but newlines and tabs stay. */
int escape_content(struct buffer *out, const char *data, size_t size);

bool utf8_is_valid(const char *data, size_t size);

/* The width of escaped text on a terminal. For one thread at a time. */
size_t utf8_columns(const char *text);
