/*
 * ignore.h - which changes git ignores.
 *
 * The rules are the host's, so a session cannot hide its work by editing them. As in git, a file
 * that the host's index tracks is not ignored, and a repository within another has its own rules.
 *
 * A new project has no rules on the host. So that its listing stays short, new directories that
 * the session's own .gitignore files match are marked apart. That may fold a listing, and no more.
 */
#pragma once

#include "journal/changes/changes.h"

/* Fills `ignored_length` and `disowned_length` for the workspace's records. */
int ignore_mark(struct change_list *list, struct error *err);
