/* inside.h - asking the daemon from inside its session. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

struct inside_answer {
	int status;
	struct buffer out, err;
};

/* Has a command line run outside, less argv[0], and fills a zeroed answer. */
int inside_ask(char *const *words, struct inside_answer *answer, struct error *err);
void inside_answer_free(struct inside_answer *answer);
