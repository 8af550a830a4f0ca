/* suspend.h - the request "suspend": closes a daemon that has no process and no other client. */
#pragma once

#include "session/daemon/daemon.h"

extern const struct daemon_service suspend_service;
