/* toolset.h - the tools that an agent gets, and the sessions that they reach. */
#pragma once

#include <jansson.h>

#include "base/string_list.h"
#include "session/api/run/enter.h"

/* The most that a tool's result holds of what it printed. */
#define TOOL_OUTPUT_BYTES 32768

/* All that comes from the server's command line, which no tool can change. */
struct toolset {
	struct enter_request enter; /* of the server's own session */
	const char *directory;	    /* where commands and relative paths start */
	struct string_list forks;   /* the names of the sessions that its tools have made */
};

enum parameter_type {
	PARAMETER_TEXT,	 /* without NUL */
	PARAMETER_BYTES, /* a string of any content */
	PARAMETER_COUNT, /* a whole number from 0 */
	PARAMETER_FLAG,
};

struct parameter {
	const char *name;
	enum parameter_type type;
	bool required;
	const char *description;
};

struct tool_call {
	const struct toolset *toolset;
	struct enter_request enter; /* of the session that is meant */
	const json_t *arguments;    /* checked against the tool's parameters */
};

struct tool {
	const char *name, *description;
	const struct parameter *parameters; /* ends with an empty entry; "session" needs none */
	bool only_reads;
	bool forks; /* if it succeeds, its "name" is a session that tools may reach */

	/* Runs in a process of its own, and prints its result. More than 0 is a failure too. */
	int (*run)(const struct tool_call *call, struct error *err);
};

/* Ends with an empty entry. */
extern const struct tool tools[];

/* NULL if there is none. */
const struct tool *toolset_find(const char *name);

/* The result of "tools/list". */
json_t *toolset_describe(void);

/* Checks the arguments, which may be NULL, and runs the tool. */
int toolset_run(const struct toolset *toolset, const struct tool *tool, const json_t *arguments,
		struct error *err);

/* An argument, or NULL, 0 or false if it was not given. */
const char *tool_text(const struct tool_call *call, const char *name);
uint64_t tool_count(const struct tool_call *call, const char *name);
bool tool_flag(const struct tool_call *call, const char *name);
