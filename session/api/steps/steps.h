/* steps.h - the timeline of what a session's commands did, one step at a time. */
#pragma once

#include "base/string_list.h"
#include "journal/changes/pattern.h" /* makes a typed path canonical */
#include "session/state/session.h"
#include "session/steps/timeline.h"

struct steps_request {
	uint64_t first;	  /* the lowest number; 0 for all */
	const char *path; /* canonical: only the steps that changed it or beneath it, by any name */
};

struct step_summary {
	uint64_t number;
	int64_t time_ns;
	uint64_t before; /* the revision */
	char *command;
	bool under_way;
	bool is_reverted;	     /* taken out, or left behind by a restore */
	size_t counts[STEP_EFFECTS]; /* of the request's path, if it has one */
};

static inline size_t step_changes(const struct step_summary *step)
{
	return step->counts[STEP_ADDED] + step->counts[STEP_MODIFIED] + step->counts[STEP_DELETED];
}

struct steps_result {
	struct step_summary *items; /* the oldest first */
	size_t count, capacity;
};

/* Fills a zeroed result, which is freed even after a failure. */
int api_steps(struct session *session, const struct steps_request *request,
	      struct steps_result *result, struct error *err);
void steps_result_free(struct steps_result *result);
#define scoped_steps_result scoped(steps_result_free) struct steps_result

/* What a step did: the changes between two revisions, at or beneath some paths. */
struct step_extent {
	uint64_t before, after;	  /* the second is 0 for the present */
	struct string_list paths; /* sorted; empty for all */
};

/* Fills a zeroed extent. -ENOENT if there is no such step, or its files are no longer kept. */
int step_find(struct session *session, uint64_t number, struct step_extent *extent,
	      struct error *err);
void step_extent_free(struct step_extent *extent);
#define scoped_step_extent scoped(step_extent_free) struct step_extent
