/* fsck.h - checking all that a session has stored, and repairing what can be. */
#pragma once

#include "overlay/store/fsck/fsck.h"
#include "session/client/client.h"

struct fsck_request {
	bool repair; /* needs a session that is not running: cause "repair_while_running" */
};

struct fsck_result {
	struct fsck_report report;
	bool is_repaired; /* all that the report has */
	char *backup;	  /* where the layer as it was is kept, if that was rebuilt */
	char *kept;	  /* where the files of a commit that was given up are, if one was */
};

/*
 * Comes first, since a session whose record is damaged cannot be found. It looks at those of the
 * workspace, and at the one called `name` unless that is NULL.
 */
int api_fsck_records(const char *workspace, const char *name, const struct fsck_request *request,
		     struct fsck_result *result, struct error *err);

/*
 * Finding problems is not a failure. The session need not be fit to open, and must not be attached.
 * Adds to a result that starts zeroed, and is freed even after a failure.
 */
int api_fsck(struct session *session, const struct fsck_request *request,
	     struct fsck_result *result, struct error *err);

/* Only the history of a workspace that has no session. -ENOENT if it has none. */
int api_fsck_history(const char *workspace, const struct fsck_request *request,
		     struct fsck_result *result, struct error *err);

void fsck_result_free(struct fsck_result *result);
#define scoped_fsck_result scoped(fsck_result_free) struct fsck_result
