/* assembly.h - putting a daemon together from the libraries beneath it, and taking it apart. */
#pragma once

#include "session/daemon/daemon.h"

/* Start with the session, the role, the policy if it is at hand, and a layer_fd of -1. */
struct assembly {
	struct daemon daemon;
	void **states; /* one for each of daemon_services */
	int layer_fd;
};

/*
 * `restore` is as in struct daemon_launch. The process must have one thread, unless the assembly
 * is vacant. After a failure too, call the last two.
 */
int assembly_open(struct assembly *assembly, const char *restore, struct error *err);

/* Whether this daemon has the service at that place in daemon_services. */
bool assembly_has(const struct assembly *assembly, size_t service);

/* The services' hooks of these names. */
int assembly_before_command(struct assembly *assembly, struct error *err);
void assembly_before_kill(struct assembly *assembly);
void assembly_rest(struct assembly *assembly);
int assembly_wake(struct assembly *assembly, struct error *err);

/*
 * As assembly_close_layer(), but keeps the filesystem, so that assembly_open() can be called for a
 * new session. False if it had to be closed after all.
 */
bool assembly_vacate(struct assembly *assembly);

/* Closes all that uses the session's directory, without a checkpoint. No process may be left. */
void assembly_close_layer(struct assembly *assembly);

/* The rest, which is slow when the kernel has cached much, and needs no lock. */
void assembly_close_sandbox(struct assembly *assembly);
