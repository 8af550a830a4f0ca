/*
 * similar.h - a deleted source file and a new one with most of its lines are a rename with an edit.
 *
 * The layer cannot tell, because `sed -i` and most editors replace the file that was renamed.
 */
#pragma once

#include "journal/changes/changes.h"

/* Joins such pairs in a list that has its ignore marks, and no selection yet. */
int similar_join(struct change_list *list, struct error *err);
