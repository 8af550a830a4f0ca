/*
 * inifile.h - reading INI files as people save them. Private to policy/.
 *
 * It takes a byte order mark, any line ends, indentation, comments, quotes and long lines. What
 * could be read in two ways is an error that names the line.
 */
#pragma once

#include <stdbool.h>

#include "base/buffer.h"
#include "base/error.h"

#define INIFILE_BLANKS " \t"

/* Far above any real configuration. */
#define INIFILE_BYTES_MAX ((size_t)1 << 20)

struct inifile_entry {
	const char *section; /* "" before the first */
	const char *name;    /* NULL for a section's heading */
	const char *value;   /* without quotes or comment */
	unsigned line;
	bool is_quoted;
};

typedef int inifile_handler(void *context, const struct inifile_entry *entry, struct error *err);

/* Fills an empty buffer from a regular file. -ENOENT, with `err` filled, if there is none. */
int inifile_read(const char *path, struct buffer *text, struct error *err);

/* Errors, the handler's too, start with "NAME:LINE". */
int inifile_parse(const char *name, const struct buffer *text, inifile_handler *handle,
		  void *context, struct error *err);

/* Cuts the quotes, or the comment, off a value in place. NULL, with `err` filled, if in doubt. */
char *inifile_unquote(char *value, struct error *err);
