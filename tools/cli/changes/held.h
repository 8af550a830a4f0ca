/* held.h - telling a person what a plain commit holds back, and how to take it. */
#pragma once

#include <stdio.h>

#include "session/api/changes/review.h"

/* A line for each on stderr, and then held_print_advice(). Prints nothing if none is held. */
void held_print(const struct review *review);

/* The ways to commit them. */
void held_print_advice(FILE *stream, const struct change_list *list);

/* Adds the item's name, safe for a terminal. 0 or -ENOMEM. */
int held_add_name(struct buffer *out, const struct review *review, const struct held_item *item);
