/*
 * machine.h - the daemon's service that makes the inside an ordinary machine: it presents the
 * files that name users and hosts, and binds the user's ssh agent.
 *
 * Requests
 *   "ssh-agent"  takes the absolute "path" of the agent's socket
 *   "sshd"       comes before sshd is run
 */
#pragma once

#include "policy/policy.h"
#include "session/daemon/daemon.h"

/* The socket's path on the host differs from one login to the next. */
#define MACHINE_SSH_AGENT POLICY_INSIDE_DIR "/ssh-agent"

extern const struct daemon_service machine_service;

/* Presents a read-only file. An empty text withdraws one, which the layer may have from before. */
int machine_present(struct overlay *overlay, const char *path, const struct buffer *text,
		    struct error *err);
