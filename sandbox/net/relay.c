/*
 * Bytes go from socket to socket through a pipe, uncopied. A direction has its pipe only while
 * data is on the way: the kernel shrinks all of a user's new pipes once they hold too many.
 */
#include "sandbox/net/relay.h"

#include <fcntl.h>
#include <netinet/tcp.h>
#include <sys/eventfd.h>
#include <sys/param.h>

#include "base/array.h"
#include "base/error.h"
#include "base/scope.h"
#include "sandbox/net/endpoint.h"
#include "sandbox/net/wait.h"

enum {
	SPLICE_BYTES = 1 << 20,
	SPLICES_PER_TURN = 16, /* before the other direction and the cancel_fd get theirs */
	KEEPALIVE_SECONDS = 60,

	/* For the last bytes, once one end has gone: without progress, and in all. */
	STALLED_MS = 2000,
	DELIVERY_MS = 30000,
};

enum side {
	INSIDE,
	OUTSIDE,
};

/* What one side sends to the other. */
struct flow {
	int from_fd, to_fd;
	int pipe[2];
	size_t queued;
	bool ended;
};

struct net_relay {
	struct flow flows[2]; /* by the side that sends */
	bool broken;	      /* a side was reset, so the other must be */
	int cancel_fd;
	int64_t deadline; /* INT64_MAX until the session has ended */
};

static void close_pipe(struct flow *flow)
{
	close_fd_at(&flow->pipe[0]);
	close_fd_at(&flow->pipe[1]);
}

static void end_flow(struct flow *flow)
{
	close_pipe(flow);
	flow->queued = 0;
	flow->ended = true;
}

/* Nothing more can reach the side. What it had sent is still passed on. */
static void lose_side(struct net_relay *relay, enum side side)
{
	end_flow(&relay->flows[!side]);
	relay->broken = true;
}

static ssize_t move(int from_fd, int to_fd, size_t size)
{
	ssize_t moved = splice(from_fd, NULL, to_fd, NULL, size, SPLICE_F_NONBLOCK);

	return moved < 0 ? negative_errno() : moved;
}

/* Both return whether they got anywhere. */
static bool fill(struct net_relay *relay, enum side side)
{
	struct flow *flow = &relay->flows[side];
	bool has_pipe = flow->pipe[0] >= 0 || pipe2(flow->pipe, O_CLOEXEC | O_NONBLOCK) == 0;
	ssize_t size =
		has_pipe ? move(flow->from_fd, flow->pipe[1], SPLICE_BYTES) : negative_errno();

	if (size > 0) {
		flow->queued = (size_t)size;
		return true;
	}
	close_pipe(flow);
	if (size == -EAGAIN)
		return false;

	end_flow(flow);
	if (size < 0)
		lose_side(relay, side);
	else if (!relay->broken)
		(void)shutdown(flow->to_fd, SHUT_WR);
	return false;
}

static bool drain(struct net_relay *relay, enum side side)
{
	struct flow *flow = &relay->flows[side];
	ssize_t size = move(flow->pipe[0], flow->to_fd, flow->queued);

	if (size > 0)
		flow->queued -= (size_t)size;
	else if (size != -EAGAIN)
		lose_side(relay, !side);
	return size > 0;
}

static void pump(struct net_relay *relay, enum side side)
{
	struct flow *flow = &relay->flows[side];

	for (int turn = 0; turn < SPLICES_PER_TURN; turn++)
		if ((!flow->queued && !fill(relay, side)) || !drain(relay, side))
			return;
}

static struct pollfd interest(const struct net_relay *relay, enum side side)
{
	const struct flow *sent = &relay->flows[side], *received = &relay->flows[!side];
	short events =
		(!sent->ended && !sent->queued ? POLLIN : 0) | (received->queued ? POLLOUT : 0);

	/* A side that has finished sending is still watched for a reset. */
	bool watched = events || (sent->ended && !received->ended);
	return (struct pollfd){ watched ? sent->from_fd : -1, events };
}

static void serve(struct net_relay *relay, enum side side, short events)
{
	const struct flow *sent = &relay->flows[side], *received = &relay->flows[!side];

	if (events && received->queued)
		pump(relay, !side);
	if (!sent->ended && (events & (POLLIN | POLLERR | POLLHUP)))
		pump(relay, side);
	else if (!received->ended && (events & (POLLERR | POLLHUP)))
		lose_side(relay, side);
}

/* Says whether to go on. */
static bool take_order(struct net_relay *relay)
{
	eventfd_t order;

	if (eventfd_read(relay->cancel_fd, &order) < 0 || order != RELAY_FINISH)
		return false;
	end_flow(&relay->flows[OUTSIDE]);
	relay->deadline = deadline_in(DELIVERY_MS);
	return true;
}

static int64_t next_deadline(const struct net_relay *relay)
{
	return relay->deadline == INT64_MAX ? INT64_MAX
					    : MIN(relay->deadline, deadline_in(STALLED_MS));
}

/* Says whether both flows came to their ends. */
static bool carry(struct net_relay *relay)
{
	while (!relay->flows[INSIDE].ended || !relay->flows[OUTSIDE].ended) {
		struct pollfd fds[] = {
			{ relay->cancel_fd, POLLIN },
			interest(relay, INSIDE),
			interest(relay, OUTSIDE),
		};

		int r = wait_for_any(fds, ARRAY_SIZE(fds), next_deadline(relay));
		if (r < 0 && (r != -ECANCELED || !take_order(relay)))
			return false;
		serve(relay, INSIDE, fds[1].revents);
		serve(relay, OUTSIDE, fds[2].revents);
	}
	return true;
}

/* The program's own options stop at the relay. Keepalives also find a side that has vanished. */
void net_relay_tune(int fd)
{
	(void)socket_set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
	(void)socket_set_option(fd, IPPROTO_TCP, TCP_KEEPIDLE, KEEPALIVE_SECONDS);
	(void)socket_set_option(fd, SOL_SOCKET, SO_KEEPALIVE, 1);
}

/* A reset discards what the socket has not yet sent, such as the reason for it. */
static void wait_until_sent(int fd, int cancel_fd)
{
	(void)socket_set_option(fd, IPPROTO_TCP, TCP_NOTSENT_LOWAT, 1);
	(void)wait_for(fd, POLLOUT, cancel_fd, deadline_in(STALLED_MS));
}

void net_relay_run(int inside_fd, int outside_fd, int cancel_fd)
{
	struct net_relay relay = {
		.flows = { [INSIDE] = { inside_fd, outside_fd, { -1, -1 } },
			   [OUTSIDE] = { outside_fd, inside_fd, { -1, -1 } } },
		.cancel_fd = cancel_fd,
		.deadline = INT64_MAX,
	};

	net_relay_tune(inside_fd);
	net_relay_tune(outside_fd);
	bool complete = carry(&relay);

	for (struct flow *flow = relay.flows; flow <= &relay.flows[OUTSIDE]; flow++) {
		close_pipe(flow);
		if (complete && relay.broken)
			wait_until_sent(flow->to_fd, cancel_fd);
		if (!complete || relay.broken)
			socket_abort(flow->to_fd);
	}
}
