#include "sandbox/net/secrets.h"

#include <signal.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/mman.h>

#include "base/array.h"
#include "base/child.h"
#include "base/helper.h"
#include "base/io.h"
#include "base/string_list.h"
#include "sandbox/common/packet.h"
#include "sandbox/net/endpoint.h"
#include "sandbox/net/relay.h"
#include "sandbox/net/wait.h"

/* For the last request, once the session has ended. */
#define LAST_REQUEST_MS 2000

const struct trust_variable trust_variables[] = {
	{ "SSL_CERT_FILE", true },
	{ "CURL_CA_BUNDLE", true },
	{ "GIT_SSL_CAINFO", true },
	{ "NODE_EXTRA_CA_CERTS", true },
	{ "REQUESTS_CA_BUNDLE", true },
	{ "DENO_CERT", true },
	{ "AWS_CA_BUNDLE" },
	{ "CARGO_HTTP_CAINFO" },
	{ "NIX_SSL_CERT_FILE" },
	{ "NPM_CONFIG_CAFILE" },
	{ "npm_config_cafile" },
	{ "PIP_CERT" },
	{ 0 },
};

struct secret_value {
	struct net_secret secret;
	char *value;
};

struct secrets {
	pthread_mutex_t lock; /* of the rest */
	struct secret_value *values;
	size_t count, capacity;
	pid_t helper_pid;
	int helper_fd;
};

bool secrets_is_host_port(const struct net_target *target)
{
	const struct net_rule rule = net_target_rule(target);

	return net_rule_is_loopback(&rule);
}

bool secrets_same_target(const struct net_target *a, const struct net_target *b)
{
	const struct net_rule one = net_target_rule(a), other = net_target_rule(b);

	if (secrets_is_host_port(a) && secrets_is_host_port(b))
		return a->port == b->port;
	return strcmp(net_rule_format(&one).text, net_rule_format(&other).text) == 0;
}

struct secrets *secrets_new(void)
{
	struct secrets *secrets = malloc(sizeof(*secrets));

	if (secrets)
		*secrets = (struct secrets){ PTHREAD_MUTEX_INITIALIZER, .helper_fd = -1 };
	return secrets;
}

static void end_helper(struct secrets *secrets)
{
	close_fd_at(&secrets->helper_fd);
	if (secrets->helper_pid > 0) {
		(void)kill(secrets->helper_pid, SIGKILL);
		(void)child_wait(secrets->helper_pid);
	}
	secrets->helper_pid = 0;
}

void secrets_free(struct secrets *secrets)
{
	if (!secrets)
		return;
	end_helper(secrets);
	secrets_forget(secrets);
	free(secrets->values);
	free(secrets);
}

static bool add_host(struct string_list *words, const char *host)
{
	for (size_t i = 0; i < words->count; i++)
		if (strcmp(words->items[i], host) == 0)
			return true;
	return string_list_add(words, host);
}

/* Makes the helper's arguments, with a NULL after them. */
static int list_hosts(const struct net_policy *policy, struct string_list *words)
{
	if (!string_list_add(words, SECRETS_HELPER))
		return -ENOMEM;
	for (size_t i = 0; i < policy->secret_count; i++) {
		const struct net_target *target = &policy->secrets[i].target;
		const struct net_address_text address = net_address_format(&target->address);

		if (!add_host(words, target->name[0] ? target->name : address.text))
			return -ENOMEM;
		if (secrets_is_host_port(target) &&
		    !(add_host(words, "localhost") && add_host(words, "127.0.0.1") &&
		      add_host(words, "::1")))
			return -ENOMEM;
	}
	return string_list_terminate(words);
}

static int spawn_helper(struct secrets *secrets, const struct net_policy *policy, struct error *err)
{
	scoped_string_list words = { 0 };
	scoped_buffer path = { 0 };
	scoped_fd helper_end = -1;

	if (helper_find(SECRETS_HELPER, &path, err) < 0)
		return error_result(err);

	int r = list_hosts(policy, &words) ?: packet_pair(&secrets->helper_fd, &helper_end);
	if (r != 0)
		return error_set(err, r, "start '%s': %m", path.data);

	const struct child_program helper = { (const char *const *)words.items, path.data,
					      .stdio = (int[]){ helper_end, -1, -1 } };
	const pid_t pid = child_start(&helper);
	if (pid < 0)
		return error_set(err, pid, "start '%s': %m", path.data);
	secrets->helper_pid = pid;
	return 0;
}

int secrets_start(struct secrets *secrets, const struct net_policy *policy, struct buffer *bundle,
		  struct error *err)
{
	scoped_fd bundle_fd = -1;
	scoped_lock(&secrets->lock);

	/* The helper says nothing after its first answer, so any news is its end. */
	if (secrets->helper_pid && poll(&(struct pollfd){ secrets->helper_fd, POLLIN }, 1, 0) == 0)
		return 0;
	end_helper(secrets);
	if (spawn_helper(secrets, policy, err) < 0 ||
	    packet_await_done(secrets->helper_fd, SECRETS_HELPER, &bundle_fd, err) < 0) {
		end_helper(secrets);
		return error_result(err);
	}

	int r = io_read_all(bundle_fd, SIZE_MAX, bundle);
	return r < 0 ? error_set(err, r, "read the session's certificates: %m") : 0;
}

static struct secret_value *find(const struct secrets *secrets, const struct net_secret *secret)
{
	for (size_t i = 0; i < secrets->count; i++)
		if (strcmp(secrets->values[i].secret.name, secret->name) == 0 &&
		    secrets_same_target(&secrets->values[i].secret.target, &secret->target))
			return &secrets->values[i];
	return NULL;
}

int secrets_set(struct secrets *secrets, const struct net_secret *secret, const char *value)
{
	scoped_free char *copy = strdup(value);
	scoped_lock(&secrets->lock);

	if (!copy || array_reserve(secrets->values, secrets->capacity, secrets->count + 1) < 0)
		return -ENOMEM;

	struct secret_value *known = find(secrets, secret);
	if (known)
		free(known->value);
	else
		known = &secrets->values[secrets->count++];
	*known = (struct secret_value){ *secret, take_ptr(copy) };
	return 0;
}

bool secrets_has(struct secrets *secrets, const struct net_secret *secret)
{
	scoped_lock(&secrets->lock);

	return find(secrets, secret);
}

void secrets_forget(struct secrets *secrets)
{
	scoped_lock(&secrets->lock);

	while (secrets->count > 0)
		free(secrets->values[--secrets->count].value);
}

static int collect_values(struct secrets *secrets, const struct net_target *target,
			  struct buffer *values)
{
	scoped_lock(&secrets->lock);

	for (size_t i = 0; i < secrets->count; i++) {
		const struct secret_value *known = &secrets->values[i];

		if (secrets_same_target(&known->secret.target, target) &&
		    buffer_printf(values, "%s%c%s%c", known->secret.placeholder, '\0', known->value,
				  '\0') < 0)
			return -ENOMEM;
	}
	return 0;
}

/* Gives the descriptor on which the helper answers, or a negative errno. */
static int hand_over(struct secrets *secrets, const struct net_target *target,
		     const struct buffer *values, int inside_fd, int outside_fd)
{
	const struct net_rule rule = net_target_rule(target);
	scoped_fd values_fd = memfd_create("secrets", MFD_CLOEXEC);
	scoped_fd own_end = -1;
	scoped_fd helper_end = -1;

	if (values_fd < 0)
		return negative_errno();

	int r = io_write_at(values_fd, values->data, values->size, 0)
			?: packet_pair(&own_end, &helper_end);
	if (r < 0)
		return r;

	const int fds[HANDOVER_FDS] = { inside_fd, outside_fd, values_fd, helper_end };
	scoped_lock(&secrets->lock);
	r = packet_send(secrets->helper_fd,
			(struct outgoing){ PACKET_CONNECTION, .text = net_rule_format(&rule).text,
					   .fds = fds, .fd_count = HANDOVER_FDS });
	return r < 0 ? r : take_fd(&own_end);
}

/* Says whether the helper came to the end by itself. */
static bool await_outcome(int outcome_fd, int cancel_fd)
{
	eventfd_t order;

	if (wait_for(outcome_fd, POLLIN, cancel_fd, INT64_MAX) == 0)
		return true;
	return eventfd_read(cancel_fd, &order) == 0 && order == RELAY_FINISH &&
	       wait_for(outcome_fd, POLLIN, cancel_fd, deadline_in(LAST_REQUEST_MS)) == 0;
}

/* Closing would not do, since the helper has the socket open as well. */
static void disconnect(int fd)
{
	socket_abort(fd);
	(void)shutdown(fd, SHUT_RDWR);
}

int secrets_relay(struct secrets *secrets, const struct net_target *target, int inside_fd,
		  int outside_fd, int cancel_fd, struct error *err)
{
	scoped_buffer values = { 0 };

	if (collect_values(secrets, target, &values) < 0)
		return error_no_memory(err);
	if (values.size == 0) {
		net_relay_run(inside_fd, outside_fd, cancel_fd);
		return 0;
	}

	scoped_fd outcome_fd = hand_over(secrets, target, &values, inside_fd, outside_fd);
	if (outcome_fd < 0)
		return error_set(err, outcome_fd, "pass the connection to " SECRETS_HELPER ": %m");
	if (await_outcome(outcome_fd, cancel_fd))
		return packet_await_done(outcome_fd, SECRETS_HELPER, NULL, err);
	disconnect(outside_fd);
	disconnect(inside_fd);
	(void)wait_for(outcome_fd, POLLIN, -1, deadline_in(LAST_REQUEST_MS));
	return 0;
}
