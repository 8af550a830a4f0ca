/* select_file.h - the list of --select: JSON in the form of `status --json`. */
#pragma once

#include "session/api/changes/review.h"

/* Fills an empty choice from `file`, or from stdin for "-". Memory follows what is kept. */
int select_file_read(const char *file, struct choice *choice, struct error *err);
