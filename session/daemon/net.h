/*
 * net.h - the daemon's service for the session's network. It starts after the guard.
 *
 * Requests
 *   "ports"    replies with a "host" and an "inner" for each publication
 *   "secrets"  takes a "secret" (NAME@HOST:PORT) and a "value" for each that the caller has, and
 *              replies with the "name" of each that has a value now
 */
#pragma once

#include "policy/policy.h"
#include "session/daemon/daemon.h"

/* All that the host trusts, and the session's own certificate authority. */
#define NET_CERTIFICATES POLICY_INSIDE_DIR "/certificates.pem"

extern const struct daemon_service net_service;
