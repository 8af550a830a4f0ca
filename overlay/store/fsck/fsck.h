/*
 * fsck.h - checking a layer, and rebuilding a damaged one from what is left.
 *
 * A repair destroys nothing: the old database, and a link to each file of bodies, stay in a
 * directory of the layer's. A change that is lost gives way to the host's version. What has lost
 * only its name turns up in the session, in FSCK_RECOVERED_DIR.
 */
#pragma once

#include "base/scope.h"
#include "overlay/store/store.h"

#define FSCK_RECOVERED_DIR "scratchfs-recovered" /* at the root */
#define FSCK_PROBLEMS_KEPT 1000

struct fsck_problem {
	char *path;	    /* in the session, as far as it is known; or NULL */
	const char *what;   /* is wrong */
	const char *remedy; /* that a repair applies */
};

/* A zeroed struct is an empty report. */
struct fsck_report {
	struct fsck_problem *problems; /* the first FSCK_PROBLEMS_KEPT */
	size_t kept, capacity;
	size_t count;
	uint64_t nodes, entries;
	char backup[32]; /* after a repair, the name of that directory */
};

void fsck_report_free(struct fsck_report *report);
#define scoped_fsck_report scoped(fsck_report_free) struct fsck_report

/*
 * Checks the invariants of rows.h and every body, at this revision and at each snapshot. Opening
 * the store for reading has checked its pages and rows. Finding problems is not a failure.
 */
int fsck_check(struct store *store, uint64_t revision, struct fsck_report *report,
	       struct error *err);

/*
 * Nobody may have the store open. It is atomic, and refuses a newer format. It keeps the problems
 * in the report that have no path, and replaces the others with those that it meets.
 */
int fsck_repair(int dir_fd, struct fsck_report *report, struct error *err);
