/* report.h - what `commit` says about its plan, to a person or as JSON. */
#pragma once

#include "session/api/changes/commit.h"
#include "tools/cli/cli.h"

struct commit_report {
	const struct cli_args *args;
	const struct commit_result *result;
	bool dry_run, with_contents;
};

/* Lists the steps that need consent, on stderr. */
void report_risks(const struct commit_report *report);

/* Says what was committed, or under -n what would be. */
int report_success(const struct commit_report *report, struct error *err);

/* Reports the filled `err` with the plan's conflicts, and gives what the command returns. */
int report_refusal(const struct commit_report *report, struct error *err);
