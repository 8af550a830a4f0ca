/* returning.h - the times that keep `make` right on the host after an undo. Private. */
#pragma once

#include "journal/commit/publish/transaction.h"

/*
 * Makes them newer than all that was built from the committed ones, in the order that they had.
 * The script has been inverted, and has not run.
 */
int returning_bring_forward(struct transaction *transaction, struct error *err);

/*
 * Where the undo has taken a source away and left no newer one, dates back what the host has linked
 * since `commit_ns`. The script has run. A product that cannot be dated stays as it is.
 */
void returning_outdate_products(const struct transaction *transaction, int64_t commit_ns);
