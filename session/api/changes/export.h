/*
 * export.h - a session's changes in a file that leaves the machine.
 *
 * It holds what a commit would take, but nothing that git ignores unless that is named or asked
 * for, and none of git's configuration that has a credential.
 */
#pragma once

#include "git/transfer/git.h"
#include "session/api/changes/review.h"

enum export_format {
	EXPORT_SESSION,
	EXPORT_PATCH,
	EXPORT_OCI,
	EXPORT_BUNDLE,
	EXPORT_FORMATS,
};

extern const char *const export_format_names[EXPORT_FORMATS];

struct export_request {
	struct selection_options selection; /* its paths, excludes, directory and scope */
	bool take_ignored;
	enum export_format format;
	const char *message; /* for a bundle's last commit, or NULL */
	int fd;		     /* on a terminal, a patch is escaped */
	const char *target;  /* what that is, for the log */
};

struct export_result {
	struct review review;
	size_t omitted;	    /* chosen changes that the format cannot hold in full */
	size_t git_omitted; /* those of them that are in a repository, which a patch lacks */
	size_t outside, kept_private; /* changes that were left out for those reasons */
	bool from_root;		      /* a patch's paths start at "/" */
	struct string_list stale;     /* paths of a patch that the host has changed since */
	struct git_report git;	      /* of a bundle; its notes say what that lacks */
};

/* Fills a zeroed result, which borrows from both arguments and is freed even after a failure. */
int api_export(struct session *session, const struct export_request *request,
	       struct export_result *result, struct error *err);
void export_result_free(struct export_result *result);
#define scoped_export_result scoped(export_result_free) struct export_result
