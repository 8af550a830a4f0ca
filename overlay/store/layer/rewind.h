/* rewind.h - store_rewind(), with a choice of what its rows say of their last change. */
#pragma once

#include "overlay/store/store.h"

enum rewind_rows {
	REWIND_AS_CHANGED_NOW,
	REWIND_AS_THEY_WERE, /* for taking back what nobody has seen */
};

int rewind_layer(struct store *store, uint64_t revision, enum rewind_rows rows, struct error *err);
