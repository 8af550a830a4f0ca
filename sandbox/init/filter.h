/* filter.h - the system call filter, for every ABI that the machine runs. Wraps libseccomp. */
#pragma once

#include "base/error.h"

enum filter_kind {
	FILTER_PLAIN,
	FILTER_USER,	  /* also lets sshd open a terminal */
	FILTER_FAKE_ROOT, /* also reports success for changes to ids that are not mapped */
};

/* Binds the calling thread and all that it starts. */
int filter_load(enum filter_kind kind, struct error *err);
