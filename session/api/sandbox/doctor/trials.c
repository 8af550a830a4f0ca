/*
 * A trial is `scratchfs run --rm` of a probe, with a temporary directory as its home and workspace.
 * So it takes the same path as the user's sessions, and touches neither their store nor their
 * configuration.
 */
#include <fcntl.h>
#include <jansson.h>
#include <netinet/in.h>
#include <poll.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/array.h"
#include "base/io.h"
#include "base/path.h"
#include "sandbox/init/filter.h"
#include "session/api/sandbox/doctor/checks.h"

#define OPTIONS_MAX 3
#define REPORT_BYTES_MAX ((size_t)64 << 10)
#define RELAY_TIMEOUT_MS 5000

struct trial {
	const char *probe, *target;
	const char *options[OPTIONS_MAX]; /* of `run` */
};

static int make_trial_dir(struct examination *exam, struct error *err)
{
	const char *const parents[] = { getenv("TMPDIR"), "/tmp", "/var/tmp" };

	for (size_t i = 0; !exam->trial_dir && i < ARRAY_SIZE(parents); i++) {
		scoped_free char *parent = parents[i] ? realpath(parents[i], NULL) : NULL;
		scoped_buffer path = { 0 };

		/* A session has a /dev of its own. */
		if (parent && !path_is_within(parent, "/dev") &&
		    buffer_printf(&path, "%s/scratchfs-doctor.XXXXXX", parent) == 0 &&
		    mkdtemp(path.data))
			exam->trial_dir = take_ptr(path.data);
	}
	if (exam->trial_dir)
		return 0;
	error_because(err, "tmpdir_unwritable");
	return error_set(err, errno, "create a directory for trial sessions: %m");
}

/* Keeps only what finds the program's libraries, and the user's systemd for limits. */
static bool set_environment(const char *home)
{
	static const char *const kept[] = { "LD_LIBRARY_PATH", "XDG_RUNTIME_DIR",
					    "DBUS_SESSION_BUS_ADDRESS" };
	const char *values[ARRAY_SIZE(kept)];

	for (size_t i = 0; i < ARRAY_SIZE(kept); i++)
		values[i] = getenv(kept[i]);
	environ = NULL;
	for (size_t i = 0; i < ARRAY_SIZE(kept); i++)
		if (values[i] && setenv(kept[i], values[i], 1) < 0)
			return false;
	return setenv("HOME", home, 1) == 0;
}

static bool set_stdio(int report_fd)
{
	scoped_fd null_fd = open("/dev/null", O_RDWR | O_CLOEXEC);

	return null_fd >= 0 && dup2(null_fd, STDIN_FILENO) >= 0 &&
	       dup2(report_fd, STDOUT_FILENO) >= 0 && dup2(null_fd, STDERR_FILENO) >= 0;
}

static void execute_trial(const struct examination *exam, const struct trial *trial, int report_fd)
{
	scoped_free char *self = realpath("/proc/self/exe", NULL);
	const char *const head[] = { "scratchfs", "run", "--json", "--rm", "--timeout=30s" };
	const char *target = trial->target ? trial->target : "-";
	const char *const tail[] = { "--",   self, "doctor-probe", "--json", trial->probe,
				     target, NULL };
	const char *argv[ARRAY_SIZE(head) + OPTIONS_MAX + ARRAY_SIZE(tail)];
	const char **end = mempcpy(argv, head, sizeof(head));

	for (size_t i = 0; i < OPTIONS_MAX && trial->options[i]; i++)
		*end++ = trial->options[i];
	memcpy(end, tail, sizeof(tail));

	if (self && chdir(exam->trial_dir) == 0 && set_environment(exam->trial_dir) &&
	    set_stdio(report_fd))
		execv(self, (char *const *)argv);
}

/* Whichever of `run` and the probe failed has printed its error as JSON. */
static int read_report(struct examination *exam, int report_fd, int status, struct error *err)
{
	scoped_buffer text = { 0 };
	const char *message;
	json_t *hint = NULL;

	(void)lseek(report_fd, 0, SEEK_SET);
	(void)io_read_all(report_fd, REPORT_BYTES_MAX, &text);

	json_auto_t *report = json_loadb(text.data, text.size, JSON_DISABLE_EOF_CHECK, NULL);
	if (json_unpack(report, "{s{ss s?o}}", "error", "message", &message, "hint", &hint) < 0)
		return error_set(err, EIO, "a trial session ended with %s %d",
				 WIFEXITED(status) ? "status" : "signal",
				 WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status));
	if (json_is_string(hint))
		(void)snprintf(exam->hint, DOCTOR_HINT_BYTES, "%s", json_string_value(hint));
	return error_set(err, EIO, "%s", message);
}

static int run_trial(struct examination *exam, struct trial trial, struct error *err)
{
	int status;

	if (make_trial_dir(exam, err) < 0)
		return error_result(err);

	scoped_fd report_fd = memfd_create("report", MFD_CLOEXEC);
	pid_t pid = report_fd < 0 ? -1 : fork();
	if (pid == 0) {
		execute_trial(exam, &trial, report_fd);
		_exit(EXIT_FAILURE);
	}
	if (pid < 0 || TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) < 0)
		return error_set(err, errno, "start a trial session: %m");
	return status == 0 ? 0 : read_report(exam, report_fd, status, err);
}

static int open_in_trial_dir(const struct examination *exam, const char *name, int flags)
{
	scoped_fd dir_fd = path_open(AT_FDCWD, exam->trial_dir, O_PATH | O_DIRECTORY, 0);

	return dir_fd < 0 ? dir_fd : path_open(dir_fd, name, flags, 0600);
}

/* For a failure that has named no cause of its own. */
static int blame(const char *cause, struct error *err)
{
	if (!err->cause[0])
		error_because(err, cause);
	return error_result(err);
}

static bool filter_loads(void)
{
	int status;
	pid_t pid = fork();

	if (pid == 0) {
		(void)prctl(PR_SET_NO_NEW_PRIVS, 1UL, 0UL, 0UL, 0UL);
		_exit(filter_load(FILTER_PLAIN, &(struct error){ 0 }) < 0);
	}
	return pid < 0 || TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) < 0 || status == 0;
}

int check_mount(struct examination *exam, struct error *err)
{
	if (run_trial(exam, (struct trial){ "nothing" }, err) == 0)
		return 0;
	exam->lacks_filter = !filter_loads();
	return exam->lacks_filter ? CHECK_NOT_TRIED : error_result(err);
}

int check_write(struct examination *exam, struct error *err)
{
	if (exam->lacks_filter)
		return CHECK_NOT_TRIED;
	if (run_trial(exam, (struct trial){ "write", "written" }, err) < 0)
		return blame("trial_cannot_write", err);

	scoped_fd fd = open_in_trial_dir(exam, "written", O_PATH);
	return fd == -ENOENT ? 0 : error_set(err, EEXIST, "a session's write reached the host");
}

int check_hidden(struct examination *exam, struct error *err)
{
	if (exam->lacks_filter)
		return CHECK_NOT_TRIED;

	scoped_fd fd = open_in_trial_dir(exam, "secret", O_WRONLY | O_CREAT);
	if (fd < 0)
		return error_set(err, fd, "create a file in '%s': %m", exam->trial_dir);
	if (run_trial(exam, (struct trial){ "absent", "secret", { "--hide=secret" } }, err) < 0)
		return blame("trial_unconfined", err);
	return 0;
}

int check_seccomp(struct examination *exam, struct error *err)
{
	if (run_trial(exam, (struct trial){ "filter" }, err) < 0)
		return blame("trial_unconfined", err);
	return 0;
}

static int listen_on_loopback(int *ret_fd, unsigned *ret_port, struct error *err)
{
	struct sockaddr_in address = { AF_INET, 0, { htonl(INADDR_LOOPBACK) } };
	socklen_t size = sizeof(address);

	*ret_fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
	if (*ret_fd < 0 || bind(*ret_fd, (struct sockaddr *)&address, size) < 0 ||
	    listen(*ret_fd, 1) < 0 || getsockname(*ret_fd, (struct sockaddr *)&address, &size) < 0)
		return error_set(err, errno, "listen on loopback: %m");
	*ret_port = ntohs(address.sin_port);
	return 0;
}

/* Sessions work without the relay, but not without isolation. */
int check_egress(struct examination *exam, struct error *err)
{
	char number[sizeof("4294967295")];
	scoped_fd listener = -1;
	unsigned port;

	if (listen_on_loopback(&listener, &port, err) < 0)
		return CHECK_WARNING;
	(void)snprintf(number, sizeof(number), "%u", port);

	if (run_trial(exam, (struct trial){ "unreachable", number }, err) < 0)
		return blame("trial_unconfined", err);
	if (run_trial(exam, (struct trial){ "reachable", number, { "--host-port", number } }, err))
		return CHECK_WARNING;
	if (poll(&(struct pollfd){ listener, POLLIN }, 1, RELAY_TIMEOUT_MS) != 1)
		return check_warn(err, ETIMEDOUT, "a relayed connection never arrived");
	return 0;
}

int check_cgroups(struct examination *exam, struct error *err)
{
	const struct trial limited = { "nothing",
				       NULL,
				       { "--memory=1G", "--pids=64", "--cpus=1" } };

	return run_trial(exam, limited, err) < 0 ? CHECK_WARNING : 0;
}
