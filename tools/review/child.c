#include "tools/review/child.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "base/child.h"
#include "base/io.h"
#include "tools/cli/helper.h"

/* No browser holds a longer string. */
#define OUTPUT_BYTES_MAX ((size_t)500 << 20)

void child_result_free(struct child_result *result)
{
	buffer_free(&result->out);
	buffer_free(&result->messages);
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

	int r = in_fd < 0 || out_fd < 0 || messages_fd < 0
			? negative_errno()
			: io_write_at(in_fd, input, strlen(input), 0);
	if (r < 0)
		return error_set(err, r, "prepare to run '%s': %m", argv[1]);
	if (helper_find(HELPER_NAME, &helper, err) < 0)
		return error_result(err);

	const pid_t pid = child_start(&(struct child_program){
		argv, helper.data, .stdio = (int[]){ in_fd, out_fd, messages_fd },
		.unblocks_signals = true });
	if (pid < 0)
		return error_set(err, pid, "execute '%s': %m", helper.data);
	result->status = child_wait(pid);
	if (result->status < 0)
		return error_set(err, result->status, "wait for '%s': %m", argv[1]);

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
	const struct child_program program = { (const char *[]){ browser, link, NULL },
					       .stdio = (int[]){ null_fd, null_fd, null_fd },
					       .unblocks_signals = true, .has_own_session = true };
	const pid_t pid = null_fd < 0 ? negative_errno() : child_start(&program);
	return pid < 0 ? error_set(err, pid, "execute '%s': %m", browser) : 0;
}
