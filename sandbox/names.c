#include "sandbox/names.h"

#include <fcntl.h>
#include <grp.h>
#include <pwd.h>
#include <string.h>
#include <sys/utsname.h>

#include "base/error.h"
#include "base/io.h"
#include "base/text.h"
#include "sandbox/net/secrets.h"

/* Lists of hosts to block reach some megabytes. */
#define NAMES_FILE_BYTES_MAX ((size_t)256 << 20)
#define BLANKS " \t\r"

/* One that cannot be read names nothing. It ends in a newline. */
static int read_lines(const char *path, struct buffer *lines)
{
	scoped_fd fd = open(path, O_RDONLY | O_CLOEXEC);

	int r = fd < 0 ? 0 : io_read_all(fd, NAMES_FILE_BYTES_MAX, lines);
	if (r < 0)
		return r;
	return lines->size > 0 && lines->data[lines->size - 1] == '\n' ? 0
								       : buffer_add(lines, "\n", 1);
}

static char *next_line(const char *line)
{
	char *end = strchrnul(line, '\n');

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

/* Steps to the next word of a line of hosts, and gives its length; 0 at the line's end. */
static size_t next_word(char **word, size_t length)
{
	*word += length;
	*word += strspn(*word, BLANKS);
	return strcspn(*word, BLANKS "#\n");
}

static bool is_host_of_secret(const char *word, size_t length, const struct net_policy *policy)
{
	for (size_t i = 0; i < policy->secret_count; i++) {
		const struct net_target *target = &policy->secrets[i].target;

		if (strncasecmp(word, target->name, length) == 0 && !target->name[length] &&
		    !secrets_is_host_port(target))
			return true;
	}
	return false;
}

static bool is_loopback(const char *address, size_t length)
{
	return starts_with(address, "127.") ||
	       (length == strlen("::1") && strncmp(address, "::1", length) == 0);
}

/* Adds the line as the session is to have it. 1 if that differs, 0 if not, or -ENOMEM. */
static int adjust_line(char *line, const char *machine, const struct net_policy *policy,
		       struct buffer *text)
{
	char *address = line;
	const size_t address_length = next_word(&address, 0);
	char *word = address, *names = address + address_length;
	bool moves = false, loses_name = false;

	for (size_t length = address_length; (length = next_word(&word, length));) {
		if (net_name_is_machine(word, length, machine)) {
			moves = !is_loopback(address, address_length);
		} else if (is_host_of_secret(word, length, policy)) {
			memset(word, ' ', length);
			loses_name = true;
		}
	}

	const char *loopback = memchr(address, ':', address_length) ? "::1" : "127.0.0.1";
	const char *kept = moves ? names : line;
	if ((moves && buffer_add_string(text, loopback) < 0) ||
	    buffer_add(text, kept, (size_t)(next_line(line) - kept)) < 0)
		return -ENOMEM;
	return moves || loses_name;
}

int names_adjust_hosts(const struct net_policy *policy, struct buffer *text)
{
	scoped_buffer lines = { 0 };
	struct utsname system;
	bool differs = false;

	int r = uname(&system) < 0 ? negative_errno() : read_lines(NAMES_HOSTS, &lines);
	if (r < 0)
		return r;
	for (char *line = lines.data; *line; line = next_line(line)) {
		r = adjust_line(line, system.nodename, policy, text);
		if (r < 0)
			return r;
		differs |= r;
	}
	if (!differs)
		buffer_free(text);
	return 0;
}
