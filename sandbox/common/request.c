#include "sandbox/common/request.h"

#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/io.h"

/* The kernel executes no more than 6 MiB of arguments and environment. */
#define REQUEST_BYTES_MAX ((size_t)8 << 20)

static void describe_process(struct request_settings *settings)
{
	settings->umask = umask(0);
	(void)umask(settings->umask);

	for (int resource = 0; resource < RLIM_NLIMITS; resource++)
		(void)getrlimit(resource, &settings->limits[resource]);
	for (int number = 1; number < SIGRTMIN; number++) {
		struct sigaction action;

		if (sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN)
			settings->ignored_signals |= UINT64_C(1) << (number - 1);
	}
}

static int add_strings(struct buffer *text, char *const *strings, uint32_t *count)
{
	for (; strings[*count]; ++*count)
		if (buffer_add(text, strings[*count], strlen(strings[*count]) + 1) < 0)
			return -ENOMEM;
	return 0;
}

int request_write(struct request_settings *settings, const struct command *command, int *ret_fd,
		  struct error *err)
{
	scoped_buffer text = { 0 };

	settings->version = REQUEST_VERSION;
	describe_process(settings);
	if (buffer_add(&text, command->directory, strlen(command->directory) + 1) < 0 ||
	    add_strings(&text, command->argv, &settings->argument_count) < 0 ||
	    add_strings(&text, command->envp, &settings->variable_count) < 0)
		return error_no_memory(err);

	scoped_fd fd = memfd_create("request", MFD_CLOEXEC);
	int r = fd < 0 ? negative_errno() : io_write_at(fd, settings, sizeof(*settings), 0);
	if (r == 0)
		r = io_write_at(fd, text.data, text.size, sizeof(*settings));
	if (r < 0)
		return error_set(err, r, "write down the command: %m");
	*ret_fd = take_fd(&fd);
	return 0;
}

/* Makes the array: the directory, the arguments, NULL, the variables, NULL. */
static int split_strings(struct request *request)
{
	const size_t arguments = request->settings.argument_count;
	const size_t variables = request->settings.variable_count, end = request->file.size;
	size_t at = sizeof(request->settings);

	if (arguments == 0 || arguments > end || variables > end)
		return -EBADMSG;
	request->strings = calloc(arguments + variables + 3, sizeof(*request->strings));
	if (!request->strings)
		return -ENOMEM;

	for (size_t i = 0; i <= arguments + variables; i++) {
		if (at >= end)
			return -EBADMSG;
		request->strings[i + (i > arguments)] = request->file.data + at;
		at += strlen(request->file.data + at) + 1;
	}
	request->command = (struct command){ .argv = request->strings + 1,
					     .envp = request->strings + arguments + 2,
					     .directory = request->strings[0] };
	return at == end ? 0 : -EBADMSG;
}

int request_read(int fd, struct request *request, struct error *err)
{
	const struct buffer *file = &request->file;

	int r = io_read_all(fd, REQUEST_BYTES_MAX, &request->file);
	if (r < 0)
		return error_set(err, r == -EFBIG ? E2BIG : r, "read the command: %m");

	if (file->size >= sizeof(request->settings))
		memcpy(&request->settings, file->data, sizeof(request->settings));
	if (request->settings.version != REQUEST_VERSION) {
		error_because(err, "sandbox_version");
		return error_set(err, EPROTONOSUPPORT,
				 "the session was started by another version of scratchfs");
	}

	r = split_strings(request);
	return r < 0 ? error_set(err, r, "read the command: %m") : 0;
}

void request_free(struct request *request)
{
	free(request->strings);
	buffer_free(&request->file);
}

struct command_result request_result(int wait_status)
{
	int number = WIFSIGNALED(wait_status) ? WTERMSIG(wait_status) : 0;

	return (struct command_result){
		.started = true,
		.status = number ? COMMAND_SIGNAL_BASE + number : WEXITSTATUS(wait_status),
		.signal = number,
	};
}
