/*
 * files.h - the numbered files that hold bodies, behind a bounded cache of descriptors.
 *
 * Threads: any call from any thread.
 */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/scope.h"

#define FILES_OPEN_MAX 192 /* the daemon may have only 1,024 descriptors in all */

enum file_kind {
	FILE_PACK,
	FILE_LARGE,
	FILE_MARKER, /* of the large file with that number; see large.h */
	FILE_INTENTS,
};

struct file_id {
	enum file_kind kind;
	uint64_t number; /* never 0 */
};

struct file_slot {
	struct file_id id; /* number 0 once the file is removed */
	int fd;		   /* or -1 */
	unsigned users;
	uint64_t last_use;
};

struct files {
	int dir_fd; /* borrowed */
	int open_flags;
	atomic_bool has_new_names; /* that the directory has not been synced since */
	atomic_bool has_orphans;   /* that could not be removed */
	atomic_bool are_disturbed; /* by another writer, so that none may be removed */
	atomic_bool lost_writes;   /* a sync failed, and another would not say so again */

	pthread_mutex_t lock; /* for the rest */
	uint64_t clock;
	struct file_slot slots[FILES_OPEN_MAX];
};

/* A descriptor that is lent until file_release(). Others share it, and so its offset. */
struct lent_file {
	struct files *files;
	struct file_slot *slot;
	int fd;
};

struct stored_name {
	char text[sizeof("overwriting-18446744073709551615")];
};
struct stored_name file_name(struct file_id id);

void files_init(struct files *files, int dir_fd, int open_flags);
void files_free(struct files *files);

/* `flags` may have O_CREAT and O_TRUNC. */
int file_acquire(struct files *files, struct file_id id, int flags, struct lent_file *ret);
void file_release(struct lent_file *file);
#define scoped_lent_file scoped(file_release) struct lent_file

bool file_exists(const struct files *files, struct file_id id);

/* Makes it if it is not there, and syncs its name. */
int file_create_durably(struct files *files, struct file_id id);

int file_sync(struct files *files, struct file_id id);
int files_sync_names(struct files *files);

/* A failure leaves an orphan, for the next writer to remove. */
void file_remove(struct files *files, struct file_id id);

/* Visits each numbered file with its length. The visitor may remove it. */
int files_list(struct files *files, int (*visit)(struct file_id id, uint64_t length, void *context),
	       void *context);
