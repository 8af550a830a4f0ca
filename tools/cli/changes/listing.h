/* listing.h - the change list as `status` shows it to a person. */
#pragma once

#include "session/api/changes/review.h"

enum listing_form {
	LISTING_FOLDED,
	LISTING_EXPANDED,
};

/* Prints the selected changes on stdout. */
int listing_print(const struct review *review, const struct git_report *git, enum listing_form form,
		  struct error *err);
