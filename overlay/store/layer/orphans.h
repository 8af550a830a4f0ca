/* orphans.h - the files that a writer made and, having crashed, never named. */
#pragma once

#include "overlay/store/layer/internal.h"

/* Removes them, and counts what is left in packs. No body may be open. */
int remove_orphans(struct store *store);
