/* flags.h - the policy's options, which `run`, `start` and `policy` share. */
#pragma once

#include "policy/policy.h"
#include "tools/cli/cli.h"

/* For a command's `shared_flags`. */
extern const struct cli_flag policy_flags[];

/* Fills a zeroed request from the command line. It borrows `args` and `workspace`. */
int cli_policy_request(const struct cli_args *args, const char *workspace,
		       struct policy_request *request, struct error *err);

void cli_policy_request_free(struct policy_request *request);
#define scoped_policy_request scoped(cli_policy_request_free) struct policy_request
