/* parts.h - putting a daemon together from the libraries beneath it, and taking it apart. */
#pragma once

#include "tools/session/daemon.h"

/* Start with the session, the policy if it is at hand, and a layer_fd of -1. */
struct parts {
	struct daemon daemon;
	void **states; /* one for each of daemon_services */
	int layer_fd;
};

/* The process must have one thread. After a failure too, call the last two. */
int parts_open(struct parts *parts, struct error *err);

/* The services' hooks of these names. */
int parts_before_command(struct parts *parts, struct error *err);
void parts_before_kill(struct parts *parts);

/* Closes all that uses the session's directory, without a checkpoint. No process may be left. */
void parts_close_layer(struct parts *parts);

/* The rest, which is slow when the kernel has cached much, and needs no lock. */
void parts_close_sandbox(struct parts *parts);

/* The overlay as the session's commands see it. It borrows both. */
int parts_open_overlay(struct store *store, const struct policy *policy, struct overlay **ret,
		       struct error *err);
