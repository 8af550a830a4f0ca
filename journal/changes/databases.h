/* databases.h - a SQLite database and its journals, which mean nothing apart. */
#pragma once

#include "journal/changes/changes.h"

enum database_file {
	DATABASE_MAIN,
	DATABASE_WAL,
	DATABASE_SHM,
	DATABASE_JOURNAL,
	DATABASE_FILE_COUNT,
};

/* What follows a database's name in that of each file. */
extern const char *const database_suffixes[DATABASE_FILE_COUNT];

/* The length of the path without a journal's suffix. */
size_t database_length(const char *path);

/* A database is whole pages, which rules out most files unread. */
bool database_may_have_size(uint64_t size);

/* Whether the host's file is a journal that SQLite would apply to the database beside it. */
bool database_journal_is_pending(const char *path);

/* Whether the side is a file that starts as a database does. */
bool database_is(const struct change_list *list, const struct change_side *side);

/*
 * Makes the changes to one database's files prerequisites of each other, and turns into CHANGE_NONE
 * what a mere reader leaves. 0 or -ENOMEM.
 */
int databases_join(struct change_list *list);
