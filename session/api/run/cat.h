/* cat.h - a regular file as a session sees it now, whether or not that is running. */
#pragma once

#include "session/api/run/wait.h"

#define CAT_OFFSET_MAX ((uint64_t)INT64_MAX / 2)

struct cat_request {
	const char *path; /* as a user types it; its symlinks are resolved in the session */
	uint64_t offset;
	size_t limit; /* the most bytes to give; 0 for all */
	struct sink output;
};

struct cat_result {
	uint64_t size; /* of the file, when it was found */
	uint64_t end;  /* the offset after what was given */
};

/* -ESTALE if the file is replaced meanwhile. */
int api_cat(struct session *session, const struct cat_request *request, struct cat_result *result,
	    struct error *err);
