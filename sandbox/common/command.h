/* command.h - what is run in a sandbox, and how it ended. */
#pragma once

#include <stdbool.h>

#define COMMAND_FAILED 125
#define COMMAND_NOT_EXECUTABLE 126
#define COMMAND_NOT_FOUND 127
#define COMMAND_SIGNAL_BASE 128

/* Lines of the caller's own for stderr, while the command runs. */
struct command_news {
	bool (*is_due)(struct command_news *news); /* asked about once a second */
	void (*tell)(struct command_news *news);   /* once that cannot garble the screen */
};

struct command {
	char *const *argv; /* argv[0] is looked up inside, in envp's PATH */
	char *const *envp; /* the whole environment */
	const char *directory;
	struct command_news *news; /* or NULL */
	const char *title;	   /* listed in place of the arguments, or NULL */
};

/* Filled on failure too. */
struct command_result {
	bool started;
	int status;	  /* what `run` exits with */
	int signal;	  /* that killed it, or 0 */
	bool cut_off;	  /* ended from outside: by sandbox_kill_all(), or with the session */
	bool interrupted; /* died of Ctrl-C at the caller's terminal */
};
