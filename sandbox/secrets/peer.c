#include "sandbox/secrets/peer.h"

#include <string.h>
#include <sys/socket.h>

#include "base/io.h"
#include "policy/net/net.h"

#define TLS_HANDSHAKE_RECORD 22

bool peer_speaks_tls(const struct peer *client)
{
	uint8_t first;

	return recv(client->fd, &first, 1, MSG_PEEK) == 1 && first == TLS_HANDSHAKE_RECORD;
}

/* These two give 0 or a code of GnuTLS's. */
static int prepare(struct peer *peer, unsigned role, gnutls_certificate_credentials_t credentials)
{
	static unsigned char http[] = "http/1.1";

	int r = gnutls_init(&peer->tls, role | GNUTLS_NO_TICKETS);
	if (r < 0)
		return r;
	gnutls_transport_set_int(peer->tls, peer->fd);
	gnutls_handshake_set_timeout(peer->tls, GNUTLS_DEFAULT_HANDSHAKE_TIMEOUT);
	return gnutls_set_default_priority_append(peer->tls, "-VERS-TLS1.0:-VERS-TLS1.1", NULL, 0)
	    ?: gnutls_credentials_set(peer->tls, GNUTLS_CRD_CERTIFICATE, credentials)
	    ?: gnutls_alpn_set_protocols(peer->tls, &(gnutls_datum_t){ http, sizeof(http) - 1 }, 1, 0);
}

static int shake_hands(struct peer *peer)
{
	int r;

	do
		r = gnutls_handshake(peer->tls);
	while (r < 0 && !gnutls_error_is_fatal(r));
	return r;
}

int peer_accept_tls(struct peer *client, const struct authority *authority, struct error *err)
{
	int r = prepare(client, GNUTLS_SERVER, authority->own) ?: shake_hands(client);

	if (r < 0)
		return error_set(err, EPROTO,
				 "a program did not accept the session's certificate: %s",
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

ssize_t peer_read(struct peer *peer, void *data, size_t size)
{
	ssize_t n;

	if (!peer->tls) {
		n = recv(peer->fd, data, size, 0);
		return n < 0 ? negative_errno() : n;
	}
	do
		n = gnutls_record_recv(peer->tls, data, size);
	while (n == GNUTLS_E_AGAIN || n == GNUTLS_E_INTERRUPTED);

	peer->truncated = n < 0;
	if (n == GNUTLS_E_PREMATURE_TERMINATION)
		return 0;
	return n < 0 ? -ECONNRESET : n;
}

int peer_write(struct peer *peer, const void *data, size_t size)
{
	if (!peer->tls)
		return io_write(peer->fd, data, size);

	for (size_t done = 0; done < size;) {
		ssize_t n = gnutls_record_send(peer->tls, (const char *)data + done, size - done);

		if (n < 0 && n != GNUTLS_E_AGAIN && n != GNUTLS_E_INTERRUPTED)
			return -EPIPE;
		done += n < 0 ? 0 : (size_t)n;
	}
	return 0;
}

void peer_finish(struct peer *peer, const struct peer *source)
{
	if (peer->tls && !source->truncated)
		(void)gnutls_bye(peer->tls, GNUTLS_SHUT_WR);
	(void)shutdown(peer->fd, SHUT_WR);
}

void peer_free(struct peer *peer)
{
	if (peer->tls)
		gnutls_deinit(peer->tls);
}
