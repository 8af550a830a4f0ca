/* report.h - filling a struct fsck_report. All return 0 or -ENOMEM. */
#pragma once

#include "overlay/store/fsck/fsck.h"

/* Copies the path, which may be NULL. A problem with no path is added only once. */
int fsck_report_add(struct fsck_report *report, const char *path, const char *what,
		    const char *remedy);

/* What was found in the snapshots is one problem, since users know them only through undo. */
int fsck_report_snapshots(struct fsck_report *report, const struct fsck_report *found);

/* Keeps only the problems that have no path. */
void fsck_report_forget_paths(struct fsck_report *report);

/* Keeps the first `count`, which is at most FSCK_PROBLEMS_KEPT. */
void fsck_report_truncate(struct fsck_report *report, size_t count);
