/*
 * counts.h - how much a session has changed, without reading its layer every time.
 *
 * The last count is remembered in a file, which a daemon removes as it starts. One that was made
 * beside a daemon holds only for its revision.
 */
#pragma once

#include "journal/changes/summary.h"
#include "session/client/layer.h"

/* What a tally has beside its counts. Each takes the helper's libraries. */
enum tally_part {
	TALLY_LINES = 1 << 0,
	TALLY_SUMMARY = 1 << 1,
};

struct tally {
	unsigned parts;
	struct change_counts counts;
	size_t lines_added, lines_removed;
	char summary[1024];
};

/* Annotates a list from changes_load(), and fills in its parts. */
struct counter {
	unsigned parts;
	int (*count)(struct change_list *list, struct tally *tally, struct error *err);
};

/* Reads the layer if need be; -EBUSY while another command has it. `counter` may be NULL. */
int counts_get(struct session *session, const struct counter *counter, struct tally *ret,
	       struct error *err);

/* Never reads the layer. False unless a tally with those parts is remembered, and still holds. */
bool counts_recall(struct session *session, unsigned parts, struct tally *ret);

/* layer_drop_session(), if it has no changes. */
int counts_drop_if_none(struct session *session, struct error *err);

/* Best effort, for a layer that is open for reading. */
void counts_remember(const struct layer *layer, const struct tally *tally);

/* 1 if a byte of them has changed. A file that is cut short or mixed is no damage. */
int counts_check(int dir_fd, bool removes);

static inline size_t counts_total(const struct change_counts *counts)
{
	return counts->workspace + counts->outside + counts->temp;
}
