/* prompt.h - asking the person at the terminal. */
#pragma once

#include <stdbool.h>

/* Whether stdin and stderr are a terminal, with this process in its foreground. */
bool cli_can_prompt(void);

struct cli_choice {
	char key;
	const char *word;
};

/*
 * Asks on stderr until the answer is the key or the whole word of one of `choices`, which end with
 * an empty entry, and returns the key. An empty answer, or the end of input, gives `preset`. What
 * was typed before the question is dropped, since it was meant for another program.
 */
char cli_prompt(const struct cli_choice *choices, char preset, const char *question);
