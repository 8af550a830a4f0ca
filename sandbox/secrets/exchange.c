#include "sandbox/secrets/exchange.h"

#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "sandbox/net/relay.h"
#include "sandbox/net/wait.h"
#include "sandbox/secrets/message.h"

/* Closing a socket with input unread resets it, and the client may then lose its last reply. */
#define LINGER_MS 2000

int exchange_refuse(struct exchange *exchange, unsigned status, const char *reason)
{
	scoped_lock(&exchange->lock);

	if (!exchange->refusal_status) {
		exchange->refusal_status = status;
		error_format(&exchange->refusal, EPERM, "%s", reason);
	}
	(void)shutdown(exchange->server.fd, SHUT_RDWR);
	return -EPERM;
}

static int find_refusal(struct exchange *exchange, struct error *err)
{
	scoped_lock(&exchange->lock);

	*err = exchange->refusal;
	return (int)exchange->refusal_status;
}

static void send_refusal(struct exchange *exchange)
{
	scoped_buffer reply = { 0 };
	struct error why;

	const int status = find_refusal(exchange, &why);
	if (status == 0 ||
	    buffer_printf(&reply,
			  "HTTP/1.1 %d %s\r\nContent-Type: text/plain\r\nContent-Length: %zu\r\n"
			  "Connection: close\r\n\r\nscratchfs: %s\n",
			  status, http_status_str(status),
			  strlen("scratchfs: \n") + strlen(why.message), why.message) < 0)
		return;
	if (peer_write(&exchange->client, reply.data, reply.size) == 0)
		(void)peer_flush(&exchange->client);
}

static void *carry_requests(void *argument)
{
	struct exchange *exchange = argument;
	char unwanted[READ_BYTES];

	if (!find_refusal(exchange, &(struct error){ 0 }))
		requests_carry(exchange);
	while (recv(exchange->client.fd, unwanted, sizeof(unwanted), 0) > 0)
		continue;
	return NULL;
}

static int carry(struct exchange *exchange, struct error *err)
{
	const bool refused = exchange->refusal_status;
	pthread_t requests;

	/* A client takes a reply for an error if it has yet to ask. */
	if (refused)
		(void)peer_read(&exchange->client, PEER_WAITS, &(char *){ NULL });

	int r = thread_start(&requests, carry_requests, exchange);
	if (r < 0)
		return error_set(err, r, "start a thread: %m");
	if (refused || replies_carry(exchange)) {
		send_refusal(exchange);
		peer_finish(&exchange->client, &exchange->server);
	}
	(void)shutdown(exchange->client.fd, SHUT_WR);
	(void)shutdown(exchange->server.fd, SHUT_RDWR);

	const struct timespec end =
		timespec_from_ns(clock_ns(CLOCK_REALTIME) + LINGER_MS * NS_PER_MS);
	if (pthread_timedjoin_np(requests, NULL, &end) != 0) {
		(void)shutdown(exchange->client.fd, SHUT_RDWR);
		pthread_join(requests, NULL);
	}
	return find_refusal(exchange, err) ? error_result(err) : 0;
}

/* KY2. Fails only if the client cannot be told why. */
static int shake_hands(struct exchange *exchange, struct error *err)
{
	const struct net_target *target = &exchange->target;
	const struct net_address_text address = net_address_format(&target->address);
	const char *host = target->name[0] ? target->name : address.text;

	if (!peer_speaks_tls(&exchange->client)) {
		if (!secrets_is_host_port(target))
			(void)exchange_refuse(exchange, HTTP_STATUS_FORBIDDEN,
					      "a secret's host is reached only by HTTPS");
		return 0;
	}
	if (peer_accept_tls(&exchange->client, exchange->authority, err) < 0)
		return error_result(err);
	if (peer_connect_tls(&exchange->server, exchange->authority, host, err) < 0)
		(void)exchange_refuse(exchange, HTTP_STATUS_BAD_GATEWAY, err->message);
	return 0;
}

int exchange_run(struct exchange *exchange, struct error *err)
{
	const struct buffer *secrets = &exchange->secrets;

	for (size_t at = 0; at < secrets->size; at += strlen(secrets->data + at) + 1) {
		const bool is_folder = strstr(secrets->data + at, "-" NET_FOLDER_NAME "-");

		at += strlen(secrets->data + at) + 1;
		if (is_folder && strcmp(secrets->data + at, NET_FOLDER_ANY) != 0)
			exchange->folder = secrets->data + at;
		if (!is_folder && mask_add(&exchange->mask, secrets->data + at) < 0)
			return error_no_memory(err);
	}
	if (fcntl(exchange->client.fd, F_SETFL, 0) < 0 ||
	    fcntl(exchange->server.fd, F_SETFL, 0) < 0)
		return error_set(err, errno, "take over the connection: %m");
	net_relay_tune(exchange->client.fd);
	net_relay_tune(exchange->server.fd);

	/* Programs connect only to see whether they can. */
	if (recv(exchange->client.fd, &(char){ 0 }, 1, MSG_PEEK) <= 0)
		return 0;
	if (shake_hands(exchange, err) < 0)
		return error_result(err);
	return carry(exchange, err);
}

void exchange_free(struct exchange *exchange)
{
	peer_free(&exchange->client);
	peer_free(&exchange->server);
	mask_free(&exchange->mask);
	buffer_free(&exchange->secrets);
	buffer_free(&exchange->unanswered);
}
