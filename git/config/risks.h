/* risks.h - which changes to git's files would have git run a command on the host. */
#pragma once

#include "journal/changes/changes.h"

/*
 * Adds RISK_GIT_HOOK, RISK_GIT_COMMAND and RISK_GIT_CONFIG to the records
 * that have them: in git directories under any name, in the user's and the system's configuration,
 * in files that those include, and wherever core.hooksPath points.
 */
int git_risks_assess(struct change_list *list, struct error *err);
