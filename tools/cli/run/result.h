/* result.h - what this folder's commands share in rendering their results. */
#pragma once

#include "session/api/run/run.h"
#include "session/client/counts.h"
#include "tools/cli/json.h"

/* With "session" and "id", which are null for a NULL session. */
json_t *result_new(const struct session *session);

void result_set_outcome(json_t *result, const struct run_result *outcome);

/* Empties the file before anything runs, so that an old result never passes for the new one. */
int result_open(const char *path, int *ret_fd, struct error *err);

/* Does nothing for an `fd` of -1. */
int result_write(int fd, const json_t *result, struct error *err);

struct cell {
	char text[64];
};

/* The time since then, by CLOCK_REALTIME, as in "3h". */
struct cell result_age(int64_t since_ns);

/* For a struct sink: writes to stdout at once, and escapes what a terminal would obey. */
int result_print_content(void *context, const char *data, size_t size, struct error *err);

/* The line that ends `run`. */
void result_say_summary(const struct session *session, const struct policy *policy,
			const struct change_counts *counts, const char *line);
