#include "policy/load/resolve.h"

#include <limits.h>
#include <pwd.h>
#include <string.h>
#include <sys/stat.h>

#include "base/path.h"
#include "base/relative.h"
#include "policy/load/value.h"

/* As the kernel has it. */
#define SYMLINKS_MAX 40

int resolve_read_host_link(maybe_unused void *context, const char *path, struct buffer *target)
{
	char text[PATH_MAX];
	ssize_t length = readlink(path, text, sizeof(text));

	return length > 0 ? buffer_add(target, text, (size_t)length) : 0;
}

static const struct link_reader host_links = { resolve_read_host_link };

/* If `resolved` ends in a symlink, puts its target before the rest of `todo` and returns 1. */
static int splice_symlink(const struct link_reader *links, struct buffer *resolved, char **todo,
			  char **rest)
{
	scoped_buffer target = { 0 };
	char *spliced;

	int r = links->read(links->context, resolved->data, &target);
	if (r < 0 || target.size == 0)
		return r;
	if (asprintf(&spliced, "%s/%s", target.data, *rest ?: "") < 0)
		return -ENOMEM;
	free(*todo);
	*todo = *rest = spliced;
	if (target.data[0] == '/')
		buffer_truncate(resolved, 1);
	else
		path_go_up(resolved);
	return 1;
}

static int resolve(const struct link_reader *links, const char *path, enum resolve_depth depth,
		   struct buffer *resolved)
{
	scoped_free char *todo = strdup(path);
	int symlinks = 0;

	if (!todo || buffer_add_string(resolved, "/") < 0)
		return -ENOMEM;

	for (char *rest = todo; rest;) {
		const char *name = strsep(&rest, "/");

		if (strcmp(name, "..") == 0)
			path_go_up(resolved);
		if (strspn(name, ".") == strlen(name) && strlen(name) <= 2)
			continue;
		if (path_append(resolved, name) < 0)
			return -ENOMEM;
		if (depth == RESOLVE_PARENT && (!rest || !rest[strspn(rest, "/")]))
			break;

		int r = splice_symlink(links, resolved, &todo, &rest);
		if (r < 0)
			return r;
		symlinks += r;
		if (symlinks > SYMLINKS_MAX)
			return -ELOOP;
	}
	return 0;
}

int resolve_path(const char *path, enum resolve_depth depth, struct buffer *resolved)
{
	return resolve(&host_links, path, depth, resolved);
}

int resolve_with(const struct link_reader *links, const char *path, struct buffer *resolved)
{
	return resolve(links, path, RESOLVE_ALL, resolved);
}

static const char *home_of(const struct passwd *account)
{
	return account && account->pw_dir[0] == '/' ? account->pw_dir : NULL;
}

const char *resolve_account_home(void)
{
	return home_of(getpwuid(getuid()));
}

const char *resolve_home(void)
{
	const char *home = getenv("HOME");

	return home && home[0] == '/' ? home : resolve_account_home();
}

static int expand_home(const char *text, struct buffer *path, struct error *err)
{
	size_t length = strcspn(text, "/");
	scoped_free char *user = strndup(text + 1, length - 1);

	if (!user)
		return error_no_memory(err);

	const char *home = *user ? home_of(getpwnam(user)) : resolve_home();
	if (!home) {
		error_because(err, "no_such_home");
		return error_set(err, ENOENT, "'~%s' names no home directory", user);
	}
	return buffer_printf(path, "%s%s", home, text + length) < 0 ? error_no_memory(err) : 0;
}

int resolve_absolute(const char *text, const char *base, struct buffer *path, struct error *err)
{
	if (!*text)
		return error_set(err, EINVAL, "the path is empty");
	if (text[0] == '~')
		return expand_home(text, path, err);

	scoped_free char *current = text[0] == '/' || base ? NULL : getcwd(NULL, 0);
	const char *start = text[0] == '/' ? "" : base ?: current;
	if (!start)
		return error_set(err, errno, "find the current directory: %m");
	if (buffer_add_string(path, start) < 0 || path_append(path, text) < 0)
		return error_no_memory(err);
	return 0;
}

int resolve_variable(const char *text, struct buffer *expanded, struct error *err)
{
	if (text[0] != '$')
		return buffer_add_string(expanded, text) < 0 ? error_no_memory(err) : 0;

	bool braced = text[1] == '{';
	const char *start = text + 1 + braced, *after = start + variable_name_length(start);
	const char *end = braced ? strchr(after, '}') : after;
	bool has_fallback = braced && strncmp(after, ":-", 2) == 0;
	if (after == start || !end || (end != after && !has_fallback))
		return error_set(err, EINVAL, "'%s' does not start with $NAME or ${NAME:-PATH}",
				 text);

	scoped_free char *name = strndup(start, (size_t)(after - start));
	if (!name)
		return error_no_memory(err);

	const char *value = getenv(name) ?: "";
	if (!*value && !has_fallback) {
		error_because(err, "variable_not_set");
		return error_set(err, ENOENT, "$%s is not set", name);
	}
	if (buffer_printf(expanded, "%.*s%s",
			  (int)(*value ? strlen(value) : (size_t)(end - after - 2)),
			  *value ? value : after + 2, end + braced) < 0)
		return error_no_memory(err);
	return 0;
}

int resolve_config(const char *name, struct buffer *path, struct error *err)
{
	const char *config = getenv("XDG_CONFIG_HOME");
	bool is_set = config && config[0] == '/';
	const char *start = is_set ? config : resolve_home();

	if (!start) {
		error_because(err, "no_configuration_home");
		return error_set(err, ENOENT,
				 "there is no home directory to hold the configuration");
	}
	if (buffer_printf(path, "%s%s/scratchfs%s%s", start, is_set ? "" : "/.config",
			  *name ? "/" : "", name) < 0)
		return error_no_memory(err);
	return 0;
}

bool resolve_is_kernel_path(const char *path)
{
	return path_is_within(path, "/proc") || path_is_within(path, "/sys") ||
	       path_is_within(path, "/dev");
}

int resolve_make_dirs(const char *path)
{
	scoped_free char *names = strdup(path + 1);
	scoped_fd dir_fd = path_open(AT_FDCWD, "/", O_PATH | O_DIRECTORY, 0);

	if (!names)
		return -ENOMEM;
	for (char *rest = names; dir_fd >= 0 && rest && *rest;) {
		const char *name = strsep(&rest, "/");
		scoped_fd parent_fd = take_fd(&dir_fd);

		dir_fd = path_open(parent_fd, name, O_PATH | O_DIRECTORY, 0);
		if (dir_fd != -ENOENT)
			continue;
		if (mkdirat(parent_fd, name, 0700) < 0 && errno != EEXIST)
			return negative_errno();
		dir_fd = path_open(parent_fd, name, O_PATH | O_DIRECTORY, 0);
	}
	return dir_fd < 0 ? dir_fd : 0;
}
