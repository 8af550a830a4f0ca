/*
 * watch.h - hearing of the host's changes, through inotify and mountinfo. Private.
 *
 * A thread takes in events as they come. It looks only at local directories, so it never hangs.
 */
#pragma once

#include "overlay/tree/tree.h"

/* Succeeds without inotify, too: then nothing is watched. */
int watcher_open(struct overlay *overlay);
int watcher_start(struct overlay *overlay);

/* With the tree unlocked, and `closing` set. */
void watcher_stop(struct overlay *overlay);
void watcher_close(struct overlay *overlay);

/* False if it cannot be watched or the budget is spent. `fd` may be O_PATH. */
bool watch_add(struct overlay *overlay, struct directory *directory, int fd);
void watch_remove(struct overlay *overlay, struct directory *directory);
