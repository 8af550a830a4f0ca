/* Each probe runs inside a trial session, tries one thing, and fails unless it goes as promised. */
#include <fcntl.h>
#include <netinet/in.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "base/array.h"
#include "base/io.h"
#include "tools/cli/doctor/commands.h"

#define CONNECT_TIMEOUT_S 5

static int probe_nothing(maybe_unused const char *target, maybe_unused struct error *err)
{
	return 0;
}

static int probe_write(const char *path, struct error *err)
{
	char seen[sizeof("written")] = "";

	scoped_fd fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	int r = fd < 0 ? negative_errno() : io_write(fd, "written", sizeof(seen));
	if (r == 0 && fsync(fd) < 0)
		r = negative_errno();
	if (r < 0)
		return error_set(err, r, "write a file in a session: %m");
	if (io_read_at(fd, seen, sizeof(seen), 0) < 0 || memcmp(seen, "written", sizeof(seen)) != 0)
		return error_set(err, EIO, "a file written in a session reads back differently");
	return 0;
}

static int probe_absent(const char *path, struct error *err)
{
	if (access(path, F_OK) == 0 || errno != ENOENT)
		return error_set(err, EEXIST, "a hidden file can be seen in a session");
	if (truncate(path, 0) == 0)
		return error_set(err, EEXIST, "a hidden file can be changed in a session");
	return 0;
}

/* Unfiltered, the kernel would find fault with the descriptor. */
static int probe_filter(maybe_unused const char *target, struct error *err)
{
	if (ioctl(-1, TIOCSTI, NULL) < 0 && errno == EPERM)
		return 0;
	return error_set(err, EIO, "a forbidden system call reached the kernel");
}

static int connect_to_loopback(const char *port)
{
	const struct sockaddr_in address = { AF_INET,
					     htons((uint16_t)strtoul(port, NULL, 10)),
					     { htonl(INADDR_LOOPBACK) } };
	const struct timeval timeout = { CONNECT_TIMEOUT_S };

	scoped_fd fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof(timeout)) < 0 ||
	    connect(fd, (const struct sockaddr *)&address, sizeof(address)) < 0)
		return negative_errno();
	return 0;
}

static int probe_reachable(const char *port, struct error *err)
{
	int r = connect_to_loopback(port);

	return r < 0 ? error_set(err, r, "connect through the relay: %m") : 0;
}

static int probe_unreachable(const char *port, struct error *err)
{
	if (connect_to_loopback(port) < 0)
		return 0;
	return error_set(err, EISCONN, "a session reached the host's loopback");
}

static int probe_run(const struct cli_args *args, struct error *err)
{
	static const struct {
		const char *name;
		int (*run)(const char *target, struct error *err);
	} probes[] = {
		{ "nothing", probe_nothing },	  { "write", probe_write },
		{ "absent", probe_absent },	  { "filter", probe_filter },
		{ "reachable", probe_reachable }, { "unreachable", probe_unreachable },
	};

	for (size_t i = 0; i < ARRAY_SIZE(probes); i++)
		if (strcmp(probes[i].name, args->operands[0]) == 0)
			return probes[i].run(args->operands[1], err);
	return cli_usage_error(err, "there is no probe '%s'", args->operands[0]);
}

const struct cli_command cmd_doctor_probe = {
	.name = "doctor-probe",
	.operands = "PROBE TARGET",
	.operands_min = 2,
	.operands_max = 2,
	.summary = "Try one thing inside a session, for doctor",
	.examples = "scratchfs doctor-probe filter -\n",
	.traits = CLI_NO_SESSION | CLI_INTERNAL,
	.run = probe_run,
};
