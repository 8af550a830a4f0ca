/* substitutes.h - what a session that holds its base is shown in place of the host's files. */
#pragma once

#include "base/buffer.h"

struct substitute {
	const char *path;   /* on the host, and canonical */
	const char *source; /* a real file or directory that stands for it; "" if it is absent */
};

/* A zeroed struct is that of a session that follows the host. */
struct substitutes {
	bool holds;
	struct substitute *items; /* in tree order */
	size_t count, capacity;
	struct buffer text;
};

/* Fills a zeroed struct from pairs of strings. 0 or -ENOMEM. */
int substitutes_parse(const char *pairs, size_t size, struct substitutes *substitutes);
void substitutes_free(struct substitutes *substitutes);

/* The first at or beneath a path, or NULL. The others follow it. */
const struct substitute *substitutes_within(const struct substitutes *substitutes,
					    const char *path);
