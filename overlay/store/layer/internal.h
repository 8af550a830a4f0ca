/* internal.h - what a store and a batch are made of. Only for overlay/store/. */
#pragma once

#include "overlay/store/db/notes.h"
#include "overlay/store/layer/bodies.h"
#include "overlay/store/revisions/snapshots.h"
#include "overlay/store/store.h"

struct store {
	int dir_fd;
	enum store_access access;
	struct db *_Atomic db; /* NULL until the first checkpoint that writes */
	_Atomic uint64_t next_node, mark;
	struct holds holds;
	struct notes notes;
	struct space space;
	struct intents intents;
	struct bodies bodies;
	pthread_mutex_t lock; /* held to number a device, and by a reader to look for the db */

	pthread_mutex_t rows_lock;	 /* held to write the database */
	struct fingerprint rows_version; /* as this writer left it */

	/* The checkpoint's own */
	struct layer_header header;	 /* as last committed */
	struct snapshot_index snapshots; /* likewise, once `has_snapshots` */
	uint64_t last_used;		 /* what the layer took after the last checkpoint */
	bool has_snapshots;
	bool is_sound;	      /* opened in full, and so may be sealed */
	bool header_is_ahead; /* of its row, since recovering */
	bool is_in_parts;     /* see parts.h */
	bool is_sweeping;     /* the last transaction left some of its sweep */
	int (*prepare)(void *context, struct error *err);
	void *prepare_context;
};

struct batch {
	struct store *store;
	struct batch *prev, *next; /* as in utlist.h */
	uint64_t revision, mark;
	uint64_t step; /* the revision of a step's snapshot, or 0 */
	int64_t step_time_ns;
	bool is_logged, ends_parts;
	struct buffer rows; /* see batch_for_each() */
	struct body **bodies;
	size_t body_count, body_capacity;
};

/* An empty value drops the row. The bodies that it names must have rows, or be in `bodies`. */
int batch_add_row(struct batch *batch, struct bytes stem, struct bytes value);

/* Takes over a reference, even if it fails. */
int batch_keep_body(struct batch *batch, struct body *body);

/* Visits the stem and the value of each row, in the order in which they were put. */
int batch_for_each(const struct batch *batch, row_visitor *visit, void *context);

/* The last committed header, with the counters as they are now. */
struct layer_header store_current_header(struct store *store);

/* Commits `change`, which writes `header`. */
int store_commit(struct store *store, int (*change)(struct txn *txn, void *context), void *context,
		 const struct layer_header *header);

/* Calls what store_before_first_checkpoint() was given, unless that has been done. */
int store_prepare(struct store *store, struct error *err);

/* Fills store->snapshots, unless that has been done. */
int store_load_snapshots(struct store *store);

/* Begins to read. A reader that has seen no database yet looks again. */
int store_read(struct store *store, struct txn *txn);
