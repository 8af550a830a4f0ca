/* confine.h - running a parser of untrusted input where it can only read files and compute. */
#pragma once

#include <stddef.h>

struct confined_job {
	void (*run)(const void *input, void *result);
	const void *input;

	/* Is copied to the child, and back if it ends well. What comes back is untrusted. */
	void *result;
	size_t result_size;

	int dir_fd; /* becomes the child's current directory */
	unsigned cpu_seconds;
};

/*
 * Runs the job in a child that has no descriptors, and cannot write a file, start a program, send a
 * signal or reach the network. -ECHILD if it crashed or ran out of time.
 */
int confine_run(const struct confined_job *job);
