/* stage.h - making a layout's new files in the stashes, where nobody sees them yet. */
#pragma once

#include "journal/commit/layout/layout.h"
#include "journal/commit/publish/progress.h"
#include "journal/commit/publish/stash.h"

/*
 * Gives each arrival and departure its stash and slot, counting from *slots, and each staged
 * arrival its `version`. A staged directory stays open to its owner, whatever its `attrs` say.
 */
int stage_layout(struct layout *layout, struct stashes *stashes, uint32_t *slots,
		 const struct progress *progress, struct error *err);
