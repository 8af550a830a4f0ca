/* library.h - starting libgit2, and its errors. */
#pragma once

#include "base/error.h"

/* Call it before any of libgit2's functions. Only the first call costs anything. */
int library_start(struct error *err);

/* Fills `err` from libgit2's last failure in this thread, and returns its negative errno. */
int library_error(struct error *err, const char *doing);
