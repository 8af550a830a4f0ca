/*
 * fault.h - points at which tests make an operation fail or kill the process.
 *
 * fault_point() fails like a system call, with -1 and errno, so the real error branch is the one
 * that is tested:
 *
 *	if (fault_point("publish.sync") < 0 || fsync(fd) < 0)
 *
 * Without the `faults` build option it is the constant 0. With it, a test arms the Nth point by
 * calling fault_arm(), or in another process with SCRATCHFS_FAULT=N:ERRNO[:PREFIX], which counts
 * only the points whose name starts with PREFIX.
 */
#pragma once

#include <stdbool.h>
#include <stdlib.h>

/* As the errno to fail with: SIGKILL the process instead. */
#define FAULT_KILL 0

/* Likewise: SIGSTOP the process, which goes on as if nothing had happened once it is continued. */
#define FAULT_STOP (-1)

#ifdef ENABLE_FAULTS
int fault_point(const char *name);
#define fault_is_requested() (getenv("SCRATCHFS_FAULT") != NULL)
#else
#define fault_is_requested() false
#define fault_point(name) 0
#endif

void fault_arm(unsigned nth, int code);

/* Says whether the armed point was reached. */
bool fault_disarm(void);
