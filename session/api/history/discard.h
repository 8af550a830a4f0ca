/* discard.h - dropping some of a session's changes, or the session itself. */
#pragma once

#include "session/api/changes/hold.h"
#include "session/api/changes/review.h"

struct discard_request {
	const struct selection_options *selection; /* NULL for the whole session */
	uint64_t expect; /* if not 0, refuse unless that revision showed the same changes */
	bool purge;	 /* keep no way back */
	bool dry_run;
};

/* Close it even after a failure. */
struct discard_result {
	struct session_hold hold;
	struct review review; /* has what is chosen; closed once a whole session has gone */
	uint64_t count;	      /* of the chosen changes */
	uint64_t entry;	      /* of the history, or 0 */

	/* What was dropped outside the workspace, caches aside: the tops of trees, as people read
	 * them */
	struct discard_place {
		char *path, *name;
		size_t count;
	} * outside;
	size_t outside_count;

	size_t commits_kept; /* of a purged session; they can still be undone */
	struct error untidy; /* if its code is set, a failure afterwards that harms nothing */
};
#define NO_DISCARD_RESULT ((struct discard_result){ .hold = NO_HOLD })

void discard_result_close(struct discard_result *result);
#define scoped_discard_result scoped(discard_result_close) struct discard_result

/* A whole session is stopped first. To purge one, it may be on the discarded shelf already. */
int api_discard(struct session *session, const struct discard_request *request,
		struct discard_result *result, struct error *err);
