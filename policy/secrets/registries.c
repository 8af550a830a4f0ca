#include "policy/secrets/registries.h"

#include <netdb.h>
#include <string.h>

#include "policy/secrets/managers.h"
#include "policy/secrets/secret.h"

struct finding {
	const struct manager *manager;
	struct settings *list;
	const char *place; /* the file or variable being read */
	bool replaced, names_public;
};

static int add_rule(const struct finding *finding, enum setting_key key, const char *value,
		    struct error *err)
{
	scoped_buffer origin = { 0 };

	if (buffer_printf(&origin, "registry for %s, %s", finding->manager->name, finding->place) <
	    0)
		return error_no_memory(err);

	struct setting draft = { key, SOURCE_PROFILE, value, .origin = origin.data };
	return settings_find(finding->list, &draft) ? 0 : settings_add(finding->list, &draft, err);
}

static int allow_target(const struct finding *finding, const struct net_target *target,
			struct error *err)
{
	struct net_rule rule = net_target_rule(target);
	struct net_rule_text text = net_rule_format(&rule);

	return add_rule(finding, KEY_ALLOW, text.text, err);
}

static void free_addresses(struct addrinfo **addresses)
{
	if (*addresses)
		freeaddrinfo(*addresses);
}

/* A name alone never opens a private address, and that is where a company's mirror is. */
static int allow_private_addresses(const struct finding *finding, const struct net_target *mirror,
				   struct error *err)
{
	scoped(free_addresses) struct addrinfo *addresses = NULL;

	if (getaddrinfo(mirror->name, NULL, &(struct addrinfo){ .ai_socktype = SOCK_STREAM },
			&addresses) != 0)
		return 0;

	for (const struct addrinfo *at = addresses; at; at = at->ai_next) {
		struct net_target target = { .port = mirror->port };
		char text[INET6_ADDRSTRLEN];

		if (getnameinfo(at->ai_addr, at->ai_addrlen, text, sizeof(text), NULL, 0,
				NI_NUMERICHOST) == 0 &&
		    net_address_parse(text, &target.address) == 0 &&
		    net_address_class(&target.address) == NET_CLASS_PRIVATE &&
		    allow_target(finding, &target, err) < 0)
			return error_result(err);
	}
	return 0;
}

static int allow_mirror(const struct finding *finding, const struct net_target *mirror,
			struct error *err)
{
	bool is_named = mirror->name[0];
	char port[sizeof("65535")];

	if (is_named ? strcmp(mirror->name, "localhost") == 0
		     : net_address_class(&mirror->address) == NET_CLASS_LOOPBACK) {
		(void)snprintf(port, sizeof(port), "%u", mirror->port);
		return add_rule(finding, KEY_HOST_PORT, port, err);
	}
	if (allow_target(finding, mirror, err) < 0)
		return error_result(err);
	return is_named ? allow_private_addresses(finding, mirror, err) : 0;
}

/* `start` follows "://". What does not parse, such as "${HOST}", allows nothing. */
static int allow_url(struct finding *finding, const char *start, bool is_plain, bool replaces,
		     struct error *err)
{
	scoped_buffer host = { 0 };
	struct error ignored = { 0 };
	struct net_target mirror;

	if (buffer_add(&host, start, strcspn(start, "/\"',| \t")) < 0)
		return error_no_memory(err);
	if (net_target_parse(host.data, &mirror, &ignored) < 0)
		return 0;
	if (manager_has_word(finding->manager->public_hosts, mirror.name, strlen(mirror.name))) {
		finding->names_public = true;
		return 0;
	}
	if (is_plain && !strchr(strrchr(host.data, ']') ?: host.data, ':'))
		mirror.port = 80;
	finding->replaced |= replaces;
	return allow_mirror(finding, &mirror, err);
}

static int allow_urls(struct finding *finding, const char *key, size_t key_length, const char *text,
		      struct error *err)
{
	bool replaces = manager_has_word(finding->manager->replacing, key, key_length);
	scoped_buffer stripped = { 0 };

	if (!replaces && !manager_has_word(finding->manager->adding, key, key_length))
		return 0;
	if (secret_strip_urls(&stripped, text) < 0)
		return error_no_memory(err);

	for (const char *url = stripped.data; (url = strstr(url, "http")); url++) {
		bool is_plain = strncmp(url, "http://", strlen("http://")) == 0;

		if ((is_plain || strncmp(url, "https://", strlen("https://")) == 0) &&
		    allow_url(finding, strchr(url, '/') + 2, is_plain, replaces, err) < 0)
			return error_result(err);
	}
	return 0;
}

static int allow_from_file(void *context, const char *path, const struct buffer *content,
			   struct error *err)
{
	struct finding *finding = context;
	scoped_free char *text = strdup(content->data);
	const char *key = "";
	size_t key_length = 0;

	if (!text)
		return error_no_memory(err);
	finding->place = path;
	for (char *rest = text; rest;) {
		const char *line = strsep(&rest, LINE_ENDS);
		size_t length;
		const char *word = manager_key_of(line, &length);

		if (manager_is_comment(line))
			continue;
		/* A line that starts with a URL goes on with the list before it. */
		if (!memmem(word, length, "://", strlen("://"))) {
			key = word;
			key_length = length;
		}
		if (allow_urls(finding, key, key_length, line, err) < 0)
			return error_result(err);
	}
	return 0;
}

static int allow_from_variables(struct finding *finding, struct error *err)
{
	/* npm hands the project's .npmrc to the scripts that it runs, as variables. */
	bool under_npm = getenv("npm_lifecycle_event");

	for (char **variable = environ; variable && *variable; variable++) {
		scoped_free char *name = strndup(*variable, strcspn(*variable, "="));

		if (!name)
			return error_no_memory(err);
		if ((!strchr(name, '_') && strcmp(name, "GOPROXY") != 0) ||
		    (under_npm && strncmp(name, "npm_config_", strlen("npm_config_")) == 0))
			continue;
		finding->place = name;
		if (allow_urls(finding, name, strlen(name), *variable, err) < 0)
			return error_result(err);
	}
	return 0;
}

static int allow_public(struct finding *finding, struct error *err)
{
	scoped_free char *hosts = strdup(finding->manager->public_hosts);

	if (!hosts)
		return error_no_memory(err);
	finding->place = "its default";
	for (char *rest = hosts; rest && *rest;)
		if (add_rule(finding, KEY_ALLOW, strsep(&rest, " "), err) < 0)
			return error_result(err);
	return 0;
}

int registries_allow(const char *workspace, struct settings *list, struct error *err)
{
	for (const struct manager *manager = managers; manager->name; manager++) {
		struct finding finding = { manager, list };

		if (manager_visit_files(manager, workspace, allow_from_file, &finding, err) < 0 ||
		    allow_from_variables(&finding, err) < 0 ||
		    ((!finding.replaced || finding.names_public) &&
		     allow_public(&finding, err) < 0))
			return error_result(err);
	}
	return 0;
}
