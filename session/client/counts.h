/*
 * counts.h - how many changes a session has, without reading its layer every time.
 *
 * The counts of a session with no daemon are remembered in a file, which whoever opens the layer
 * for writing removes first.
 */
#pragma once

#include "journal/changes/summary.h"
#include "session/client/layer.h"

/*
 * Sets what takes git's noise out of a change list. A process without it may count too many, and
 * what it remembers is not used by a process that has it.
 */
void counts_refine_with(int (*refine)(struct change_list *list, struct error *err));

/* Reads the layer if need be. -EBUSY, rather than waiting, while another command has it. */
int counts_get(struct session *session, struct change_counts *ret, struct error *err);

/* Best effort, for the counts of a layer that is open for reading. */
void counts_remember(const struct layer *layer, const struct change_counts *counts);

static inline size_t counts_total(const struct change_counts *counts)
{
	return counts->workspace + counts->outside + counts->temp;
}
