/* report.h - what `commit` says about its plan, to a person or as JSON. */
#pragma once

#include "git/transfer/git.h"
#include "tools/cli/changes/load.h"

struct commit_report {
	const struct cli_args *args;
	const struct review *review;
	const struct plan *plan;
	const struct git_report *git;
	bool dry_run;
};

/* A guarded risk that the user has not named. */
bool step_needs_consent(const struct step *step);

/* An ignored tree counts once. */
size_t count_conflicts(const struct plan *plan);

/* Lists the steps that need consent, on stderr. */
void report_risks(const struct commit_report *report);

/* Says what was committed, or under -n what would be. */
void report_success(const struct commit_report *report);

/* Reports the filled `err` with the plan's conflicts, and gives what the command returns. */
int report_refusal(const struct commit_report *report, enum cli_status status, const char *code,
		   struct error *err);
