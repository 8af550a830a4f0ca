/* menu.h - the questions that are asked about one file, or about anything that is taken whole. */
#pragma once

#include "session/api/changes/review.h"

enum menu_answer {
	ANSWER_NONE,
	ANSWER_YES,
	ANSWER_NO,
};

/* After `q` or the end of input, all that is left is declined without asking. */
struct menu {
	bool quit;
};

/* Asks "Commit WHAT?", and returns ANSWER_YES or ANSWER_NO. */
enum menu_answer menu_ask_whole(struct menu *menu, const char *what);

/* Shows each hunk and asks about it. Adds the old text, with what was accepted, to `chosen`. */
int menu_ask_hunks(struct menu *menu, struct hunks *hunks, struct buffer *chosen,
		   struct error *err);
