/* watches.h - which of the host's directories inotify watches, within a budget. Private. */
#pragma once

#include <sys/inotify.h>

#include "overlay/tree/tree.h"

#define NAME_EVENTS (IN_CREATE | IN_DELETE | IN_MOVED_FROM | IN_MOVED_TO)

/* Succeeds without inotify, too: then nothing is watched, and watches_fd() is negative. */
int watches_open(struct overlay *overlay);
void watches_close(struct overlay *overlay);
int watches_fd(const struct overlay *overlay);

/* ---- With the tree locked. ---- */

/* False if it cannot be watched or the budget is spent. `fd` may be O_PATH. */
bool watch_add(struct overlay *overlay, struct directory *directory, int fd);
void watch_remove(struct overlay *overlay, struct directory *directory);

/* The first directory with this watch, or the next after `after`. */
struct directory *watch_find(const struct overlay *overlay, int watch,
			     const struct directory *after);

/* `visit` must neither yield nor change the watches. */
void watches_visit(const struct overlay *overlay, void (*visit)(struct node *dir, void *context),
		   void *context);
