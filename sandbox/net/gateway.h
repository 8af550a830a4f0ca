/*
 * gateway.h - the far end of every connection that a session opens to the world.
 *
 * The gateway is a second network namespace (see link.h), so its listeners take no port from the
 * session. It answers no SYN by itself: it hands each to the caller, who may take its time to
 * decide and to reach the real server, while the program waits in connect(). A refusal is then a
 * reset. An acceptance replays the SYN with a mark, which is all that the listener's filter lets
 * open a connection, and which cannot be carried in from another namespace.
 *
 * Threads: any call from any thread.
 */
#pragma once

#include "base/error.h"
#include "sandbox/net/syn.h"

struct gateway;

/* `member_fd` is any socket of the session's namespace. A namespace can have one gateway. */
int gateway_open(int member_fd, struct gateway **ret, struct error *err);

/* Accepts NULL. */
void gateway_close(struct gateway *gateway);

/* Readable when gateway_next() has something. */
int gateway_fd(const struct gateway *gateway);

/* Does not wait. A SYN comes again if it stays unanswered for a second. */
bool gateway_next(struct gateway *gateway, struct syn *ret);

void gateway_refuse(struct gateway *gateway, const struct syn *syn);

/* Completes the handshake. Returns the socket; -ECONNABORTED if the program has given up. */
int gateway_accept(struct gateway *gateway, const struct syn *syn);
