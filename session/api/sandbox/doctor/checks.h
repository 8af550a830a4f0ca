/*
 * checks.h - the layers that api_doctor() tries.
 *
 * A check returns 0 if its layer works, CHECK_WARNING if only something optional is missing, or a
 * negative errno. It fills `err` for both of the last two, with the cause and the fix.
 */
#pragma once

#include <stdbool.h>

#include "session/api/sandbox/doctor/doctor.h"

#define CHECK_WARNING 1

/* No session starts without the filter, so the trials that come before its own can say nothing. */
#define CHECK_NOT_TRIED 2

struct examination {
	const char *workspace; /* the user's */
	char *trial_dir;       /* a temporary home for the trial sessions, once one has run */
	bool lacks_filter;
	char *hint; /* the present finding's */
};

/* Gives a filled error the weight of a warning. */
#define check_warn(err, code, ...) (error_format(err, code, __VA_ARGS__), CHECK_WARNING)

/* machine.c */
int check_kernel(struct examination *exam, struct error *err);
int check_fuse(struct examination *exam, struct error *err);
int check_namespaces(struct examination *exam, struct error *err);
int check_landlock(struct examination *exam, struct error *err);
int check_inotify(struct examination *exam, struct error *err);

/* trials.c: each runs a real session, with a store and configuration of its own. */
int check_mount(struct examination *exam, struct error *err);
int check_write(struct examination *exam, struct error *err);
int check_hidden(struct examination *exam, struct error *err);
int check_seccomp(struct examination *exam, struct error *err);
int check_egress(struct examination *exam, struct error *err);
int check_cgroups(struct examination *exam, struct error *err);

/* state.c: these only read what is the user's. */
int check_store(struct examination *exam, struct error *err);
int check_configuration(struct examination *exam, struct error *err);
int check_daemons(struct examination *exam, struct error *err);
