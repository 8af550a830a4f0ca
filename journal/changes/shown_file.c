#include "journal/changes/shown_file.h"

#include <inttypes.h>
#include <string.h>

#include "base/array.h"
#include "base/codec.h"
#include "base/number.h"
#include "base/path.h"
#include "base/text.h"
#include "base/tree.h"

#define DIRECTORY "shown"
#define LAST "last"
#define DRAFT_PREFIX "draft-"
#define FORMAT_LINE "scratchfs shown 2\n"
#define FIRST_FORMAT_LINE "scratchfs shown 1\n"

struct shown_name shown_name(uint64_t revision)
{
	struct shown_name name = { LAST };

	if (revision != SHOWN_LAST)
		(void)snprintf(name.text, sizeof(name.text), "%" PRIu64, revision);
	return name;
}

struct shown_name shown_conflicts_name(uint64_t revision)
{
	struct shown_name name;

	(void)snprintf(name.text, sizeof(name.text), "conflicts-%" PRIu64, revision);
	return name;
}

/* 0 for a name that no record has. */
static uint64_t revision_of(const char *name)
{
	uint64_t revision;

	if (strcmp(name, LAST) == 0)
		return SHOWN_LAST;
	return number_parse(name, SHOWN_LAST - 1, &revision) ? revision : 0;
}

static int open_directory(int session_fd)
{
	return path_open(session_fd, DIRECTORY, O_RDONLY | O_DIRECTORY, 0);
}

void shown_writer_close(struct shown_writer *writer)
{
	if (writer->file) {
		(void)fclose(writer->file);
		(void)unlinkat(writer->dir_fd, writer->draft.text, 0);
	}
	close_fd_at(&writer->dir_fd);
}

static int open_stream(int dir_fd, const char *name, int flags, FILE **ret)
{
	scoped_fd fd = dir_fd < 0 ? dir_fd : path_open(dir_fd, name, flags, 0600);

	if (fd < 0)
		return fd;
	*ret = fdopen(fd, flags == O_RDONLY ? "r" : "w");
	if (!*ret)
		return negative_errno();
	(void)take_fd(&fd);
	return 0;
}

int shown_writer_open(int session_fd, struct shown_writer *writer)
{
	(void)mkdirat(session_fd, DIRECTORY, 0700);
	writer->dir_fd = open_directory(session_fd);
	(void)snprintf(writer->draft.text, sizeof(writer->draft.text), DRAFT_PREFIX "%d", getpid());

	int r = open_stream(writer->dir_fd, writer->draft.text, O_WRONLY | O_CREAT | O_TRUNC,
			    &writer->file);
	if (r == 0)
		(void)fputs(FORMAT_LINE, writer->file);
	return r;
}

void shown_write(struct shown_writer *writer, const struct shown_item *item)
{
	const char *const strings[] = { item->facts, item->path, item->from };

	for (size_t i = 0; i < ARRAY_SIZE(strings); i++) {
		const size_t size = strlen(strings[i]) + 1;

		writer->sum = checksum(strings[i], size, writer->sum);
		(void)fwrite(strings[i], 1, size, writer->file);
	}
}

int shown_writer_save(struct shown_writer *writer, struct shown_name name)
{
	uint8_t end[1 + CHECKSUM_BYTES] = { 0 };

	save_little_endian(end + 1, writer->sum, CHECKSUM_BYTES);
	if (fwrite(end, sizeof(end), 1, writer->file) != 1 || fflush(writer->file) == EOF ||
	    ferror(writer->file) ||
	    renameat(writer->dir_fd, writer->draft.text, writer->dir_fd, name.text) < 0)
		return negative_errno();
	(void)fclose(take_ptr(writer->file));
	return 0;
}

void shown_reader_close(struct shown_reader *reader)
{
	if (reader->file)
		(void)fclose(take_ptr(reader->file));
	for (size_t i = 0; i < ARRAY_SIZE(reader->strings); i++)
		free(take_ptr(reader->strings[i]));
}

bool shown_read(struct shown_reader *reader, struct shown_item *ret)
{
	for (size_t i = 0; i < ARRAY_SIZE(reader->strings); i++) {
		const ssize_t size = reader->file
					     ? getdelim(&reader->strings[i], &reader->capacities[i],
							'\0', reader->file)
					     : -1;

		if (size <= 0 || reader->strings[i][size - 1] != '\0')
			return false;
		if (i == 0 && size == 1) {
			reader->is_whole = true;
			return false;
		}
		reader->sum = checksum(reader->strings[i], (size_t)size, reader->sum);
	}
	*ret = (struct shown_item){ reader->strings[0], reader->strings[1], reader->strings[2] };
	return strlen(ret->facts) >= FACTS_SIZE_MIN && ret->path[0] == '/';
}

static bool read_through(struct shown_reader *reader)
{
	char format[sizeof(FORMAT_LINE)];
	uint8_t end[CHECKSUM_BYTES + 1];
	struct shown_item item;

	if (!fgets(format, sizeof(format), reader->file))
		return false;
	while (shown_read(reader, &item))
		continue;
	if (!reader->is_whole)
		return false;

	const size_t size = fread(end, 1, sizeof(end), reader->file);
	if (strcmp(format, FIRST_FORMAT_LINE) == 0)
		return size == 0;
	return strcmp(format, FORMAT_LINE) == 0 && size == CHECKSUM_BYTES &&
	       load_little_endian(end, CHECKSUM_BYTES) == reader->sum;
}

int shown_reader_open(int session_fd, struct shown_name name, struct shown_reader *reader)
{
	scoped_fd dir_fd = open_directory(session_fd);

	int r = open_stream(dir_fd, name.text, O_RDONLY, &reader->file);
	if (r < 0)
		return r;
	if (read_through(reader) && fseek(reader->file, strlen(FORMAT_LINE), SEEK_SET) == 0)
		return 0;
	shown_reader_close(reader);
	return -EBADMSG;
}

void shown_revisions_free(struct shown_revisions *revisions)
{
	free(revisions->items);
}

static int note_revision(const struct tree_entry *entry, void *context)
{
	struct shown_revisions *revisions = context;
	uint64_t revision = revision_of(entry->name);
	size_t at = revisions->count;

	if (revision == 0)
		return TREE_SKIP;
	if (array_reserve(revisions->items, revisions->capacity, revisions->count + 1) < 0)
		return -ENOMEM;
	for (; at > 0 && revisions->items[at - 1] < revision; at--)
		revisions->items[at] = revisions->items[at - 1];
	revisions->items[at] = revision;
	revisions->count++;
	return 0;
}

void shown_revisions_read(int session_fd, struct shown_revisions *revisions)
{
	(void)tree_walk(session_fd, DIRECTORY, note_revision, revisions);
}

static void drop_revision(int dir_fd, uint64_t revision)
{
	(void)unlinkat(dir_fd, shown_name(revision).text, 0);
	(void)unlinkat(dir_fd, shown_conflicts_name(revision).text, 0);
}

void shown_drop_old_records(int session_fd)
{
	scoped(shown_revisions_free) struct shown_revisions revisions = { 0 };
	scoped_fd dir_fd = open_directory(session_fd);
	size_t kept = 0;

	shown_revisions_read(session_fd, &revisions);
	for (size_t i = 0; i < revisions.count; i++)
		if (revisions.items[i] != SHOWN_LAST && ++kept > SHOWN_REVISIONS_MAX)
			drop_revision(dir_fd, revisions.items[i]);
}

struct record_check {
	bool removes;
	int damaged;
};

/* A power cut leaves a record that is empty or begins with zeros, which is no damage. */
static int check_record(const struct tree_entry *entry, void *context)
{
	struct record_check *check = context;
	scoped_shown_reader reader = { 0 };

	if (starts_with(entry->name, DRAFT_PREFIX) ||
	    open_stream(entry->dir_fd, entry->name, O_RDONLY, &reader.file) < 0 ||
	    ungetc(fgetc(reader.file), reader.file) <= 0 || read_through(&reader))
		return TREE_SKIP;
	check->damaged++;
	if (check->removes && unlinkat(entry->dir_fd, entry->name, 0) < 0)
		return negative_errno();
	return TREE_SKIP;
}

int shown_check(int session_fd, bool removes)
{
	struct record_check check = { removes };

	const int r = tree_walk(session_fd, DIRECTORY, check_record, &check);
	return r < 0 && r != -ENOENT ? r : check.damaged;
}

int shown_last(int session_fd, uint64_t *ret_revision)
{
	if (faccessat(session_fd, DIRECTORY "/" LAST, F_OK, 0) < 0)
		return negative_errno();
	*ret_revision = SHOWN_LAST;
	return 0;
}
