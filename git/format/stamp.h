/*
 * stamp.h - telling whether a repository on the host has been worked in since some moment.
 *
 * Undoing a commit takes objects away, so it is safe only while nothing new can refer to them.
 */
#pragma once

#include "journal/changes/git_hooks.h"

/*
 * Sums up the refs, reflogs, HEADs and index entries of the repository at a canonical path. Locks
 * and the refreshing of an index leave it the same. So does a repository that stays absent.
 */
int git_stamp_take(const char *repository, struct git_stamp *ret, struct error *err);

/* The stamp that goes with a journal of the first format, which counts every entry of an index. */
int git_stamp_take_first_format(const char *repository, struct git_stamp *ret, struct error *err);
