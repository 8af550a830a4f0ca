/* diffstat.h - a patch as a line and a bar for each file. */
#pragma once

#include "session/api/changes/diff.h"

/* Prints on stdout, with a last line of totals. The patch must not be empty. */
int diffstat_print(const struct patch *patch, struct error *err);
