#include "sandbox/net/gateway.h"

#include <linux/filter.h>
#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <linux/netlink.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <utlist.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/scope.h"
#include "sandbox/net/link.h"
#include "sandbox/net/namespace.h"

enum {
	MARK_ACCEPTED = 1,
	LISTENERS_MAX = 1024, /* one for each port that the session has ever reached */
	WATCH_BUFFER_BYTES = 4 << 20,
	HANDSHAKE_MS = 1000,
	HANDSHAKE_POLL_MS = 10,
	TCP_FLAGS_OFFSET = 13,
};

enum gateway_socket {
	SOCKET_NETLINK,
	SOCKET_WATCH,
	SOCKET_RAW_V4,
	SOCKET_RAW_V6,
	SOCKET_COUNT,
};

struct listener {
	uint16_t port;
	int fd;
};

/* A thread in gateway_accept(). Whichever accepts its connection leaves it here. */
struct handshake {
	const struct syn *syn;
	int fd;
	struct handshake *prev, *next;
};

struct gateway {
	int fds[SOCKET_COUNT];

	pthread_mutex_t lock; /* of the rest, and of the netlink socket */
	struct socket_stock stock;
	struct listener listeners[LISTENERS_MAX];
	size_t listener_count;
	struct handshake *handshakes;
};

static int attach_filter(int fd, struct sock_filter *code, size_t count)
{
	struct sock_fprog program = { (unsigned short)count, code };

	if (setsockopt(fd, SOL_SOCKET, SO_ATTACH_FILTER, &program, sizeof(program)) < 0)
		return negative_errno();
	return 0;
}

/* The filter only spares the daemon the other packets: syn_parse() does the checking. */
static int watch_for_syns(int fd)
{
	struct sock_filter code[] = {
		BPF_STMT(BPF_LDX | BPF_B | BPF_MSH, 0), /* X = the size of an IPv4 header */
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, SKF_AD_OFF + SKF_AD_PROTOCOL),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, ETH_P_IP, 1, 0),
		BPF_STMT(BPF_LDX | BPF_W | BPF_IMM, 40), /* or of an IPv6 one */
		BPF_STMT(BPF_LD | BPF_B | BPF_IND, TCP_FLAGS_OFFSET),
		BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, TH_SYN, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SYN_PACKET_MAX),
		BPF_STMT(BPF_RET | BPF_K, 0),
	};
	struct sockaddr_ll link = { AF_PACKET, htons(ETH_P_ALL), LINK_GATEWAY_INDEX };

	int r = attach_filter(fd, code, ARRAY_SIZE(code));
	if (r == 0)
		r = socket_set_option(fd, SOL_PACKET, PACKET_IGNORE_OUTGOING, 1);
	if (r == 0)
		r = socket_set_option(fd, SOL_SOCKET, SO_RCVBUF, WATCH_BUFFER_BYTES);
	if (r == 0 && bind(fd, (struct sockaddr *)&link, sizeof(link)) < 0)
		r = negative_errno();
	return r;
}

static int ignore_unmarked_syns(int fd)
{
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_B | BPF_ABS, TCP_FLAGS_OFFSET),
		BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, TH_SYN, 0, 2),
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, SKF_AD_OFF + SKF_AD_MARK),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, MARK_ACCEPTED, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, UINT32_MAX),
		BPF_STMT(BPF_RET | BPF_K, 0),
	};

	return attach_filter(fd, code, ARRAY_SIZE(code));
}

static int set_up(struct gateway *gateway, int member_fd, struct error *err)
{
	static const struct socket_kind kinds[SOCKET_COUNT] = {
		[SOCKET_NETLINK] = { AF_NETLINK, SOCK_RAW, NETLINK_ROUTE },
		[SOCKET_WATCH] = { AF_PACKET, SOCK_DGRAM },
		[SOCKET_RAW_V4] = { AF_INET, SOCK_RAW, IPPROTO_RAW },
		[SOCKET_RAW_V6] = { AF_INET6, SOCK_RAW, IPPROTO_RAW },
	};
	int *fds = gateway->fds;
	scoped_fd session_fd = -1;

	int r = namespace_open_sockets(member_fd, NAMESPACE_SAME, &kinds[SOCKET_NETLINK], 1,
				       &session_fd);
	if (r == 0)
		r = namespace_open_sockets(member_fd, NAMESPACE_NEW, kinds, SOCKET_COUNT, fds);
	if (r == -ENOSPC)
		error_because(err, "too_many_gateways");
	if (r < 0)
		return error_set(err, r, "make the gateway's namespace: %m");
	gateway->stock.member_fd = fds[SOCKET_NETLINK];

	r = link_create(session_fd, fds[SOCKET_NETLINK], err);
	if (r < 0)
		return r;

	r = watch_for_syns(fds[SOCKET_WATCH]);
	for (int i = SOCKET_RAW_V4; r == 0 && i <= SOCKET_RAW_V6; i++)
		if (fds[i] >= 0)
			r = socket_set_option(fds[i], SOL_SOCKET, SO_MARK, MARK_ACCEPTED);
	return r < 0 ? error_set(err, r, "set up the gateway's sockets: %m") : 0;
}

int gateway_open(int member_fd, struct gateway **ret, struct error *err)
{
	struct gateway *gateway = calloc(1, sizeof(*gateway));
	if (!gateway)
		return error_no_memory(err);

	pthread_mutex_init(&gateway->lock, NULL);
	for (size_t i = 0; i < SOCKET_COUNT; i++)
		gateway->fds[i] = -1;

	int r = set_up(gateway, member_fd, err);
	if (r < 0) {
		gateway_close(gateway);
		return r;
	}
	*ret = gateway;
	return 0;
}

void gateway_close(struct gateway *gateway)
{
	if (!gateway)
		return;
	for (size_t i = 0; i < gateway->listener_count; i++)
		close_fd_at(&gateway->listeners[i].fd);
	socket_stock_free(&gateway->stock);
	for (size_t i = 0; i < SOCKET_COUNT; i++)
		close_fd_at(&gateway->fds[i]);
	pthread_mutex_destroy(&gateway->lock);
	free(gateway);
}

int gateway_fd(const struct gateway *gateway)
{
	return gateway->fds[SOCKET_WATCH];
}

bool gateway_next(struct gateway *gateway, struct syn *ret)
{
	uint8_t bytes[SYN_PACKET_MAX];
	ssize_t size = recv(gateway_fd(gateway), bytes, sizeof(bytes), 0);

	return size > 0 && syn_parse(bytes, (size_t)size, ret) == 0;
}

static int inject(struct gateway *gateway, struct ip_packet packet)
{
	int family = address_family(&packet.to);
	int fd = gateway->fds[family == AF_INET ? SOCKET_RAW_V4 : SOCKET_RAW_V6];
	union socket_address to = endpoint_to_socket(&(struct endpoint){ packet.to }, family);

	return sendto(fd, packet.bytes, packet.size, 0, &to.any, sizeof(to)) < 0 ? negative_errno()
										 : 0;
}

void gateway_refuse(struct gateway *gateway, const struct syn *syn)
{
	(void)inject(gateway, syn_refusal(syn));
}

/* Returns a borrowed descriptor. The port opens last, or the kernel would refuse other SYNs. */
static int get_listener(struct gateway *gateway, uint16_t port)
{
	scoped_lock(&gateway->lock);

	for (size_t i = 0; i < gateway->listener_count; i++)
		if (gateway->listeners[i].port == port)
			return gateway->listeners[i].fd;
	if (gateway->listener_count == LISTENERS_MAX)
		return -EMFILE;

	scoped_fd fd = socket_stock_take(&gateway->stock);
	int r = fd < 0 ? fd : ignore_unmarked_syns(fd);
	if (r == 0)
		r = endpoint_listen(fd, &(struct endpoint){ .port = port });
	if (r == 0)
		r = link_open_port(gateway->fds[SOCKET_NETLINK], port);
	if (r < 0)
		return r;

	gateway->listeners[gateway->listener_count++] = (struct listener){ port, fd };
	return take_fd(&fd);
}

/* With the lock held. Resets a connection that nobody waits for. */
static void hand_over(struct gateway *gateway, int fd, const union socket_address *peer)
{
	union socket_address own = { 0 };
	struct handshake *handshake;

	(void)getsockname(fd, &own.any, &(socklen_t){ sizeof(own) });
	struct endpoint from = endpoint_from_socket(&peer->any),
			to = endpoint_from_socket(&own.any);

	DL_FOREACH(gateway->handshakes, handshake) {
		if (handshake->fd < 0 && endpoint_equal(&handshake->syn->from, &from) &&
		    endpoint_equal(&handshake->syn->to, &to)) {
			handshake->fd = fd;
			return;
		}
	}
	socket_abort(fd);
	close_fd_at(&fd);
}

static bool collect(struct gateway *gateway, int listener_fd, const struct handshake *handshake)
{
	scoped_lock(&gateway->lock);

	while (handshake->fd < 0) {
		union socket_address peer;
		int fd = accept4(listener_fd, &peer.any, &(socklen_t){ sizeof(peer) },
				 ENDPOINT_SOCKET_FLAGS);
		if (fd < 0)
			return false;
		hand_over(gateway, fd, &peer);
	}
	return true;
}

int gateway_accept(struct gateway *gateway, const struct syn *syn)
{
	struct handshake handshake = { .syn = syn, .fd = -ECONNABORTED };

	int listener_fd = get_listener(gateway, syn->to.port);
	if (listener_fd < 0)
		return listener_fd;

	pthread_mutex_lock(&gateway->lock);
	DL_APPEND(gateway->handshakes, &handshake);
	pthread_mutex_unlock(&gateway->lock);

	/* Both ends are in this kernel, so the handshake is nearly always over when inject() is. */
	int64_t deadline = clock_ns(CLOCK_MONOTONIC) + HANDSHAKE_MS * NS_PER_MS;
	int r = inject(gateway, syn_replay(syn));
	while (r == 0 && !collect(gateway, listener_fd, &handshake) &&
	       clock_ns(CLOCK_MONOTONIC) < deadline)
		(void)poll(NULL, 0, HANDSHAKE_POLL_MS);

	scoped_lock(&gateway->lock);
	DL_DELETE(gateway->handshakes, &handshake);
	return r < 0 ? r : handshake.fd;
}
