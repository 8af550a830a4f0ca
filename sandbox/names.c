#include "sandbox/names.h"

#include <fcntl.h>
#include <grp.h>
#include <pwd.h>
#include <string.h>
#include <sys/utsname.h>

#include "base/error.h"
#include "base/io.h"

/* Lists of hosts to block reach some megabytes. */
#define FILE_BYTES_MAX ((size_t)256 << 20)
#define BLANKS " \t\r"

/* One that cannot be read names nothing. It ends in a newline. */
static int read_lines(const char *path, struct buffer *lines)
{
	scoped_fd fd = open(path, O_RDONLY | O_CLOEXEC);

	int r = fd < 0 ? 0 : io_read_all(fd, FILE_BYTES_MAX, lines);
	if (r < 0)
		return r;
	return lines->size > 0 && lines->data[lines->size - 1] == '\n' ? 0
								       : buffer_add(lines, "\n", 1);
}

static const char *next_line(const char *line)
{
	const char *end = strchrnul(line, '\n');

	return *end ? end + 1 : end;
}

/* In both files the id is the third field. */
static bool lists_id(const char *lines, unsigned id)
{
	for (const char *line = lines; *line; line = next_line(line)) {
		const char *field = line;
		char *end;

		for (int i = 0; i < 2; i++) {
			field += strcspn(field, ":\n");
			field += *field == ':';
		}
		if (*line != '#' && strtoul(field, &end, 10) == id && end > field && *end == ':')
			return true;
	}
	return false;
}

int names_add_user(struct buffer *text)
{
	scoped_buffer lines = { 0 };

	int r = read_lines(NAMES_USERS, &lines);
	const struct passwd *user =
		r < 0 || lists_id(lines.data, geteuid()) ? NULL : getpwuid(geteuid());
	if (!user)
		return r;

	const char *comment = user->pw_gecos ?: "";
	return buffer_printf(text, "%s%s:x:%u:%u:%.*s:%s:%s\n", lines.data, user->pw_name,
			     user->pw_uid, user->pw_gid, (int)strcspn(comment, ":\n"), comment,
			     user->pw_dir, user->pw_shell);
}

int names_add_group(struct buffer *text)
{
	scoped_buffer lines = { 0 };

	int r = read_lines(NAMES_GROUPS, &lines);
	const struct group *group =
		r < 0 || lists_id(lines.data, getegid()) ? NULL : getgrgid(getegid());
	if (!group)
		return r;
	return buffer_printf(text, "%s%s:x:%u:\n", lines.data, group->gr_name, group->gr_gid);
}

/* Whether it is the machine's name, or that without its domain. */
static bool is_machine(const char *word, size_t length, const char *machine)
{
	return strncasecmp(word, machine, length) == 0 &&
	       (machine[length] == '\0' || machine[length] == '.');
}

static bool names_machine(const char *names, const char *machine)
{
	for (size_t length; (length = strcspn(names += strspn(names, BLANKS), BLANKS "#\n"));
	     names += length)
		if (is_machine(names, length, machine))
			return true;
	return false;
}

static bool is_loopback(const char *address, size_t length)
{
	return strncmp(address, "127.", strlen("127.")) == 0 ||
	       (length == strlen("::1") && strncmp(address, "::1", length) == 0);
}

int names_move_machine_to_loopback(struct buffer *text)
{
	scoped_buffer lines = { 0 };
	struct utsname system;

	int r = uname(&system) < 0 ? negative_errno() : read_lines(NAMES_HOSTS, &lines);
	if (r < 0)
		return r;

	const char *copied = lines.data;
	for (const char *line = lines.data; *line; line = next_line(line)) {
		const char *address = line + strspn(line, BLANKS);
		const size_t length = strcspn(address, BLANKS "#\n");

		if (is_loopback(address, length) ||
		    !names_machine(address + length, system.nodename))
			continue;
		if (buffer_add(text, copied, (size_t)(address - copied)) < 0 ||
		    buffer_add_string(text, memchr(address, ':', length) ? "::1" : "127.0.0.1") < 0)
			return -ENOMEM;
		copied = address + length;
	}
	return copied == lines.data ? 0 : buffer_add_string(text, copied);
}
