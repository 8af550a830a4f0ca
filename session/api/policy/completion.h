/* completion.h - what a path that is being typed means on the host, and how it may go on. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/string_list.h"

#define COMPLETIONS_MAX 50

struct completion {
	struct buffer resolved; /* as a rule would hold it */
	bool exists;
	struct string_list directories; /* the first whose paths start with it, in order */
};

/* Fills a zeroed result, which is freed even after a failure. */
int api_complete_path(const char *typed, struct completion *result, struct error *err);

void completion_free(struct completion *result);
#define scoped_completion scoped(completion_free) struct completion
