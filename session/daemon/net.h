/* net.h - the daemon's service for the session's network. It starts after the guard. */
#pragma once

#include "session/daemon/daemon.h"

extern const struct daemon_service net_service;
