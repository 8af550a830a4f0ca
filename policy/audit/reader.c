#include "policy/audit/reader.h"

#include <ctype.h>
#include <string.h>
#include <sys/stat.h>

#include "base/io.h"
#include "base/path.h"
#include "policy/line.h"

enum event_field {
	FIELD_TIME,
	FIELD_KIND,
	FIELD_TARGET,
	FIELD_DETAIL,
	FIELD_RULE,
	FIELD_ID,
	FIELD_DELETES,
	FIELD_STEP,
	FIELD_COMMAND,
	FIELDS
};

uint64_t audit_end(int dir_fd)
{
	struct stat st;

	return fstatat(dir_fd, AUDIT_FILE, &st, AT_SYMLINK_NOFOLLOW) < 0 ? 0 : (uint64_t)st.st_size;
}

enum line_state {
	LINE_SOUND,
	LINE_CUT,
	LINE_DAMAGED,
	LINE_STRUCK,
};

static bool matches_stamp(const char *line, size_t length)
{
	const char *rest = memchr(line, '\t', length);
	if (!rest)
		return false;

	const size_t size = (size_t)(rest - line);
	const struct audit_stamp stamp = audit_stamp(strtoll(line, NULL, 10), rest, length - size);
	return size == strlen(stamp.text) && memcmp(line, stamp.text, size) == 0;
}

/* The first release wrote the time alone. No changed byte makes a stamp look like that. */
static bool has_no_checksum(const char *line)
{
	const char *rest = line + strspn(line, "0123456789");

	return rest[0] == '\t' && islower((unsigned char)rest[1]);
}

/* It is whole after all if another byte has taken the newline's place. */
static enum line_state judge_unended(const char *line, size_t length)
{
	return length > 0 && matches_stamp(line, length - 1) ? LINE_DAMAGED : LINE_CUT;
}

/* `length` is without the newline. */
static enum line_state judge_line(const char *line, size_t length)
{
	const size_t mark = strlen(AUDIT_CUT_MARK);

	if (length >= mark && memcmp(line + length - mark, AUDIT_CUT_MARK, mark) == 0)
		return judge_unended(line, length - mark);
	if (has_no_checksum(line) || matches_stamp(line, length))
		return LINE_SOUND;
	return strspn(line, "-") == length ? LINE_STRUCK : LINE_DAMAGED;
}

/* A later release may add kinds, which this one passes over. */
static int visit_line(char *line, size_t length, int64_t *time_ns, audit_visitor *visit,
		      void *context, struct error *err)
{
	static const struct audit_event lost = { AUDIT_DROPPED, "", "1", "damage", .command = "" };
	const enum line_state state = judge_line(line, length);
	const char *fields[FIELDS] = { [FIELD_ID] = "", "", "", "" };
	size_t count = 1;

	if (state != LINE_SOUND)
		return state == LINE_CUT ? 0 : visit(context, *time_ns, &lost, err);
	for (const char *at = line; (at = strchr(at, '\t')); at++)
		count++;
	if (line_split(line, fields, count == FIELDS ? FIELDS : AUDIT_SHORT_FIELDS) < 0)
		return 0;

	struct audit_event event = { 0,
				     fields[FIELD_TARGET],
				     fields[FIELD_DETAIL],
				     fields[FIELD_RULE],
				     strtoull(fields[FIELD_ID], NULL, 10),
				     *fields[FIELD_DELETES],
				     strtoull(fields[FIELD_STEP], NULL, 10),
				     fields[FIELD_COMMAND] };
	*time_ns = strtoll(fields[FIELD_TIME], NULL, 10);
	for (; event.kind < AUDIT_KINDS; event.kind++)
		if (strcmp(audit_kind_name(event.kind), fields[FIELD_KIND]) == 0)
			return visit(context, *time_ns, &event, err);
	return 0;
}

static bool is_newer(const char *heading)
{
	const size_t version_at = strlen(AUDIT_HEADING) - 1;

	return strncmp(heading, AUDIT_HEADING, version_at) == 0 &&
	       strlen(heading) < 2 * version_at && strtoull(heading + version_at, NULL, 10) > 1;
}

/* One that is damaged or cut short costs no event. */
static int check_heading(const char *line, struct error *err)
{
	if (!is_newer(line))
		return 0;
	error_because(err, "policy_or_log_newer");
	return error_set(err, EPROTONOSUPPORT, "the audit log is of a newer format");
}

int audit_read(int dir_fd, uint64_t *offset, audit_visitor *visit, void *context, struct error *err)
{
	scoped_file *file = NULL;
	scoped_free char *line = NULL;
	size_t capacity = 0;
	int64_t time_ns = 0; /* of the last sound line */
	ssize_t length;

	const int opened = path_open_stream(dir_fd, AUDIT_FILE, &file);
	if (opened < 0)
		return opened == -ENOENT ? 0 : error_set(err, opened, "open the audit log: %m");
	if (fseeko(file, (off_t)*offset, SEEK_SET) < 0)
		return error_set(err, errno, "read the audit log: %m");

	while ((length = getline(&line, &capacity, file)) > 0 && line[length - 1] == '\n') {
		line[length - 1] = '\0';
		if ((*offset == 0 ? check_heading(line, err)
				  : visit_line(line, (size_t)length - 1, &time_ns, visit, context,
					       err)) < 0)
			return error_result(err);
		*offset += (uint64_t)length;
	}
	return ferror(file) ? error_set(err, errno, "read the audit log: %m") : 0;
}

static bool is_damaged(const char *line, size_t size, uint64_t offset)
{
	if (line[size - 1] != '\n')
		return judge_unended(line, size) == LINE_DAMAGED;
	return (offset > 0 || strcmp(line, AUDIT_HEADING "\n") != 0) &&
	       judge_line(line, size - 1) == LINE_DAMAGED;
}

/* In place, because offsets into the log are kept elsewhere. */
static int strike(int dir_fd, char *line, size_t size, uint64_t offset)
{
	scoped_fd fd = path_open(dir_fd, AUDIT_FILE, O_WRONLY, 0);

	memset(line, '-', size - 1);
	line[size - 1] = '\n';
	return fd < 0 ? fd : io_write_at(fd, line, size, offset);
}

int audit_check(int dir_fd, bool strikes)
{
	scoped_file *file = NULL;
	scoped_free char *line = NULL;
	size_t capacity = 0;
	int count = 0;
	ssize_t size;

	const int opened = path_open_stream(dir_fd, AUDIT_FILE, &file);
	if (opened < 0)
		return opened == -ENOENT ? 0 : opened;

	for (uint64_t at = 0; (size = getline(&line, &capacity, file)) > 0; at += (uint64_t)size) {
		if (at == 0 && is_newer(line))
			return 0;
		if (!is_damaged(line, (size_t)size, at))
			continue;

		const int r = strikes ? strike(dir_fd, line, (size_t)size, at) : 0;
		if (r < 0)
			return r;
		count++;
	}
	return ferror(file) ? -EIO : count;
}
