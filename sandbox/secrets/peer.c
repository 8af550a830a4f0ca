#include "sandbox/secrets/peer.h"

#include <string.h>
#include <sys/param.h>
#include <sys/socket.h>

#include "base/io.h"
#include "policy/net/net.h"

#define TLS_HANDSHAKE_RECORD 22

/* What the session is sent never leaves the machine, so it gets the fastest cipher. */
#define OUTER_PRIORITIES "-VERS-TLS1.0:-VERS-TLS1.1"
#define INNER_CIPHERS "-CIPHER-ALL:+AES-128-GCM:+AES-256-GCM:+CHACHA20-POLY1305"
#define INNER_PRIORITIES OUTER_PRIORITIES ":" INNER_CIPHERS ":%SERVER_PRECEDENCE"

bool peer_speaks_tls(const struct peer *client)
{
	uint8_t first;

	return recv(client->fd, &first, 1, MSG_PEEK) == 1 && first == TLS_HANDSHAKE_RECORD;
}

/* These two give 0 or a code of GnuTLS's. */
static int prepare(struct peer *peer, unsigned role, gnutls_certificate_credentials_t credentials)
{
	static unsigned char http[] = "http/1.1";
	const char *priorities = role == GNUTLS_SERVER ? INNER_PRIORITIES : OUTER_PRIORITIES;

	int r = gnutls_init(&peer->tls, role | GNUTLS_NO_TICKETS);
	if (r < 0)
		return r;
	gnutls_transport_set_int(peer->tls, peer->fd);
	gnutls_handshake_set_timeout(peer->tls, GNUTLS_DEFAULT_HANDSHAKE_TIMEOUT);
	return gnutls_set_default_priority_append(peer->tls, priorities, NULL, 0)
	    ?: gnutls_credentials_set(peer->tls, GNUTLS_CRD_CERTIFICATE, credentials)
	    ?: gnutls_alpn_set_protocols(peer->tls, &(gnutls_datum_t){ http, sizeof(http) - 1 }, 1, 0);
}

static ssize_t pull(gnutls_transport_ptr_t context, void *data, size_t size)
{
	struct peer *peer = context;

	if (peer->received_start == peer->received_end) {
		ssize_t n = recv(peer->fd, peer->received, sizeof(peer->received),
				 peer->patience == PEER_WAITS ? 0 : MSG_DONTWAIT);
		if (n <= 0)
			return n;
		peer->received_start = 0;
		peer->received_end = (size_t)n;
	}
	size = MIN(size, peer->received_end - peer->received_start);
	memcpy(data, peer->received + peer->received_start, size);
	peer->received_start += size;
	return (ssize_t)size;
}

static ssize_t push(gnutls_transport_ptr_t context, const void *data, size_t size)
{
	return buffer_add(&((struct peer *)context)->unsent, data, size) < 0 ? -1 : (ssize_t)size;
}

int peer_flush(struct peer *peer)
{
	int r = io_write(peer->fd, peer->unsent.data, peer->unsent.size);

	buffer_truncate(&peer->unsent, 0);
	return r < 0 ? -EPIPE : 0;
}

static int shake_hands(struct peer *peer)
{
	int r;

	do
		r = gnutls_handshake(peer->tls);
	while (r < 0 && !gnutls_error_is_fatal(r));
	if (r < 0)
		return r;
	gnutls_transport_set_ptr(peer->tls, peer);
	gnutls_transport_set_pull_function(peer->tls, pull);
	gnutls_transport_set_push_function(peer->tls, push);
	return 0;
}

int peer_accept_tls(struct peer *client, const struct authority *authority, struct error *err)
{
	int r = prepare(client, GNUTLS_SERVER, authority->own) ?: shake_hands(client);

	if (r < 0)
		return error_set(err, EPROTO, "start TLS with the program inside: %s",
				 gnutls_strerror(r));
	return 0;
}

static int refuse_certificate(const struct peer *server, const char *host, struct error *err)
{
	gnutls_datum_t why = { 0 };

	(void)gnutls_certificate_verification_status_print(
		gnutls_session_get_verify_cert_status(server->tls), GNUTLS_CRT_X509, &why, 0);
	error_format(err, EKEYREJECTED, "verify %s: %.*s", host, (int)why.size, (char *)why.data);
	gnutls_free(why.data);
	return error_result(err);
}

int peer_connect_tls(struct peer *server, const struct authority *authority, const char *host,
		     struct error *err)
{
	char name[NET_NAME_MAX + 1];

	int r = prepare(server, GNUTLS_CLIENT, authority->trusted);
	if (r == 0 && net_name_parse(host, name) == 0)
		r = gnutls_server_name_set(server->tls, GNUTLS_NAME_DNS, name, strlen(name));
	if (r == 0) {
		gnutls_session_set_verify_cert(server->tls, host, 0);
		r = shake_hands(server);
	}
	if (r == GNUTLS_E_CERTIFICATE_VERIFICATION_ERROR)
		return refuse_certificate(server, host, err);
	return r < 0 ? error_set(err, EPROTO, "start TLS with %s: %s", host, gnutls_strerror(r))
		     : 0;
}

static void drop_record(struct peer *peer)
{
	if (peer->record)
		gnutls_packet_deinit(take_ptr(peer->record));
}

static ssize_t read_record(struct peer *peer, char **ret_data)
{
	gnutls_datum_t plain;

	drop_record(peer);
	while (!peer->ending) {
		const ssize_t n = gnutls_record_recv_packet(peer->tls, &peer->record);

		if (n > 0) {
			gnutls_packet_get(peer->record, &plain, NULL);
			*ret_data = (char *)plain.data;
			return plain.size;
		}
		if (n != GNUTLS_E_AGAIN && n != GNUTLS_E_INTERRUPTED)
			peer->ending = n == 0 ? 1 : (int)n;
		else if (peer->patience == PEER_HURRIES)
			return -EAGAIN;
	}
	return peer->ending < 0 && peer->ending != GNUTLS_E_PREMATURE_TERMINATION ? -ECONNRESET : 0;
}

ssize_t peer_read(struct peer *peer, enum peer_patience patience, char **ret_data)
{
	*ret_data = peer->received;
	peer->patience = patience;
	if (peer->tls)
		return read_record(peer, ret_data);

	const ssize_t n = recv(peer->fd, peer->received, sizeof(peer->received),
			       patience == PEER_WAITS ? 0 : MSG_DONTWAIT);
	if (n >= 0)
		return n;
	return errno == EAGAIN ? -EAGAIN : -ECONNRESET;
}

int peer_write(struct peer *peer, const void *data, size_t size)
{
	if (!peer->tls)
		return io_write(peer->fd, data, size) < 0 ? -EPIPE : 0;

	for (size_t done = 0; done < size;) {
		const ssize_t n =
			gnutls_record_send(peer->tls, (const char *)data + done, size - done);

		if (n < 0 && n != GNUTLS_E_AGAIN && n != GNUTLS_E_INTERRUPTED)
			return -EPIPE;
		done += n < 0 ? 0 : (size_t)n;
	}
	return peer->unsent.size >= BATCH_BYTES ? peer_flush(peer) : 0;
}

void peer_finish(struct peer *peer, const struct peer *source)
{
	if (peer->tls && source->ending >= 0 && gnutls_bye(peer->tls, GNUTLS_SHUT_WR) == 0)
		(void)peer_flush(peer);
	(void)shutdown(peer->fd, SHUT_WR);
}

void peer_free(struct peer *peer)
{
	drop_record(peer);
	if (peer->tls)
		gnutls_deinit(peer->tls);
	buffer_free(&peer->unsent);
}
