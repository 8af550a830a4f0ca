/* doctor.h - trying each layer that a session needs on this machine, for real and in order. */
#pragma once

#include <limits.h>
#include <stdbool.h>

#include "base/error.h"

#define DOCTOR_CHECKS 14
#define DOCTOR_HINT_BYTES 512

struct doctor_request {
	const char *workspace; /* whose configuration is checked */
};

enum doctor_outcome {
	DOCTOR_OK,
	DOCTOR_WARNING, /* only something optional is missing */
	DOCTOR_FAILED,
	DOCTOR_NOT_TRIED,
};

struct doctor_finding {
	const char *name;
	enum doctor_outcome outcome;
	struct error fault;	      /* of a warning or a failure */
	char hint[DOCTOR_HINT_BYTES]; /* what a trial session advised, if anything */
};

struct doctor_result {
	bool sound; /* none failed */
	struct doctor_finding findings[DOCTOR_CHECKS];
	char left_over[PATH_MAX]; /* a temporary directory that could not be removed, or "" */
};

/* Changes nothing of the user's. The process must have one thread, and every command. */
int api_doctor(const struct doctor_request *request, struct doctor_result *result,
	       struct error *err);
