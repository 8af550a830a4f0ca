#include "session/daemon/net.h"

#include "sandbox/net/net.h"
#include "sandbox/sandbox.h"
#include "session/daemon/guard.h"

static bool ask_user(void *daemon, const char *target, int cancel_fd)
{
	return guard_ask_connect(daemon, target, cancel_fd);
}

static int start(struct daemon *daemon, void **ret_state, struct error *err)
{
	const struct net_config config = {
		.resolver_fd = sandbox_resolver_fd(daemon->sandbox),
		.policy = daemon->policy,
		.audit = daemon->audit,
		.ask = ask_user,
		.context = daemon,
	};

	*ret_state = daemon;
	return config.resolver_fd < 0 ? 0 : net_start(&config, &daemon->net, err);
}

static void stop(void *state)
{
	struct daemon *daemon = state;

	net_stop(take_ptr(daemon->net));
}

const struct daemon_service net_service = { .start = start, .stop = stop };
