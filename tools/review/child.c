#include "tools/review/child.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "base/io.h"
#include "tools/cli/helper.h"

/* No browser holds a longer string. */
#define OUTPUT_BYTES_MAX ((size_t)500 << 20)

void child_result_free(struct child_result *result)
{
	buffer_free(&result->out);
	buffer_free(&result->messages);
}

/* The child does not inherit the signals that the server blocks. Returns a pid, or -errno. */
static pid_t spawn(const char *file, const char *const *argv, const int stdio[3], short flags)
{
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	sigset_t none;
	pid_t pid = 0;
	int r = 0;

	(void)sigemptyset(&none);
	(void)posix_spawnattr_init(&attributes);
	(void)posix_spawnattr_setsigmask(&attributes, &none);
	(void)posix_spawnattr_setflags(&attributes, flags | POSIX_SPAWN_SETSIGMASK);
	(void)posix_spawn_file_actions_init(&actions);
	for (int fd = 0; r == 0 && fd < 3; fd++)
		r = posix_spawn_file_actions_adddup2(&actions, stdio[fd], fd);
	if (r == 0)
		r = posix_spawnp(&pid, file, &actions, &attributes, (char *const *)argv, environ);
	(void)posix_spawn_file_actions_destroy(&actions);
	(void)posix_spawnattr_destroy(&attributes);
	return r == 0 ? pid : -r;
}

static int read_back(int fd, struct buffer *buffer)
{
	return lseek(fd, 0, SEEK_SET) < 0 ? negative_errno()
					  : io_read_all(fd, OUTPUT_BYTES_MAX, buffer);
}

/* With files in memory for pipes, neither side ever waits for the other. */
int child_run_command(const char *const *argv, const char *input, struct child_result *result,
		      struct error *err)
{
	scoped_fd in_fd = memfd_create("stdin", MFD_CLOEXEC);
	scoped_fd out_fd = memfd_create("stdout", MFD_CLOEXEC);
	scoped_fd messages_fd = memfd_create("stderr", MFD_CLOEXEC);
	scoped_buffer helper = { 0 };
	int status;

	int r = in_fd < 0 || out_fd < 0 || messages_fd < 0
			? negative_errno()
			: io_write_at(in_fd, input, strlen(input), 0);
	if (r < 0)
		return error_set(err, r, "prepare to run '%s': %m", argv[1]);
	if (helper_find(HELPER_NAME, &helper, err) < 0)
		return error_result(err);

	const pid_t pid = spawn(helper.data, argv, (int[]){ in_fd, out_fd, messages_fd }, 0);
	if (pid < 0)
		return error_set(err, pid, "execute '%s': %m", helper.data);
	if (TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) < 0)
		return error_set(err, errno, "wait for '%s': %m", argv[1]);

	result->status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
	r = read_back(out_fd, &result->out) ?: read_back(messages_fd, &result->messages);
	return r < 0 ? error_set(err, r, "read the output of '%s': %m", argv[1]) : 0;
}

static const char *find_browser(void)
{
	const char *browser = getenv("BROWSER");

	if (browser && *browser)
		return browser;
	return getenv("DISPLAY") || getenv("WAYLAND_DISPLAY") ? "xdg-open" : NULL;
}

/* In a session of its own, so that the Ctrl-C that ends the server does not end the browser. */
int child_start_browser(const char *link, struct error *err)
{
	const char *browser = find_browser();

	if (!browser)
		return error_set(err, ENOENT, "there is no desktop, and BROWSER is not set");

	scoped_fd null_fd = open("/dev/null", O_RDWR | O_CLOEXEC);
	const pid_t pid = null_fd < 0
				  ? negative_errno()
				  : spawn(browser, (const char *[]){ browser, link, NULL },
					  (int[]){ null_fd, null_fd, null_fd }, POSIX_SPAWN_SETSID);
	return pid < 0 ? error_set(err, pid, "execute '%s': %m", browser) : 0;
}
