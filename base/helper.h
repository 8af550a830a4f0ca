/* helper.h - finding the other executables of scratchfs. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* Fills an empty buffer with its path: beside the running one, or in the libexec directory. */
int helper_find(const char *name, struct buffer *path, struct error *err);
