/* screen.h - what a command's output has made of the screen. Pure. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* A zeroed struct is a screen that shows lines, with the cursor at the start of one. */
struct screen {
	bool is_alternate; /* a full-screen program has switched to it */
	bool is_in_line;
	size_t matched; /* of the sequence that switches */
};

void screen_follow(struct screen *screen, const char *output, size_t size);
