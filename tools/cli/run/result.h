/* result.h - the outcome of `run` or `start` as JSON, for --result and --json. */
#pragma once

#include "session/client/job.h"
#include "tools/cli/json.h"

/* With "session" and "id", which are null for a NULL session. */
json_t *result_new(const struct session *session);

void result_set_outcome(json_t *result, const struct job_outcome *outcome);

/* Empties the file before anything runs, so that an old result never passes for the new one. */
int result_open(const char *path, int *ret_fd, struct error *err);

/* Does nothing for an `fd` of -1. */
int result_write(int fd, const json_t *result, struct error *err);
