/* base.h - the daemon's service for the session's base: see git/base/base.h. */
#pragma once

#include "session/daemon/daemon.h"

extern const struct daemon_service base_service;

/* Adds the field "substitutes" if the session holds anything. */
int base_add_substitutes(struct overlay *overlay, struct fields *reply, struct error *err);
