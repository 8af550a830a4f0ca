/* contents.h - both sides of a change or a conflict, and their hunks, as JSON. */
#pragma once

#include <jansson.h>

#include "session/api/changes/review.h"

/* No larger side is given. */
#define CONTENTS_SIDE_BYTES_MAX ((size_t)8 << 20)

/* A side that cannot be read is no failure: it says why. */
int contents_describe(const struct change_list *list, const struct change *change, json_t **ret,
		      struct error *err);

/* For a step with content of its own: sets "result", the "host" that it replaces, and "hunks". */
int contents_add_result(json_t *change, const struct plan *plan, const struct step *step,
			struct error *err);

/* Sets "host" and "session", and "hunks" and "rest" if the conflict is about lines. */
int contents_add_conflict(json_t *conflict, const struct plan *plan, const struct step *step,
			  struct error *err);
