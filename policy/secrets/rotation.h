/*
 * rotation.h - telling a renewed login from a destroyed one. Pure.
 *
 * Agents keep their logins as JSON. A text may replace another if each credential has a successor
 * of a likely length. In any other format, the whole text is taken for one credential.
 */
#pragma once

#include "base/buffer.h"

/* Far above any real login. A larger file stays in the layer. */
#define LOGIN_BYTES_MAX ((size_t)1 << 20)

/*
 * Adds what the host's login is to hold once the session has written `new` over `old`. One file may
 * serve several services, and those that `new` logs out of keep their part of `old`. Returns 1; 0
 * if nothing was renewed; or -ENOMEM.
 */
int rotation_find(const struct buffer *old, const struct buffer *new, struct buffer *out);
