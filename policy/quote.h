/* quote.h - words for command lines that are shown to people. */
#pragma once

#include "base/buffer.h"

/* Adds a word, after a space unless it is the first, quoted as a shell needs it. 0 or -ENOMEM. */
int quote_word(struct buffer *line, const char *word);
