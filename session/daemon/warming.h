/*
 * warming.h - filling the kernel's caches for a new daemon, unless many sessions are running.
 *
 * Each walk costs processor time, and memory in both the kernel and the daemon, for as long as the
 * session runs. So a store has a few places, which are locks on the bytes of one file: a daemon
 * that gets one keeps it until it rests, and the others go without.
 *
 * The walk's requests share the daemon with the commands', so it waits while those are at work.
 */
#pragma once

#include "session/daemon/daemon.h"

extern const struct daemon_service warming_service;
