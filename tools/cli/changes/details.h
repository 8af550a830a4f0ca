/* details.h - what `status --details` adds, for a program that draws the list. */
#pragma once

#include <jansson.h>

#include "session/api/changes/review.h"

/* Adds to a change's object. It has "bytes" only if there is content to compare. */
void details_add(json_t *object, const struct change_list *list, const struct change *change);

/* By name: each risk's description, and whether it stops a commit. */
json_t *details_of_risks(void);
