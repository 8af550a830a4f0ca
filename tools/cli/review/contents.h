/* contents.h - both sides of one change, and their hunks, for the review page. */
#pragma once

#include <jansson.h>

#include "journal/changes/changes.h"

/* The page is given no side that is larger. */
#define CONTENTS_SIDE_BYTES_MAX ((size_t)8 << 20)

/* A side that cannot be read is no failure: it says why. */
int contents_describe(const struct change_list *list, const struct change *change, json_t **ret,
		      struct error *err);
