/* child.h - the processes that the server starts. Any call may come from any thread. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* A zeroed struct is empty. */
struct child_result {
	int status;
	struct buffer out, messages; /* stdout and stderr */
};

void child_result_free(struct child_result *result);
#define scoped_child_result scoped(child_result_free) struct child_result

/* Runs a command line of scratchfs to its end, with `input` on its stdin. */
int child_run_command(const char *const *argv, const char *input, struct child_result *result,
		      struct error *err);

/* Has $BROWSER, or on a desktop xdg-open, show the link, and does not wait. */
int child_start_browser(const char *link, struct error *err);
