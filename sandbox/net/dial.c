#include "sandbox/net/dial.h"

#include "base/scope.h"
#include "sandbox/net/endpoint.h"
#include "sandbox/net/wait.h"

enum {
	HEAD_START_MS = 250,
	GIVE_UP_MS = 130000, /* a little after the program's own connect() has */
};

struct race {
	struct pollfd fds[1 + ADDRESSES_MAX]; /* the cancel_fd, then one for each address tried */
	size_t started, running;
	int failure;
};

static void race_free(struct race *race)
{
	for (size_t i = 1; i <= race->started; i++)
		close_fd_at(&race->fds[i].fd);
}

static int start_attempt(const struct dial *dial, const struct net_address *address)
{
	scoped_fd fd =
		dial->open_socket ? dial->open_socket(dial->context) : socket_open_stream(address);
	if (fd < 0)
		return fd;

	int r = endpoint_connect(fd, &(struct endpoint){ *address, dial->port });
	return r < 0 ? r : take_fd(&fd);
}

/* Goes past the addresses that fail at once. */
static void start_next(const struct dial *dial, struct race *race)
{
	while (race->started < dial->addresses->count) {
		int fd = start_attempt(dial, &dial->addresses->items[race->started++]);

		race->fds[race->started] = (struct pollfd){ fd, POLLOUT };
		if (fd >= 0) {
			race->running++;
			return;
		}
		race->failure = fd;
	}
}

/* Drops the attempts that have failed. Returns one that has connected, or NULL. */
static struct pollfd *find_winner(struct race *race)
{
	for (struct pollfd *attempt = race->fds + 1; attempt <= race->fds + race->started;
	     attempt++) {
		int code = EIO;

		if (!attempt->revents)
			continue;
		(void)getsockopt(attempt->fd, SOL_SOCKET, SO_ERROR, &code,
				 &(socklen_t){ sizeof(code) });
		if (code == 0)
			return attempt;
		close_fd_at(&attempt->fd);
		race->running--;
		race->failure = -code;
	}
	return NULL;
}

int dial_any(const struct dial *dial, size_t *ret_index)
{
	scoped(race_free) struct race race = {
		.fds = { { dial->cancel_fd, POLLIN } },
		.failure = -EHOSTUNREACH,
	};

	for (start_next(dial, &race); race.running > 0; start_next(dial, &race)) {
		bool last = race.started == dial->addresses->count;

		int r = wait_for_any(race.fds, 1 + race.started,
				     deadline_in(last ? GIVE_UP_MS : HEAD_START_MS));
		if (r < 0 && (last || r != -ETIMEDOUT))
			return r;

		struct pollfd *winner = find_winner(&race);
		if (winner) {
			*ret_index = (size_t)(winner - race.fds) - 1;
			return take_fd(&winner->fd);
		}
	}
	return race.failure;
}
