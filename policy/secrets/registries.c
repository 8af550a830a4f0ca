#include "policy/secrets/registries.h"

#include <limits.h>
#include <netdb.h>
#include <string.h>

#include "base/text.h"
#include "policy/load/inifile.h"
#include "policy/secrets/cargo.h"
#include "policy/secrets/managers.h"

#define ORIGIN_START "registry for "
#define MIRROR_LIST "mirror+file:"

/* Where Go's public proxy redirects to for large modules. Anyone can have a folder on that host. */
#define GO_STORAGE_HOST "storage.googleapis.com:443"
#define GO_STORAGE_FOLDER "/proxy-golang-org-prod/"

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

	if (buffer_printf(&origin, ORIGIN_START "%s, %s", finding->manager->name, finding->place) <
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

/* Where a company's mirror is, or where a proxy pretends that it is. Never this machine itself. */
static bool suits_a_mirror(const struct net_address *address)
{
	static const struct net_address nowhere = { 0 }, nowhere_v4 = NET_V4(0, 0, 0, 0);
	const enum net_class class = net_address_class(address);

	if (class != NET_CLASS_RESERVED)
		return class == NET_CLASS_PRIVATE;
	return !net_address_in_range(address, &nowhere, NET_FULL_PREFIX) &&
	       !net_address_in_range(address, &nowhere_v4, NET_V4_PREFIX + 8);
}

/* A name alone opens only public addresses. */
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
		    suits_a_mirror(&target.address) && allow_target(finding, &target, err) < 0)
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

/* What does not parse, such as "${HOST}", allows nothing. */
static int allow_url(struct finding *finding, const char *url, bool replaces, struct error *err)
{
	struct net_target mirror;

	if (url_target(url, &mirror) < 0)
		return 0;
	if (manager_has_word(finding->manager->public_hosts, mirror.name, strlen(mirror.name))) {
		finding->names_public = true;
		return 0;
	}
	finding->replaced |= replaces;
	return allow_mirror(finding, &mirror, err);
}

static int allow_urls(struct finding *finding, const char *text, bool replaces, struct error *err)
{
	for (const char *url = text; (url = strstr(url, "http")); url++)
		if ((starts_with(url, "http://") || starts_with(url, "https://")) &&
		    allow_url(finding, url, replaces, err) < 0)
			return error_result(err);
	return 0;
}

/* apt may keep its mirrors in a file of their own, one on each line. */
static int allow_mirror_list(struct finding *finding, const char *line, struct error *err)
{
	const char *start = strstr(line, MIRROR_LIST);
	scoped_buffer path = { 0 }, text = { 0 };

	if (!start)
		return 0;
	start += strlen(MIRROR_LIST);
	if (buffer_add(&path, start, strcspn(start, INIFILE_BLANKS)) < 0)
		return error_no_memory(err);
	if (path.size == 0 || inifile_read(path.data, &text, &(struct error){ 0 }) < 0)
		return 0;
	for (char *rest = text.data; rest;) {
		const char *mirror = strsep(&rest, LINE_ENDS);

		if (!manager_is_comment(mirror) && allow_urls(finding, mirror, true, err) < 0)
			return error_result(err);
	}
	return 0;
}

/* In YAML, what is indented is for one scope of packages, and replaces nothing for the rest. */
static int allow_from_line(struct finding *finding, const char *key, size_t length,
			   const char *line, struct error *err)
{
	const bool replaces = manager_has_word(finding->manager->replacing, key, length);
	const bool is_scoped = strspn(line, INIFILE_BLANKS) > 0 && key[length] == ':';

	if (!replaces && !manager_has_word(finding->manager->adding, key, length))
		return 0;
	return allow_urls(finding, line, replaces && !is_scoped, err)
		       ?: allow_mirror_list(finding, line, err);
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
		if (allow_from_line(finding, key, key_length, line, err) < 0)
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
		    (under_npm && starts_with(name, "npm_config_")))
			continue;
		finding->place = name;
		if (allow_from_line(finding, name, strlen(name), *variable, err) < 0)
			return error_result(err);
	}
	return 0;
}

static bool has_program(const char *name)
{
	char path[PATH_MAX];

	for (const char *dir = getenv("PATH") ?: ""; *dir; dir += *dir == ':') {
		const size_t length = strcspn(dir, ":");

		(void)snprintf(path, sizeof(path), "%.*s/%s", (int)length, dir, name);
		if (access(path, X_OK) == 0)
			return true;
		dir += length;
	}
	return false;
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
	if (strcmp(finding->manager->name, "go") != 0 || !has_program("go"))
		return 0;
	return add_rule(finding, KEY_SECRET, NET_FOLDER_NAME "@" GO_STORAGE_HOST, err)
		       ?: add_rule(finding, KEY_ALLOW, GO_STORAGE_HOST, err);
}

const char *registries_find_folder(const struct policy *policy, const struct net_secret *secret)
{
	const struct net_rule wanted = net_target_rule(&secret->target);
	struct net_rule rule;

	settings_each(policy_settings(policy), setting)
		if (setting->key == KEY_ALLOW && !starts_with(setting->origin, ORIGIN_START) &&
		    net_rule_parse(setting->value, &rule, &(struct error){ 0 }) == 0 &&
		    net_rule_covers(&rule, &wanted))
			return NET_FOLDER_ANY;
	return policy_terms(policy)->net.mode == NET_NONE ? GO_STORAGE_FOLDER : NET_FOLDER_ANY;
}

static int allow_registry(const struct login *login, const char *place, void *context,
			  struct error *err)
{
	struct finding *finding = context;

	finding->place = place;
	return allow_mirror(finding, &login->secret.target, err);
}

static int visit_logins_in(void *context, const char *path, const struct buffer *content,
			   struct error *err)
{
	const struct login_walk *walk = context;
	scoped_free char *text = strdup(content->data);
	struct login login;

	if (!text)
		return error_no_memory(err);
	for (char *rest = text; rest;) {
		const char *line = strsep(&rest, LINE_ENDS);

		if (login_find(&(struct login_line){ line, content->data, (size_t)(line - text) },
			       &login) &&
		    walk->visit(&login, path, walk->context, err) < 0)
			return error_result(err);
	}
	return 0;
}

static int visit_logins(const char *workspace, struct login_walk walk, struct error *err)
{
	struct login login;

	for (const struct manager *manager = managers; manager->name; manager++) {
		if (manager_visit_files(manager, workspace, visit_logins_in, &walk, err) < 0)
			return error_result(err);
		for (char **variable = environ; variable && *variable; variable++) {
			const size_t length = strcspn(*variable, "=");

			if ((manager_has_word(manager->replacing, *variable, length) ||
			     manager_has_word(manager->adding, *variable, length)) &&
			    login_find(&(struct login_line){ *variable, *variable }, &login) &&
			    walk.visit(&login, "a variable", walk.context, err) < 0)
				return error_result(err);
		}
	}
	return cargo_visit_registries(workspace, &walk, err);
}

/* Only for a registry that is in use, and where it would not travel in the clear. */
static int add_login(const struct login *login, const char *place, void *list, struct error *err)
{
	const struct net_rule rule = net_target_rule(&login->secret.target);
	const struct net_rule_text host = net_rule_format(&rule);
	const struct setting port = { KEY_HOST_PORT, .value = strrchr(host.text, ':') + 1 };
	scoped_buffer text = { 0 };

	if (login->value_length == 0)
		return 0;
	if (net_rule_is_loopback(&rule) ? !settings_find(list, &port)
					: rule.port == 80 || !settings_find_allow(list, host.text))
		return 0;
	if (buffer_printf(&text, "%s@%s", login->secret.name, host.text) < 0)
		return error_no_memory(err);

	const struct setting secret = { KEY_SECRET, SOURCE_PROFILE, text.data, .origin = place };
	return settings_find(list, &secret) ? 0 : settings_add(list, &secret, err);
}

struct login_search {
	const struct net_secret *secret;
	struct buffer *value;
};

static int take_value(const struct login *login, maybe_unused const char *place, void *context,
		      struct error *err)
{
	const struct login_search *search = context;

	if (search->value->size > 0 || strcmp(login->secret.name, search->secret->name) != 0 ||
	    memcmp(&login->secret.target, &search->secret->target, sizeof(struct net_target)) != 0)
		return 0;
	return login_add_value(login, search->value) < 0 ? error_no_memory(err) : 0;
}

int registries_find_login(const char *workspace, const struct net_secret *secret,
			  struct buffer *value, struct error *err)
{
	struct login_search search = { secret, value };

	return visit_logins(workspace, (struct login_walk){ take_value, &search }, err)
		       ?: value->size > 0;
}

int registries_allow(const char *workspace, struct settings *list, struct error *err)
{
	for (const struct manager *manager = managers; manager->name; manager++) {
		struct finding finding = { manager, list };

		if (manager_visit_files(manager, workspace, allow_from_file, &finding, err) < 0 ||
		    allow_from_variables(&finding, err) < 0 ||
		    (strcmp(manager->name, "cargo") == 0 &&
		     cargo_visit_registries(workspace,
					    &(struct login_walk){ allow_registry, &finding },
					    err) < 0) ||
		    ((!finding.replaced || finding.names_public) &&
		     allow_public(&finding, err) < 0))
			return error_result(err);
	}
	return visit_logins(workspace, (struct login_walk){ add_login, list }, err);
}
