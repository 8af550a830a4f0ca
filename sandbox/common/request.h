/*
 * request.h - all that a monitor needs to execute a command.
 *
 * It travels in a memory file, since arguments can be larger than a packet: the settings, then the
 * directory, the arguments and the environment as strings.
 */
#pragma once

#include <stdint.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <termios.h>

#include "base/buffer.h"
#include "base/error.h"
#include "sandbox/common/command.h"

/* Of the settings' layout, and of the packets on a command's channel. */
#define REQUEST_VERSION 2

#define STREAM_COUNT 3

enum stream_kind {
	STREAM_NULL,
	STREAM_TERMINAL, /* the command's own pty */
	STREAM_PASSED,	 /* a pipe or socket, which comes with the request */
};

enum request_flags {
	REQUEST_TERMINAL = 1 << 0,   /* give it a pty, as its controlling terminal */
	REQUEST_FOREGROUND = 1 << 1, /* and start it in the foreground of that */
	REQUEST_DETACHED = 1 << 2,   /* it outlives its client */
};

struct request_settings {
	uint32_t version;
	uint32_t flags;
	uint32_t streams[STREAM_COUNT];
	uint32_t argument_count, variable_count;
	uint32_t umask;
	uint64_t ignored_signals; /* bit N - 1 for signal N */
	struct rlimit limits[RLIM_NLIMITS];
	struct termios modes;
	struct winsize size;
};

struct request {
	struct request_settings settings;
	struct command command; /* which points into these: */
	struct buffer file;
	char **strings;
};

/* Adds this process's umask, limits and ignored signals to the settings, and makes the file. */
int request_write(struct request_settings *settings, const struct command *command, int *ret_fd,
		  struct error *err);

/* Fills a zeroed struct, which is to be freed even on failure. */
int request_read(int fd, struct request *request, struct error *err);
void request_free(struct request *request);

/* What a wait status comes to. */
struct command_result request_result(int wait_status);
