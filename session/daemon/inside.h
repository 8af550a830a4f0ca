/* inside.h - the service that answers commands inside the session, one at a time. */
#pragma once

#include "session/daemon/daemon.h"

extern const struct daemon_service inside_service;
