/*
 * new_links.h - the names that a commit gave to files which the host had already. Private.
 *
 * An undo removes such a name and keeps nothing of it, since the file has another.
 */
#pragma once

#include "journal/commit/publish/script.h"

/* Starts zeroed. The caller frees `items`. */
struct new_links {
	struct new_link_count *items;
	size_t count, capacity;
};

/* 0 or -ENOMEM. */
int new_links_count(struct new_links *links, const struct script *script);

/* Whether what is `found` where the commit moved or linked `arrived`, would outlive an undo. */
bool new_links_may_go(const struct new_links *links, const struct fingerprint *arrived,
		      const struct fingerprint *found);
