#include "overlay/store/fsck/report.h"

#include <string.h>

#include "base/array.h"

int fsck_report_add(struct fsck_report *report, const char *path, const char *what,
		    const char *remedy)
{
	for (size_t i = 0; !path && i < report->kept; i++)
		if (!report->problems[i].path && strcmp(report->problems[i].what, what) == 0)
			return 0;
	if (report->count++ >= FSCK_PROBLEMS_KEPT)
		return 0;
	if (array_reserve(report->problems, report->capacity, report->kept + 1) < 0)
		return -ENOMEM;

	char *copy = path ? strdup(path) : NULL;
	if (path && !copy)
		return -ENOMEM;
	report->problems[report->kept++] = (struct fsck_problem){ copy, what, remedy };
	return 0;
}

void fsck_report_free(struct fsck_report *report)
{
	for (size_t i = 0; i < report->kept; i++)
		free(report->problems[i].path);
	free(report->problems);
	*report = (struct fsck_report){ 0 };
}

int fsck_report_snapshots(struct fsck_report *report, const struct fsck_report *found)
{
	if (found->count == 0)
		return 0;
	return fsck_report_add(report, NULL, "a state that is kept for undoing is damaged",
			       "undoing brings back only what is left of it");
}

void fsck_report_forget_paths(struct fsck_report *report)
{
	size_t kept = 0;

	for (size_t i = 0; i < report->kept; i++) {
		if (report->problems[i].path)
			free(report->problems[i].path);
		else
			report->problems[kept++] = report->problems[i];
	}
	report->count = report->kept = kept;
}

void fsck_report_truncate(struct fsck_report *report, size_t count)
{
	while (report->kept > count)
		free(report->problems[--report->kept].path);
	report->count = count;
}
