#include "sandbox/stdio/screen.h"

#include <string.h>

/* 'h' follows to enter the alternate screen, and 'l' to leave it. */
static const char switching[] = "\033[?1049";

void screen_follow(struct screen *screen, const char *output, size_t size)
{
	const char *end = output + size;

	for (const char *at = output; at < end; at++) {
		if (screen->matched == 0 && !(at = memchr(at, switching[0], (size_t)(end - at))))
			break;
		if (screen->matched == strlen(switching) && (*at == 'h' || *at == 'l'))
			screen->is_alternate = *at == 'h';
		if (*at && *at == switching[screen->matched])
			screen->matched++;
		else
			screen->matched = *at == switching[0];
	}
	if (size > 0)
		screen->is_in_line = end[-1] != '\n';
}
