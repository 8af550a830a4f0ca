/*
 * capture.h - the bodies' part in a checkpoint.
 *
 * Use: capture_begin(), capture_sync(), capture_write() within the transaction, capture_settle()
 * once that is committed, and in any case capture_free(), which queues again what was not settled.
 * Bodies go on changing all the while: a capture records each as it was at one moment.
 */
#pragma once

#include "overlay/store/large/large_rows.h"
#include "overlay/store/layer/bodies.h"
#include "overlay/store/revisions/versions.h"

struct captured {
	struct body *body; /* a reference */
	struct large *large;
	struct large_capture *chunks; /* of that */
	struct body_row row;
};

/* A zeroed struct may be freed. */
struct capture {
	struct bodies *bodies;
	struct captured *items; /* by id */
	size_t count, capacity;
	struct large *replaced;
	struct pack_range packs;

	struct body_row *written; /* every row that the transaction changed */
	size_t written_count, written_capacity;
	bool leaves_garbage, settled;
};

/* Captures the queued bodies, and those of the batches that have no row yet. */
int capture_begin(struct capture *capture, struct bodies *bodies, const struct batch *batches);
int capture_sync(struct capture *capture);

/* Writes the rows of the captured and the mentioned bodies, and counts their files' bytes. */
int capture_write(struct capture *capture, struct txn *txn, struct body_mentions *mentions,
		  struct layer_header *header);
void capture_settle(struct capture *capture);
void capture_free(struct capture *capture);
