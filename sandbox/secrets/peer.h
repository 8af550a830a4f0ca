/*
 * peer.h - one end of a connection, with or without TLS. Every call blocks.
 *
 * Threads: after the handshake, one may read while another writes.
 */
#pragma once

#include <sys/types.h>

#include "sandbox/secrets/authority.h"

struct peer {
	int fd; /* borrowed */
	gnutls_session_t tls;
	bool truncated; /* its data ended without TLS saying so */
};

/* Waits for a client's first byte. */
bool peer_speaks_tls(const struct peer *client);

int peer_accept_tls(struct peer *client, const struct authority *authority, struct error *err);

/* Fails unless the server's certificate is trusted, and is that of `host`, a name or an address. */
int peer_connect_tls(struct peer *server, const struct authority *authority, const char *host,
		     struct error *err);

/* The count of bytes, 0 at the end, or a negative errno. */
ssize_t peer_read(struct peer *peer, void *data, size_t size);

/* 0 or a negative errno. */
int peer_write(struct peer *peer, const void *data, size_t size);

/* Says that no more will be written. If `source` was truncated, so is this. */
void peer_finish(struct peer *peer, const struct peer *source);

void peer_free(struct peer *peer);
