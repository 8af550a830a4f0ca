#include "policy/compose/ssh.h"

#include <fcntl.h>
#include <glob.h>
#include <string.h>
#include <sys/stat.h>

#include "base/array.h"
#include "base/io.h"
#include "base/path.h"
#include "base/string_list.h"
#include "policy/compose/statement.h"

#define SSH_BLANKS " \t\r"
#define SSH_FILE_BYTES_MAX ((size_t)16 << 20)

struct ssh_files {
	struct settings *list;
	const char *origin, *workspace;
	struct string_list read; /* files may include each other */
	struct error *err;
};

static void ssh_files_free(struct ssh_files *job)
{
	string_list_free(&job->read);
}

static int show(const struct ssh_files *job, const char *path)
{
	const struct statement statement = { KEY_SHOW, path, SOURCE_PROFILE, job->origin,
					     job->workspace };

	return statement_interpret(&statement, job->list, job->err);
}

/* As in ssh's configuration, a relative pattern starts at ~/.ssh. */
static int for_each_match(struct ssh_files *job, const char *pattern,
			  int (*visit)(struct ssh_files *job, const char *path))
{
	scoped(globfree) glob_t found = { 0 };
	scoped_buffer whole = { 0 };

	if (buffer_printf(&whole, "%s%s", strchr("/~", pattern[0]) ? "" : "~/.ssh/", pattern) < 0 ||
	    glob(whole.data, GLOB_TILDE, NULL, &found) == GLOB_NOSPACE)
		return error_no_memory(job->err);
	for (size_t i = 0; i < found.gl_pathc; i++)
		if (visit(job, found.gl_pathv[i]) < 0)
			return error_result(job->err);
	return 0;
}

/* This also shows the directory, in which a ControlPath may lie. */
static int show_public_keys(struct ssh_files *job, const char *directory)
{
	scoped_buffer keys = { 0 };

	if (buffer_printf(&keys, "%s*.pub", directory) < 0)
		return error_no_memory(job->err);
	return show(job, keys.data);
}

/* Cuts the next word, which may be quoted, out of a line. NULL at its end, or at a comment. */
static char *take_word(char **rest, const char *separators)
{
	if (!*rest)
		return NULL;
	*rest += strspn(*rest, SSH_BLANKS "=");
	if (**rest == '\0' || **rest == '#')
		return NULL;
	if (**rest == '"' || **rest == '\'')
		separators = *(*rest)++ == '"' ? "\"" : "'";
	return strsep(rest, separators);
}

static int show_file(struct ssh_files *job, const char *path);

static int show_files_named(struct ssh_files *job, char *line)
{
	const char *keyword = take_word(&line, SSH_BLANKS "=") ?: "";

	if (strcasecmp(keyword, "Include") != 0 && strcasecmp(keyword, "UserKnownHostsFile") != 0)
		return 0;
	for (const char *pattern; (pattern = take_word(&line, SSH_BLANKS));)
		if (for_each_match(job, pattern, show_file) < 0)
			return error_result(job->err);
	return 0;
}

/* Shows what it names too, unless it is the project's, which must not choose what is shown. */
static int show_file(struct ssh_files *job, const char *path)
{
	scoped_free char *real = realpath(path, NULL);
	scoped_buffer text = { 0 };
	struct stat st;

	if (!real || string_list_has(&job->read, real) || stat(real, &st) < 0 ||
	    !S_ISREG(st.st_mode))
		return 0;
	if (!string_list_add(&job->read, real))
		return error_no_memory(job->err);

	scoped_fd fd = open(real, O_RDONLY | O_CLOEXEC);
	if (fd < 0 || io_read_all(fd, SSH_FILE_BYTES_MAX, &text) < 0 ||
	    (text.data && strstr(text.data, "PRIVATE KEY-----")))
		return 0;
	if (show(job, path) < 0)
		return error_result(job->err);
	if (path_is_within(real, job->workspace))
		return 0;
	for (char *rest = text.data; rest;)
		if (show_files_named(job, strsep(&rest, "\n")) < 0)
			return error_result(job->err);
	return 0;
}

int ssh_show_public_files(const char *workspace, struct settings *list, struct error *err)
{
	static const char *const usual[] = {
		"~/.ssh/*.pub",	 "~/.ssh/known_hosts*", "~/.ssh/allowed_signers",
		"~/.ssh/config", "~/.ssh/config.d",	"~/.ssh/conf.d",
	};
	const struct setting *agent = settings_get(list, KEY_SSH_AGENT);

	if (!agent || !agent->number)
		return 0;

	scoped(ssh_files_free) struct ssh_files job = { list, agent->text, workspace, .err = err };
	for (size_t i = 0; i < ARRAY_SIZE(usual); i++)
		if (show(&job, usual[i]) < 0)
			return error_result(err);
	return for_each_match(&job, "*/", show_public_keys)
		       ?: for_each_match(&job, "config", show_file);
}
