/*
 * watch.h - hearing of the host's changes, through inotify and mountinfo. Private.
 *
 * A thread takes in events as they come. It looks only at local directories, so it never hangs.
 */
#pragma once

#include "overlay/tree/tree.h"

int watcher_open(struct overlay *overlay);
int watcher_start(struct overlay *overlay);

/* With the tree unlocked, and `closing` set. */
void watcher_stop(struct overlay *overlay);
void watcher_close(struct overlay *overlay);
