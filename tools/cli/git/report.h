/* report.h - what git has to say of a session: its base, its commits, and where they went. */
#pragma once

#include <jansson.h>

#include "session/api/changes/review.h"
#include "tools/cli/cli.h"

/* The "git" object of status and commit. */
json_t *git_report_json(const struct git_report *git);

/* On stdout: the base, the new commits, and the paths that only they touch. */
void git_report_print(const struct git_report *git, const char *workspace);

/* The commands that go with the notes, before a commit or after it. */
void git_report_advise(FILE *stream, const struct git_report *git, const char *session,
		       bool is_committed);

/* All that `commit --branch` prints. */
void git_report_delivery(const struct cli_args *args, const struct session *session,
			 const struct git_report *git, bool dry_run);

/* A canonical path as the user would type it in the workspace. */
const char *git_report_path(const char *path, const char *workspace);
