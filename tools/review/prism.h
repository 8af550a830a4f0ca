/* prism.h - the syntax highlighter, from the machine's own copy of Prism. */
#pragma once

#include "base/buffer.h"

/* Adds the source of its core and its languages. -ENOENT, adding nothing, if none is installed. */
int prism_read(struct buffer *source);
