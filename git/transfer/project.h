/* project.h - a transfer in the workspace's own repository, for what is no plain commit. Private.
 */
#pragma once

#include "git/transfer/transfer.h"

/* Set the transfer's options, plan, report and error, and zero the rest. */
struct project {
	struct transfer transfer;
	struct repository repository;
	struct buffer path, prefix;
	struct checkout *checkout; /* the workspace's */
};

/* Finds the repository, without running git. */
int project_find(struct project *project, const struct change_list *list);

/* transfer_open(), and then finds the checkout. */
int project_open(struct project *project);

void project_close(struct project *project);
#define scoped_project scoped(project_close) struct project
