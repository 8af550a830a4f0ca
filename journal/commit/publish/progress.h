/* progress.h - showing how far a commit has got, and stopping it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"

struct progress {
	/* May be NULL. It is called for every file. Returning false rolls the commit back. */
	bool (*report)(const char *phase, size_t done, size_t total);
};

static inline int progress_report(const struct progress *progress, const char *phase, size_t done,
				  size_t total, struct error *err)
{
	if (progress->report && !progress->report(phase, done, total))
		return error_set(err, ECANCELED, "interrupted; the host is as it was");
	return 0;
}
