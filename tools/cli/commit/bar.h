/* bar.h - a progress bar on a terminal, and Ctrl-C as a request to roll back. */
#pragma once

#include "session/api/changes/commit.h"

/* From here on SIGINT, SIGTERM and SIGHUP stop the work at its next report. */
struct progress bar_start(bool quiet);

/* Clears the bar, if one was started, and lets those signals end the process again. */
void bar_finish(void);
