/*
 * shown_file.h - the records behind shown.h, as files. Private.
 *
 * The directory "shown" holds a file for each revision, named by its number, and "last". A file is
 * FORMAT_LINE, three strings for each change, one NUL, and since version 2 a checksum of the
 * strings. Each string ends in a NUL: the change's facts, its path, and its `from` or nothing.
 * Beside a revision's file, "conflicts-NUMBER" has the same form, with the stamp of each conflict
 * that was shown as its facts.
 */
#pragma once

#include <stdio.h>

#include "journal/changes/shown.h"

/* Facts start with three characters that are read back. The rest is only compared. */
enum {
	FACT_IGNORED,
	FACT_KIND,
	FACT_IS_DIRECTORY,
	FACTS_SIZE_MIN,
};

struct shown_facts {
	char text[128];
};

struct shown_item {
	const char *facts, *path, *from;
};

struct shown_name {
	char text[32];
};

struct shown_name shown_name(uint64_t revision);
struct shown_name shown_conflicts_name(uint64_t revision);

/* A record can be as large as the change list, so it is never held in memory. */
struct shown_writer {
	int dir_fd;
	FILE *file;
	struct shown_name draft;
	uint64_t sum;
};

int shown_writer_open(int session_fd, struct shown_writer *writer);

/* A failure shows when the record is saved. */
void shown_write(struct shown_writer *writer, const struct shown_item *item);

/* Not synced: a record that a crash cuts short is seen to be damaged. */
int shown_writer_save(struct shown_writer *writer, struct shown_name name);

/* Drops what has not been saved. */
void shown_writer_close(struct shown_writer *writer);
#define scoped_shown_writer scoped(shown_writer_close) struct shown_writer

/* A zeroed struct has no items. */
struct shown_reader {
	FILE *file;
	char *strings[3];
	size_t capacities[3];
	uint64_t sum;  /* of what has been read */
	bool is_whole; /* it has been read to its last NUL */
};

/* Reads it through once, so that no part of a damaged record counts. */
int shown_reader_open(int session_fd, struct shown_name name, struct shown_reader *reader);

/* False at the record's end, and where it is damaged. The item lasts until the next call. */
bool shown_read(struct shown_reader *reader, struct shown_item *ret);

void shown_reader_close(struct shown_reader *reader);
#define scoped_shown_reader scoped(shown_reader_close) struct shown_reader

struct shown_revisions {
	uint64_t *items; /* the latest first */
	size_t count, capacity;
};

/* Fills a zeroed struct with those that have a record, as far as it can. */
void shown_revisions_read(int session_fd, struct shown_revisions *revisions);
void shown_revisions_free(struct shown_revisions *revisions);

/* Keeps SHOWN_LAST, and the latest SHOWN_REVISIONS_MAX. */
void shown_drop_old_records(int session_fd);
