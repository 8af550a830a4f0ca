/*
 * scratchfs-secrets HOST...: see sandbox/net/secrets.h.
 *
 * Its stdin is a socket to the daemon. It answers there with a file of the certificates that the
 * session is to trust, then takes connections, and exits when the socket closes.
 */
#include <sys/mman.h>
#include <sys/prctl.h>

#include "base/io.h"
#include "sandbox/common/packet.h"
#include "sandbox/net/wait.h"
#include "sandbox/secrets/exchange.h"

struct handover {
	const struct authority *authority;
	struct packet packet;
	struct exchange exchange;
};

static int serve(struct handover *handover, struct error *err)
{
	const int *fds = handover->packet.fds;
	struct exchange *exchange = &handover->exchange;

	exchange->authority = handover->authority;
	exchange->client.fd = fds[HANDOVER_CLIENT];
	exchange->server.fd = fds[HANDOVER_SERVER];
	pthread_mutex_init(&exchange->lock, NULL);

	int r = io_read_all(fds[HANDOVER_SECRETS], SIZE_MAX, &exchange->secrets);
	if (r < 0)
		return error_set(err, r, "read the secrets: %m");
	if (net_target_parse(handover->packet.text, &exchange->target, err) < 0)
		return error_result(err);
	return exchange_run(exchange, err);
}

static void *run_handover(void *argument)
{
	scoped_free struct handover *handover = argument;
	struct error err = { 0 };

	const int r = serve(handover, &err);
	exchange_free(&handover->exchange);
	(void)packet_answer(handover->packet.fds[HANDOVER_OUTCOME], r, -1, &err);
	packet_close(&handover->packet);
	return NULL;
}

/* Says whether the daemon is still there. A connection that cannot be served is closed. */
static bool take_connection(const struct authority *authority)
{
	scoped_packet(packet);
	pthread_t thread;

	int r = packet_receive(STDIN_FILENO, 0, &packet);
	if (r < 0)
		return r == -EMSGSIZE; /* no descriptor was free */

	scoped_free struct handover *handover = calloc(1, sizeof(*handover));
	if (!handover)
		return true;
	handover->authority = authority;
	handover->packet = packet;
	if (thread_start(&thread, run_handover, handover) < 0)
		return true;
	pthread_detach(thread);
	handover = NULL;
	for (size_t i = 0; i < PACKET_FDS_MAX; i++)
		(void)take_fd(&packet.fds[i]);
	return true;
}

static int set_up(char *const *hosts, struct authority *authority, int *ret_bundle_fd,
		  struct error *err)
{
	scoped_buffer bundle = { 0 };

	if (prctl(PR_SET_DUMPABLE, 0UL) < 0 || prctl(PR_SET_NO_NEW_PRIVS, 1UL, 0UL, 0UL, 0UL) < 0)
		return error_set(err, errno, "confine " SECRETS_HELPER ": %m");
	if (authority_create(hosts, authority, &bundle, err) < 0)
		return error_result(err);

	*ret_bundle_fd = memfd_create("certificates", MFD_CLOEXEC);
	int r = *ret_bundle_fd < 0 ? negative_errno()
				   : io_write_at(*ret_bundle_fd, bundle.data, bundle.size, 0);
	return r < 0 ? error_set(err, r, "write down the certificates: %m") : 0;
}

int main(int argc, char **argv)
{
	struct authority authority;
	struct error err = { 0 };
	int bundle_fd = -1;

	if (argc < 2)
		return EXIT_FAILURE;

	int r = set_up(argv + 1, &authority, &bundle_fd, &err);
	if (packet_answer(STDIN_FILENO, r, bundle_fd, &err) < 0 || r < 0)
		_exit(EXIT_FAILURE);
	close_fd_at(&bundle_fd);
	while (take_connection(&authority))
		continue;
	_exit(EXIT_SUCCESS); /* threads may still be using the libraries */
}
