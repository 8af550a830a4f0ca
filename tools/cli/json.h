/*
 * json.h - the one object that a command prints under --json.
 *
 * Building needs no checks: a process that runs out of memory inside jansson says so and exits.
 */
#pragma once

#include <jansson.h>
#include <stdint.h>

#include "base/buffer.h"
#include "base/error.h"

/* {"version": 1} */
json_t *cli_json_new(void);

/* The same with "session", which is null for NULL. */
json_t *cli_json_about(const char *session);

/* A string from any bytes: what is not UTF-8 becomes U+FFFD. NULL gives null. */
json_t *cli_json_text(const char *text);

/* Sets `key` to the path's text and, if the path is not UTF-8, KEY_base64 to its bytes. */
void cli_json_set_path(json_t *object, const char *key, const char *path);

/* The reverse: adds the bytes. -EINVAL if there are none, or they cannot be a path's. */
int cli_json_get_path(const json_t *object, const char *key, struct buffer *path);

/* Nanoseconds of CLOCK_REALTIME as "2031-04-05T06:07:08Z". */
json_t *cli_json_time(int64_t time_ns);

/* Sets "error", for a command that reports a failure together with other fields. */
void cli_json_set_error(json_t *object, const char *code, const struct error *err);

/* Writes the object to stdout as one line of ASCII, and frees it. */
void cli_json_print(json_t *object);
