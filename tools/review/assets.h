/* assets.h - the files of tools/review/page/, compiled in. */
#pragma once

struct asset {
	const char *name, *text;
};

/* Ends with an empty entry. */
extern const struct asset assets[];
