/*
 * call.h - the page's calls, each of which runs one command of scratchfs with --json.
 *
 * The server itself never reads or changes a session, so the page can do nothing in another way
 * than the command line does. A call is a JSON object:
 *
 *   command   one of those in call.c
 *   flags     by long name: a string, or true
 *   operand   optional; with operand_base64 if it is not UTF-8
 *   input     optional: JSON for the command's stdin
 */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/*
 * Fills the empty `answer` with the lines that the command printed, and then one that has its
 * "status" and "messages". -EINVAL for a call that the page may not make.
 */
int call_run(const char *workspace, const struct buffer *request, struct buffer *answer,
	     struct error *err);
