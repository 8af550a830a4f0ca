/* news.h - telling of refusals while the command runs, so that a retry is no silent hang. */
#pragma once

#include <jansson.h>

#include "sandbox/common/command.h"
#include "session/state/session.h"

struct news {
	struct command_news calls;
	const struct session *session;
	uint64_t mark; /* how far the log has been read */
	json_t *due, *told;
};

/* `mark` is from cli_refusals_mark(). Gives what the command is to have. */
struct command_news *news_open(struct news *news, const struct session *session, uint64_t mark);

/* Takes those that were told out of an array of refusals. Accepts a zeroed struct, as do the
 * next two. */
void news_drop_told(const struct news *news, json_t *refusals);

/* Prints what is left of them, for a command that ended with this status. */
void news_tell_rest(const struct news *news, json_t *refusals, int status);

void news_free(struct news *news);
