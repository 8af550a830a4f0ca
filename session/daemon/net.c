#include "session/daemon/net.h"

#include <fcntl.h>
#include <string.h>

#include "base/array.h"
#include "sandbox/net/net.h"
#include "sandbox/net/secrets.h"
#include "sandbox/sandbox.h"
#include "session/control/context.h"
#include "session/daemon/guard.h"
#include "session/daemon/machine.h"

struct net_state {
	struct daemon *daemon;
	struct secrets *secrets;

	/* No command may start before the certificates are in place. */
	pthread_mutex_t lending_lock;

	uint64_t proxy_variables; /* their checksum */
	int resolver_fd;	  /* a copy, since the sandbox may be renewed before this stops */
};

static bool names_proxy(const char *variable)
{
	return strcasestr(variable, "_proxy=");
}

static bool ask_user(void *daemon, const char *target, int cancel_fd)
{
	return guard_ask_connect(daemon, target, cancel_fd);
}

/* An empty bundle lets the host's files show again. */
static int present_bundle(struct overlay *overlay, const struct buffer *bundle, struct error *err)
{
	static const char *const systems[] = { "/etc/ssl/certs/ca-certificates.crt",
					       "/etc/pki/tls/certs/ca-bundle.crt",
					       "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem" };

	for (size_t i = 0; i < ARRAY_SIZE(systems); i++) {
		scoped_free char *path = realpath(systems[i], NULL);

		if (path && machine_present(overlay, path, bundle, err) < 0)
			return error_result(err);
	}
	return machine_present(overlay, NET_CERTIFICATES, bundle, err);
}

static int start(struct daemon *daemon, void **ret_state, struct error *err)
{
	struct net_state *state = malloc(sizeof(*state));

	if (!state)
		return error_no_memory(err);
	*state = (struct net_state){ daemon, secrets_new(), PTHREAD_MUTEX_INITIALIZER,
				     context_sum_variables(names_proxy), -1 };
	*ret_state = state;
	if (!state->secrets)
		return error_no_memory(err);
	if (policy_terms(daemon->policy)->net.secret_count > 0 &&
	    present_bundle(daemon->overlay, &(struct buffer){ 0 }, err) < 0)
		return error_result(err);

	if (sandbox_resolver_fd(daemon->sandbox) < 0)
		return 0;
	state->resolver_fd = fcntl(sandbox_resolver_fd(daemon->sandbox), F_DUPFD_CLOEXEC, 0);
	if (state->resolver_fd < 0)
		return error_set(err, errno, "start the session's network: %m");

	const struct net_config config = {
		.resolver_fd = state->resolver_fd,
		.policy = daemon->policy,
		.audit = daemon->audit,
		.secrets = state->secrets,
		.ask = ask_user,
		.context = daemon,
	};
	return net_start(&config, &daemon->net, err);
}

static void rest(void *state)
{
	secrets_forget(((struct net_state *)state)->secrets);
}

static int wake(void *context, struct error *err)
{
	const uint64_t proxy_variables = context_sum_variables(names_proxy);
	struct net_state *state = context;

	if (proxy_variables == state->proxy_variables)
		return 0;
	state->proxy_variables = proxy_variables;
	return net_renew_proxies(state->daemon->net, err);
}

static void stop(void *context)
{
	struct net_state *state = context;

	net_stop(take_ptr(state->daemon->net));
	close_fd_at(&state->resolver_fd);
	secrets_free(state->secrets);
	free(state);
}

static int handle_ports(const struct daemon_call *call, maybe_unused struct error *err)
{
	const struct net_policy *policy = &policy_terms(call->daemon->policy)->net;

	for (size_t i = 0; call->daemon->net && i < policy->publication_count; i++) {
		const struct net_publication *ports = &policy->publications[i];

		fields_add_decimal(&call->reply->fields, "host",
				   net_published_port(call->daemon->net, ports));
		fields_add_decimal(&call->reply->fields, "inner", ports->inner);
	}
	return 0;
}

static int take_values(struct net_state *state, const struct fields *request, struct error *err)
{
	struct field text = { 0 }, value = { 0 };
	scoped_buffer bundle = { 0 };
	struct net_secret secret;

	if (!state->daemon->net) {
		error_because(err, "secret_on_host_network");
		return error_set(err, EINVAL,
				 "a secret cannot be put into requests on the host's network");
	}
	if (secrets_start(state->secrets, &policy_terms(state->daemon->policy)->net, &bundle, err) <
		    0 ||
	    (bundle.size > 0 && present_bundle(state->daemon->overlay, &bundle, err) < 0))
		return error_result(err);

	while (fields_next(request, "secret", &text) && fields_next(request, "value", &value)) {
		if (net_secret_parse(text.value, &secret, err) < 0)
			return error_result(err);
		if (secrets_set(state->secrets, &secret, value.value) < 0)
			return error_no_memory(err);
	}
	return 0;
}

static int handle_secrets(const struct daemon_call *call, struct error *err)
{
	const struct net_policy *policy = &policy_terms(call->daemon->policy)->net;
	const struct fields *request = &call->request->fields;
	struct net_state *state = call->state;
	scoped_lock(&state->lending_lock);

	if (fields_string(request, "secret") && take_values(state, request, err) < 0)
		return error_result(err);
	for (size_t i = 0; i < policy->secret_count; i++)
		if (secrets_has(state->secrets, &policy->secrets[i]))
			fields_add_string(&call->reply->fields, "name", policy->secrets[i].name);
	return 0;
}

const struct daemon_service net_service = {
	.start = start,
	.rest = rest,
	.wake = wake,
	.stop = stop,
	.requests =
		(const struct daemon_request[]){
			{ "ports", handle_ports },
			{ "secrets", handle_secrets },
			{ 0 },
		},
};
