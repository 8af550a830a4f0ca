/* suggest.h - "did you mean": the known word that is nearest to a mistyped one. */
#pragma once

#include <stddef.h>

/* Set `typed` and `length`, and consider each known word. */
struct suggestion {
	const char *typed;
	size_t length;
	const char *best; /* NULL while nothing is near */
	size_t distance;
};

void suggestion_consider(struct suggestion *suggestion, const char *word);
