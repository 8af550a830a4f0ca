/* import.h - a new session from a file that export.h wrote. The host stays as it is. */
#pragma once

#include "session/api/changes/review.h"

struct import_request {
	int fd;
	const char *source; /* what that is, for the log */
	const char *name;   /* NULL for the one that the session had */
	bool outside;	    /* accept changes outside the workspace */
};

struct import_result {
	struct session *session;
	struct review review;
	bool lacks_repository; /* it changes .git, and the workspace has no such directory */
};

/* The workspace is canonical. Fills a zeroed result, which is freed even after a failure. */
int api_import(const char *workspace, const struct import_request *request,
	       struct import_result *result, struct error *err);
void import_result_free(struct import_result *result);
#define scoped_import_result scoped(import_result_free) struct import_result
