#include "tools/cli/suggest.h"

#include <string.h>
#include <sys/param.h>

/* Longer than any command or flag. */
#define WORD_MAX 32

/* The fewest insertions, deletions, replacements and swaps of neighbours that turn a into b. */
static size_t edit_distance(const char *a, size_t a_length, const char *b, size_t b_length)
{
	size_t cost[WORD_MAX + 1][WORD_MAX + 1] = { 0 };

	for (size_t i = 0; i <= a_length; i++) {
		for (size_t j = 0; j <= b_length; j++) {
			if (i == 0 || j == 0) {
				cost[i][j] = i + j;
				continue;
			}
			cost[i][j] = MIN(MIN(cost[i - 1][j], cost[i][j - 1]) + 1,
					 cost[i - 1][j - 1] + (a[i - 1] != b[j - 1]));
			if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
				cost[i][j] = MIN(cost[i][j], cost[i - 2][j - 2] + 1);
		}
	}
	return cost[a_length][b_length];
}

void suggestion_consider(struct suggestion *suggestion, const char *word)
{
	size_t length = strlen(word), distance = 1;

	if (suggestion->length < 2 || suggestion->length > WORD_MAX || length > WORD_MAX)
		return;
	if (strncmp(word, suggestion->typed, suggestion->length) != 0)
		distance = edit_distance(suggestion->typed, suggestion->length, word, length);
	if (distance > (length > 4 ? 2 : 1))
		return;

	if (!suggestion->best || distance < suggestion->distance) {
		suggestion->best = word;
		suggestion->distance = distance;
	}
}
