/*
 * ignore.h - which changes git ignores.
 *
 * The rules are the host's, so a session cannot hide its work by editing them.
 */
#pragma once

#include "journal/changes.h"

/* Fills `ignored_length` for the workspace's records. */
int ignore_mark(struct change_list *list, struct error *err);
