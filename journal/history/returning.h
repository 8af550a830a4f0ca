/* returning.h - the times of the sources that an undo gives back to the host. Private. */
#pragma once

#include "journal/commit/publish/transaction.h"

/*
 * Makes them newer than all that was built from the committed ones, in the order that they had.
 * The script has been inverted, and has not run.
 */
int returning_bring_forward(struct transaction *transaction, struct error *err);
