/*
 * repositories.h - the git repositories that a commit wrote to, as it left them.
 *
 * They are the file "repositories" beside its journal: for each, its stamp, its path and a NUL.
 */
#pragma once

#include "journal/commit/plan/plan.h"

#define REPOSITORIES_FILE "repositories"

/* -ESTALE if one has been worked in since the plan was made. */
int repositories_check_planned(const struct plan *plan, struct error *err);

/* Not synced: the commit's own sync follows. */
int repositories_save(int dir_fd, const struct plan *plan, struct error *err);

/* Fills an empty buffer for the calls below. */
int repositories_load(int dir_fd, struct buffer *saved, struct error *err);

/* -ESTALE if one has been worked in since it was saved. The format is that of the journal. */
int repositories_check_saved(const struct buffer *saved, bool is_first_format, struct error *err);

bool repositories_hold(const struct buffer *saved, const char *path);

/* Whether `path` is an index of one of them, which git rewrites even when it only looks. */
bool repositories_have_index(const struct buffer *saved, const char *path);
