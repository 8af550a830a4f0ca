/*
 * memory.h - layers that are kept in RAM.
 *
 * Such a session's "layer" is a symlink to a private directory in /dev/shm, which no session can
 * see, as each has a /dev of its own. The directory's name says which store and which session it
 * belongs to. It holds a mark, so that one that was emptied never passes for an empty layer.
 */
#pragma once

#include "session/state/session.h"

/* What opening a lost layer gives. */
#define ELOST ENOMEDIUM

/* Moves the empty layer of a draft (create.h) to RAM. */
int memory_adopt(const struct session *draft, struct error *err);

bool session_is_in_memory(const struct session *session);

/* The work of session_open_layer_dir() for such a session. */
int memory_open(const struct session *session, int *ret_fd, struct error *err);

/* Frees the layer of the session in `dir_fd`, if it is in RAM. 0 or a negative errno. */
int memory_remove(int dir_fd);

/* Visits the path of each layer in RAM whose session is gone from this store. */
int memory_list_orphans(int home_fd, int (*visit)(const char *path, void *context), void *context,
			struct error *err);
int memory_remove_orphan(const char *path);
