/* repository.h - the git repositories in a change list, and three versions of their files. */
#pragma once

#include "git/format/index.h"
#include "git/format/layout.h"
#include "journal/changes/changes.h"

enum version {
	VERSION_BASE,
	VERSION_SESSION,
	VERSION_HOST,
};
#define VERSION_COUNT 3

struct repository {
	const struct change_list *list;
	const char *path;
	struct change *root;	 /* NULL if the session has done nothing there */
	struct change **records; /* all that lies beneath the root */
	size_t count;

	/*
	 * The host's directory, if both sides have the repository in the same place. Otherwise -1:
	 * the session made, moved or removed it, and it is committed like any other tree.
	 */
	int host_fd;
};

/* A result other than 0 ends the search and is returned. */
typedef int repository_visitor(const struct repository *repository, void *context,
			       struct error *err);
int repositories_visit(const struct change_list *list, repository_visitor *visit, void *context,
		       struct error *err);

/* So a submodule comes before the repository around it. */
int repositories_visit_backwards(const struct change_list *list, repository_visitor *visit,
				 void *context, struct error *err);

/* The host's at a canonical path. -ESTALE if the session has replaced it. */
int repository_at(const struct change_list *list, const char *path, struct repository *ret);

/* Paths below are relative to the repository. This gives that of one of its records. */
static inline const char *repository_path(const struct repository *repository,
					  const struct change *record)
{
	return record->path + strlen(repository->path) + 1;
}

static inline enum git_role repository_role(const struct repository *repository,
					    const struct change *record)
{
	return git_role_of(repository_path(repository, record));
}

/* Whether the record is one of those that GIT1 keeps together. */
static inline bool repository_is_core(const struct repository *repository,
				      const struct change *record)
{
	const enum git_role role = repository_role(repository, record);

	return git_role_is_state(role) || role == GIT_OBJECT;
}

/* Whether all of its state has records. See git/pin/pin.h. */
static inline bool repository_is_pinned(const struct repository *repository)
{
	return repository->root && (repository->root->after.flags & NODE_OWNS_CONTENT);
}

enum repository_changes {
	CHANGES_ANY,
	CHANGES_SELECTED,
};

/* Whether the session has changed what is checked out, staged or referred to. */
bool repository_has_changes(const struct repository *repository, enum repository_changes which);

/* The record at a path, or NULL. */
struct change *repository_find(const struct repository *repository, const char *path);

/* Fills an empty buffer with where a path leads that git has written into a file in `dir`. */
int repository_resolve(const char *dir, const char *written, struct buffer *path);

/* Whether a record is a directory that the session has neither made, moved nor removed. */
bool record_is_kept_directory(const struct change *record);

/* Fills an empty buffer from a regular file, and gives -ENOENT for anything else. */
int repository_read_record(const struct repository *repository, enum version version,
			   const struct change *record, struct buffer *content);

/* Whether two versions of a checkout's index stage the same. False if either cannot be read. */
bool repository_same_index(const struct repository *repository, const char *prefix, enum version a,
			   enum version b);
