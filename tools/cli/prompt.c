#include "tools/cli/prompt.h"

#include <ctype.h>
#include <string.h>
#include <termios.h>
#include <unistd.h>

#include "tools/cli/output.h"

bool cli_can_prompt(void)
{
	return isatty(STDERR_FILENO) && tcgetpgrp(STDIN_FILENO) == getpgrp();
}

/* The next line without its spaces, cut to fit. Unbuffered: children share stdin. */
static bool read_answer(char *answer, size_t size)
{
	size_t length = 0;
	unsigned char byte;

	while (TEMP_FAILURE_RETRY(read(STDIN_FILENO, &byte, 1)) == 1) {
		if (byte == '\n') {
			answer[length] = '\0';
			return true;
		}
		if (!isspace(byte) && length + 1 < size)
			answer[length++] = (char)tolower(byte);
	}
	(void)fputc('\n', stderr);
	return false;
}

char cli_prompt(const struct cli_choice *choices, char preset, const char *question)
{
	(void)tcflush(STDIN_FILENO, TCIFLUSH);
	for (;;) {
		char answer[32];

		cli_print(stderr, "%s", question);
		if (!read_answer(answer, sizeof(answer)) || !answer[0])
			return preset;
		for (const struct cli_choice *choice = choices; choice->key; choice++)
			if ((answer[0] == choice->key && !answer[1]) ||
			    strcmp(answer, choice->word) == 0)
				return choice->key;
	}
}
