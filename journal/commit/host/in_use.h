/*
 * in_use.h - whether a host process would be harmed if a path were replaced, removed or made.
 *
 * It would be if it has the file open for writing, or locked. The kernel tells of that in any
 * namespace, by refusing a lease or a lock; /proc only names the process, and stands in for the
 * lease where the file is another user's or its filesystem has none. A SQLite database stands for
 * its journals, and a running PostgreSQL server uses all of its directory.
 */
#pragma once

#include <sys/types.h>

#include "base/buffer.h"

struct file_user {
	pid_t pid;     /* 0 if the process cannot be seen from here */
	char name[16]; /* as the kernel has it: any bytes */
	size_t length; /* of the part of the path that is in use: the file, its database or its
			  server's directory */
};

/* What is remembered from one question to the next. A zeroed struct is ready. */
struct use_check {
	struct open_file *open_files; /* of all processes, read when first needed */
	size_t open_count, open_capacity;
	bool has_open_files;
	struct buffer idle_dir; /* no server runs in it, or above */
};

/* For a canonical path, which need not exist: 1 with `ret` filled, 0, or a negative errno. */
int use_find(struct use_check *check, const char *path, struct file_user *ret);

/* The same for one file by itself, into a zeroed `ret`. */
int use_find_file(struct use_check *check, int dir_fd, const char *path, struct file_user *ret);

void use_check_free(struct use_check *check);
