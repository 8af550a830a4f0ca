/* tracer.h - running a function in a child whose system calls are watched, failed or cut short. */
#pragma once

#include <stdbool.h>

/* With no errno, calls that only read are not counted: the next call finds the same on disk. */
struct fault {
	unsigned nth;	       /* of the calls that touch files, from 1; 0 for none */
	int code;	       /* the errno, or 0 to kill the process just before the call */
	void (*instead)(void); /* if set, this runs just before the call, which then goes ahead */
};

struct trace {
	int result; /* the function's, if it returned */
	bool fired, killed;
	unsigned calls;
	const char *fired_in;	/* the name of the call */
	const char *sync_fault; /* a rule of journal.h that was broken, or NULL */
	unsigned journal_steps; /* renames of the journal */
};

struct trace trace_run(int (*function)(void), struct fault chosen);
