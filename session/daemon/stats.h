/*
 * stats.h - the daemon's answer to the request "stats".
 *
 * It has "pid", and for each kind of FUSE request that has come, "kind", "count", "total-ns",
 * "median-ns", "tail-ns" (the 99th percentile) and "max-ns", as in struct fs_requests.
 */
#pragma once

#include "session/daemon/daemon.h"

extern const struct daemon_service stats_service;
