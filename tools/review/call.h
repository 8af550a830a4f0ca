/*
 * call.h - the page's calls, each of which runs one command of scratchfs with --json.
 *
 * The server itself never reads or changes a session, so the page can do nothing in another way
 * than the command line does. A call is a JSON object:
 *
 *   command    its name
 *   flags      by long name: a string, or true
 *   operands   each as {"path"}, with path_base64 if it is not UTF-8
 *   input      optional: JSON for the command's stdin
 *
 * Invariants
 *   CALL1  Only what the command tables mark for the page can be called or given (cli.h).
 *   CALL2  Nothing is left to a default. A command that acts names its session, every CLI_PAGE_MUST
 *          flag is given, and so is every operand, up to a list of them that may be empty.
 *   CALL3  A FILE is the call's own input, so the page names no file to be read or written.
 */
#pragma once

#include <jansson.h>

#include "base/buffer.h"
#include "base/error.h"

/* Gives the helper's command tables. */
int call_load_commands(json_t **ret, struct error *err);

/*
 * Fills the empty `answer` with the lines that the command printed, and then one that has its
 * "status" and "messages". -EINVAL for a call that the page may not make.
 */
int call_run(const json_t *commands, const char *workspace, const struct buffer *request,
	     struct buffer *answer, struct error *err);
