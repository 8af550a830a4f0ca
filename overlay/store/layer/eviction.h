/* eviction.h - which automatic snapshots have to go (SNAP2). Part of a checkpoint. */
#pragma once

#include "overlay/store/layer/internal.h"

struct eviction {
	uint64_t before; /* those of earlier revisions go; 0 if none does */
	uint64_t spared; /* but for that of the run with this revision */
};

/* Ask after each checkpoint. */
struct eviction eviction_choose(struct store *store);
