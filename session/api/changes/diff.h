/*
 * diff.h - a session's changes as a patch.
 *
 * The result lists the files. Their text is made one at a time, by diff_format(), so that memory
 * does not grow with the patch.
 */
#pragma once

#include "session/api/changes/review.h"
#include "session/api/steps/steps.h"

struct diff_request {
	struct selection_options selection; /* its paths, directory, choice and scope */
	struct review_span span;
	bool has_step; /* in place of `span`: what the step of this number did */
	uint64_t step;
	uint64_t expected; /* if not 0, the changes must be those of this revision */
	bool binary;	   /* binary files in a form that applies */
	bool ignored;	   /* what git ignores too */
};

struct diff_result {
	struct review review;
	struct step_extent step;
	struct patch patch;
	unsigned flags;
	size_t outside; /* changes that the default scope leaves out */
};

/* Fills a zeroed result, which borrows from both arguments and is freed even after a failure. */
int api_diff(struct session *session, const struct diff_request *request,
	     struct diff_result *result, struct error *err);
void diff_result_free(struct diff_result *result);
#define scoped_diff_result scoped(diff_result_free) struct diff_result

/* Adds a file's part of the patch to `text`, as raw bytes. With no `text` it only counts. */
int diff_format(const struct diff_result *result, size_t index, struct buffer *text,
		struct patch_stat *ret, struct error *err);
