/* private.h - files that must not leave the machine in an export or a report. */
#pragma once

#include "journal/changes/changes.h"

/* Whether git ignores the host's `path`. True too if that cannot be told. */
bool private_is_ignored(const struct change_list *list, const char *path, uint32_t mode);

/* Whether the session's own rules ignore a side at `path`, which the host does not track. */
bool private_is_disowned(const struct change_list *list, const char *path,
			 const struct change_side *side);

/* Whether the side, at `path`, is a file of settings with a credential in it, or may be. */
bool private_has_credential(const struct change_list *list, const char *path,
			    const struct change_side *side);
