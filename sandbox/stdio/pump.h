/* pump.h - copying from one descriptor to another, a step at a time, under the caller's poll(). */
#pragma once

#include <poll.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

#define PUMP_BYTES ((size_t)64 << 10)

/* Borrows both descriptors. Either may be shared with other processes, and so be blocking. */
struct pump {
	int from_fd, to_fd;
	size_t write_max;	     /* what to_fd takes without blocking, once it is ready */
	bool drops_cr;		     /* of each CR LF, because to_fd will add its own */
	bool ended;		     /* nothing more will be copied */
	int read_error, write_error; /* a positive errno, if that is why */
	size_t start, end;
	char data[PUMP_BYTES];
};

/* With a from_fd of -1 it has ended already. */
void pump_init(struct pump *pump, int from_fd, int to_fd);

/* What to wait for before pump_step(). The descriptor is -1 once it has ended. */
struct pollfd pump_wait(const struct pump *pump);

/* Reads once, or writes once. */
void pump_step(struct pump *pump);

/* Takes the `result`, 0 or -1 with errno, of a read from from_fd that gave nothing. */
void pump_note_no_input(struct pump *pump, ssize_t result);

/* Copies what can be read now, waiting for as long as the writing takes. */
void pump_drain(struct pump *pump);

/* Leaves a process behind that runs the pumps that have not ended, until they have. */
#define PUMPS_MAX 3
void pump_leave_running(struct pump *const *pumps, size_t count);
