/*
 * peer.h - one end of a connection, with or without TLS.
 *
 * Threads: after the handshake, one may read while another writes.
 */
#pragma once

#include <stdatomic.h>
#include <sys/types.h>

#include "sandbox/secrets/authority.h"

#define READ_BYTES (64 << 10)
#define BATCH_BYTES (256 << 10) /* for one system call; so a peer does not fit on a stack */

enum peer_patience {
	PEER_WAITS,
	PEER_HURRIES, /* -EAGAIN if nothing has arrived */
};

/* Set `fd`, and zero the rest. */
struct peer {
	int fd; /* borrowed */
	gnutls_session_t tls;
	atomic_int ending; /* 0 until its data ends; then 1, or a code of GnuTLS's if it was cut */

	/* By itself, GnuTLS makes three system calls for every 16 KiB that pass through. */
	char received[BATCH_BYTES];
	size_t received_start, received_end;
	enum peer_patience patience;
	gnutls_packet_t record; /* that the last read gave */
	struct buffer unsent;
};

/* Waits for a client's first byte. */
bool peer_speaks_tls(const struct peer *client);

int peer_accept_tls(struct peer *client, const struct authority *authority, struct error *err);

/* Fails unless the server's certificate is trusted, and is that of `host`, a name or an address. */
int peer_connect_tls(struct peer *server, const struct authority *authority, const char *host,
		     struct error *err);

/*
 * The count of bytes, 0 at the end, or a negative errno. They are not copied, and the caller may
 * change them until its next read.
 */
ssize_t peer_read(struct peer *peer, enum peer_patience patience, char **ret_data);

/* What is written waits until there is much of it, or until the flush. Both give 0 or -EPIPE. */
int peer_write(struct peer *peer, const void *data, size_t size);
int peer_flush(struct peer *peer);

/* Says that no more will be written. If the data of `source` was cut, so is this. */
void peer_finish(struct peer *peer, const struct peer *source);

void peer_free(struct peer *peer);
