/*
 * replica.h - a private copy of a repository's state, for git to read and to change.
 *
 * It has HEADs, indexes, refs and reflogs in the repository's own format, borrows the host's
 * objects, and has a configuration of our making. Whatever git does there comes out as a list of
 * changed files, so nothing else has to know how refs are stored, and git never writes to the host.
 */
#pragma once

#include "git/config/config.h"
#include "git/format/host.h"
#include "git/run/run.h"
#include "git/run/scratch.h"

/* What replicas of one repository share. A zeroed struct is closed. */
struct workshop {
	struct scratch scratch;
	const char *repository; /* the host's, by its canonical path; borrowed */
	struct buffer config;
	bool is_reftable, is_partial;
};

/* `parent_fd` is as for scratch_open(). */
int workshop_open(int parent_fd, const char *repository, struct workshop *shop, struct error *err);

/* For a repository that the host does not have, so that there is nothing to copy or borrow. */
int workshop_open_with(int parent_fd, const struct git_settings *settings, struct workshop *shop,
		       struct error *err);
void workshop_close(struct workshop *shop);
#define scoped_workshop scoped(workshop_close) struct workshop

/* A zeroed struct is closed. */
struct replica {
	struct workshop *shop;
	struct git git; /* for its main working tree, which is an empty directory */
	int fd;

	struct replica_file *files; /* see replica_remember() */
	size_t file_count, file_capacity;
};

enum replica_trust {
	REPLICA_TRUSTED,
	REPLICA_UNTRUSTED, /* it will hold what a session wrote, so its git is confined */
};

/* These and the next give a bare errno. A new replica has no state, and no objects. */
int replica_create(struct workshop *shop, const char *name, enum replica_trust trust,
		   struct replica *replica);
void replica_close(struct replica *replica);
#define scoped_replica scoped(replica_close) struct replica

int replica_copy_host(const struct replica *replica);
int replica_borrow_objects(const struct replica *replica);

/* Whether files of this role belong in one. */
bool replica_takes(enum git_role role);

/* For the checkout whose files start with `prefix`: "" or "worktrees/NAME/". */
int replica_enter(const struct replica *replica, const char *prefix, struct git *ret);

/* Notes its files as they are, for replica_visit_changes() to compare with. */
int replica_remember(struct replica *replica);

/* `fd` is open on a file that is new or changed, and is negative for one that is gone. */
typedef int replica_visitor(const char *path, int fd, void *context);
int replica_visit_changes(const struct replica *replica, replica_visitor *visit, void *context);
