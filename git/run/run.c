/* Git's streams are files in memory, so that nothing has to be polled and nothing can block. */
#include "git/run/run.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>

#include "base/child.h"
#include "base/io.h"
#include "base/string_list.h"
#include "base/text.h"
#include "git/run/confine.h"

/* Ten million names of objects have 650 MB. */
#define GIT_OUTPUT_BYTES_MAX ((size_t)1 << 30)

struct launch {
	const struct git *git;
	struct string_list args, env;
	int streams[3];
};

static const char *const common_args[] = {
	"git",
	"--no-pager",
	"--no-replace-objects",
	"--literal-pathspecs",
};

static const char *const common_env[] = {
	"LC_ALL=C",
	"GIT_ALLOW_PROTOCOL=",
	"GIT_TERMINAL_PROMPT=0",
};

static const char *const common_settings[] = {
	"core.hooksPath=/dev/null",
	"core.fsmonitor=false",
	"gc.auto=0",
	"maintenance.auto=false",
};

static void launch_free(struct launch *launch)
{
	string_list_free(&launch->args);
	string_list_free(&launch->env);
	for (size_t i = 0; i < ARRAY_SIZE(launch->streams); i++)
		close_fd_at(&launch->streams[i]);
}

static bool add_all(struct string_list *list, const char *const *items, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (items[i] && !string_list_add(list, items[i]))
			return false;
	return true;
}

static bool make_args(struct launch *launch, const char *const *args, size_t count)
{
	struct string_list *list = &launch->args;

	if (!add_all(list, common_args, ARRAY_SIZE(common_args)))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(common_settings); i++)
		if (!string_list_add(list, "-c") || !string_list_add(list, common_settings[i]))
			return false;
	return add_all(list, args, count) && string_list_terminate(list) == 0;
}

/* Of git's own variables, only those that say who the user is, and how git is set up. */
static bool is_inherited(const struct git *git, const char *variable)
{
	if (git->git_dir)
		return starts_with(variable, "PATH=") || starts_with(variable, "LD_LIBRARY_PATH=");
	if (!starts_with(variable, "GIT_"))
		return !starts_with(variable, "LC_ALL=");
	return starts_with(variable, "GIT_CONFIG_") || starts_with(variable, "GIT_AUTHOR_") ||
	       starts_with(variable, "GIT_COMMITTER_") || starts_with(variable, "GIT_EXEC_PATH=");
}

static bool add_variable(struct string_list *env, const char *name, const char *value)
{
	scoped_buffer text = { 0 };

	return !value ||
	       (buffer_printf(&text, "%s=%s", name, value) == 0 && string_list_add(env, text.data));
}

static bool make_env(struct launch *launch, const char *const *more)
{
	const struct git *git = launch->git;
	struct string_list *env = &launch->env;

	for (; more && *more; more++)
		if (!string_list_add(env, *more))
			return false;
	for (char **variable = environ; *variable; variable++)
		if (is_inherited(git, *variable) && !string_list_add(env, *variable))
			return false;
	if (git->git_dir && !(add_variable(env, "GIT_DIR", git->git_dir) &&
			      add_variable(env, "GIT_CONFIG_NOSYSTEM", "1") &&
			      add_variable(env, "GIT_WORK_TREE", git->dir)))
		return false;
	return add_variable(env, "GIT_INDEX_FILE", git->index) &&
	       add_variable(env, "GIT_OBJECT_DIRECTORY", git->objects) &&
	       add_all(env, common_env, ARRAY_SIZE(common_env)) && string_list_terminate(env) == 0;
}

static int open_streams(struct launch *launch, const struct git_io *io)
{
	const int given[] = { io->input_fd, io->output_fd, 0 };

	for (size_t i = 0; i < ARRAY_SIZE(given); i++) {
		launch->streams[i] = given[i] ? fcntl(given[i], F_DUPFD_CLOEXEC, STDERR_FILENO + 1)
					      : memfd_create("git", MFD_CLOEXEC);
		if (launch->streams[i] < 0)
			return negative_errno();
	}
	return io->input ? io_write_at(launch->streams[0], io->input->data, io->input->size, 0) : 0;
}

static int start(const struct launch *launch, pid_t *ret)
{
	const pid_t pid = child_start(&(struct child_program){
		.argv = (const char *const *)launch->args.items,
		.file = "git",
		.environment = launch->env.items,
		.directory = launch->git->dir,
		.stdio = launch->streams,
		.closes_other_fds = true,
		.unblocks_signals = true,
		.has_own_session = true,
	});
	if (pid < 0)
		return pid;
	*ret = pid;
	return 0;
}

static int start_and_wait(const void *context)
{
	const struct launch *launch = context;
	pid_t pid;

	if (access(launch->git->dir, X_OK) < 0)
		return negative_errno();

	/* A search of PATH that fails gives EACCES if it met a directory of that name. */
	int r = start(launch, &pid);
	if (r < 0)
		return r == -ENOENT || r == -EACCES ? -ENOPKG : r;
	return child_wait(pid);
}

static int read_stream(int fd, struct buffer *text)
{
	if (!text)
		return 0;
	buffer_truncate(text, 0);
	if (lseek(fd, 0, SEEK_SET) < 0)
		return negative_errno();
	return buffer_add_string(text, "") ?: io_read_all(fd, GIT_OUTPUT_BYTES_MAX, text);
}

static int explain(const struct launch *launch, int status, struct error *err)
{
	scoped_buffer said = { 0 };

	if (read_stream(launch->streams[2], &said) < 0 || said.size == 0)
		return error_set(err, EPROTO, "git ended with status %d", status);

	const char *line = strstr(said.data, "error: ") ?: strstr(said.data, "fatal: ");
	line = line ? strchr(line, ' ') + 1 : said.data;
	return error_set(err, strstr(said.data, strerrordesc_np(ENOSPC)) ? ENOSPC : EPROTO,
			 "git says: %.*s", (int)strcspn(line, "\n"), line);
}

int git_run_list(const struct git *git, const struct git_io *io, const char *const *args,
		 size_t count, struct error *err)
{
	scoped(launch_free) struct launch launch = { git, .streams = { -1, -1, -1 } };
	const struct git_io nothing = { 0 };

	io = io ?: &nothing;
	if (!make_args(&launch, args, count) || !make_env(&launch, io->env))
		return error_no_memory(err);

	int status = open_streams(&launch, io);
	if (status == 0)
		status = git->confined ? confine_call(git->writable, start_and_wait, &launch)
				       : start_and_wait(&launch);
	if (status == -ENOPKG) {
		error_because(err, "git_missing");
		return error_set(err, ENOPKG, "git is not installed");
	}
	if (status < 0)
		return error_set(err, status, "run git%s: %m",
				 git->confined ? " in a sandbox" : "");
	if (status > io->status_max)
		return explain(&launch, status, err);

	int r = read_stream(launch.streams[1], io->output)
			?: read_stream(launch.streams[2], io->warnings);
	return r < 0 ? error_set(err, r, "read git's answer: %m") : status;
}

int git_start(const struct git *git, int fd, const char *const *args, size_t count, pid_t *ret)
{
	scoped(launch_free) struct launch launch = { git, .streams = { -1, -1, -1 } };

	if (!make_args(&launch, args, count) || !make_env(&launch, NULL))
		return -ENOMEM;
	return open_streams(&launch, &(struct git_io){ .input_fd = fd, .output_fd = fd })
		       ?: start(&launch, ret);
}

int git_end_line(struct buffer *line, int status)
{
	if (status >= 0 && line->size > 0 && line->data[line->size - 1] == '\n')
		buffer_truncate(line, line->size - 1);
	return status;
}

char *git_next_field(const struct buffer *output, char **rest, char end)
{
	char *field = *rest ?: output->data;
	char *stop =
		field ? memchr(field, end, output->size - (size_t)(field - output->data)) : NULL;

	if (!stop)
		return NULL;
	*stop = '\0';
	*rest = stop + 1;
	return field;
}
