#include "policy/audit/reader.h"

#include <string.h>
#include <sys/stat.h>

#include "base/number.h"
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

/* A later release may add kinds, which this one passes over. */
static int visit_line(char *line, audit_visitor *visit, void *context, struct error *err)
{
	const char *fields[FIELDS] = { [FIELD_ID] = "", "", "", "" };
	size_t count = 1;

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
	for (; event.kind < AUDIT_KINDS; event.kind++)
		if (strcmp(audit_kind_name(event.kind), fields[FIELD_KIND]) == 0)
			return visit(context, strtoll(fields[FIELD_TIME], NULL, 10), &event, err);
	return 0;
}

/* One that is damaged or cut short costs no event. */
static int check_heading(const char *line, struct error *err)
{
	const size_t version_at = strlen(AUDIT_HEADING) - 1;
	uint64_t version;

	if (strncmp(line, AUDIT_HEADING, version_at) != 0 ||
	    !number_parse(line + version_at, UINT64_MAX, &version) || version <= 1)
		return 0;
	error_because(err, "policy_or_log_newer");
	return error_set(err, EPROTONOSUPPORT, "the audit log is of a newer format");
}

int audit_read(int dir_fd, uint64_t *offset, audit_visitor *visit, void *context, struct error *err)
{
	scoped_fd fd = path_open(dir_fd, AUDIT_FILE, O_RDONLY, 0);
	scoped_free char *line = NULL;
	size_t capacity = 0;
	ssize_t length;

	if (fd < 0)
		return fd == -ENOENT ? 0 : error_set(err, fd, "open the audit log: %m");

	scoped_file *file = fdopen(fd, "r");
	if (!file)
		return error_no_memory(err);
	(void)take_fd(&fd);
	if (fseeko(file, (off_t)*offset, SEEK_SET) < 0)
		return error_set(err, errno, "read the audit log: %m");

	while ((length = getline(&line, &capacity, file)) > 0 && line[length - 1] == '\n') {
		line[length - 1] = '\0';
		if ((*offset == 0 ? check_heading(line, err)
				  : visit_line(line, visit, context, err)) < 0)
			return error_result(err);
		*offset += (uint64_t)length;
	}
	return ferror(file) ? error_set(err, errno, "read the audit log: %m") : 0;
}
