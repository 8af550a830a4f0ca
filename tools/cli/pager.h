/* pager.h - showing long output a screen at a time. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

/*
 * Sends stdout through $PAGER, or less, if it is a terminal. The framework waits for the pager
 * after the command has returned, and so after it has let go of the session.
 */
void cli_pager_start(void);
void cli_pager_finish(void);

/* Whether what is written to stdout, or to stderr, goes to the pager now. */
bool cli_pager_shows(FILE *stream);
