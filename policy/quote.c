#include "policy/quote.h"

#include <string.h>

#define PLAIN "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,:/@%"

int quote_word(struct buffer *line, const char *word)
{
	if (line->size > 0 && buffer_add_string(line, " ") < 0)
		return -ENOMEM;
	if (*word && !word[strspn(word, PLAIN)])
		return buffer_add_string(line, word);

	int r = buffer_add_string(line, "'");
	for (; r == 0 && *word; word++)
		r = *word == '\'' ? buffer_add_string(line, "'\\''") : buffer_add(line, word, 1);
	return r ?: buffer_add_string(line, "'");
}
