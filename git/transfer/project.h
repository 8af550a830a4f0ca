/* project.h - a transfer for one working tree, for what is no plain commit. Private. */
#pragma once

#include "git/transfer/transfer.h"

/* Set the transfer's options, plan, report and error, and zero the rest. */
struct project {
	struct transfer transfer;
	struct repository repository;
	const char *tree; /* borrowed */
	struct buffer path, prefix;
	struct checkout *checkout; /* the tree's */
};

/* Finds the repository, without running git. */
int project_find(struct project *project, const struct change_list *list, const char *tree);

/* transfer_open(), and then finds the checkout. */
int project_open(struct project *project);

void project_close(struct project *project);
#define scoped_project scoped(project_close) struct project
