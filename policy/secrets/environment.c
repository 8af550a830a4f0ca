#include "policy/secrets/environment.h"

#include <string.h>

#include "base/path.h"
#include "base/text.h"
#include "policy/lists/lists.h"
#include "policy/load/resolve.h"
#include "policy/secrets/cargo.h"
#include "policy/secrets/registries.h"
#include "policy/secrets/secret.h"

/* "NAME=VALUE" strings, each followed by a NUL. */
struct variables {
	struct buffer text;
	size_t count;
};

static size_t name_length(const char *variable)
{
	return strcspn(variable, "=");
}

static bool matches(const char *pattern, const char *variable)
{
	size_t length = strcspn(pattern, "*");

	return strncmp(pattern, variable, length) == 0 &&
	       (pattern[length] == '*' || variable[length] == '=');
}

static bool is_listed(enum variable_kind kind, const char *variable)
{
	list_each(variable_list,
		  entry) if (entry->kind == kind && matches(entry->text, variable)) return true;
	return false;
}

/* The first value for a name holds. */
static int put(struct variables *set, const char *variable)
{
	const char *other = set->text.data;

	for (size_t i = 0; i < set->count; i++, other += strlen(other) + 1)
		if (strncmp(other, variable, name_length(variable) + 1) == 0)
			return 0;
	if (buffer_add(&set->text, variable, strlen(variable) + 1) < 0)
		return -ENOMEM;
	set->count++;
	return 0;
}

/* A prefix does not give a secret away: that takes its whole name. */
static bool is_named(const struct policy *policy, const char *variable,
		     const struct net_secret *secret)
{
	settings_each(policy_settings(policy), setting)
		if (setting->key == KEY_ENV && !strpbrk(setting->value, secret ? "=*" : "=") &&
		    matches(setting->value, variable))
			return true;
	return false;
}

static const struct net_secret *find_secret(const struct net_policy *net, const char *variable)
{
	for (size_t i = 0; i < net->secret_count; i++)
		if (matches(net->secrets[i].name, variable))
			return &net->secrets[i];
	return NULL;
}

int policy_secret_value(const struct policy *policy, const struct net_secret *secret,
			struct buffer *value, struct error *err)
{
	const char *text = getenv(secret->name);

	if (strcmp(secret->name, NET_FOLDER_NAME) == 0)
		text = registries_find_folder(policy, secret);
	if (starts_with(secret->name, NET_REGISTRY_PREFIX))
		return registries_find_login(policy_terms(policy)->workspace, secret, value, err);
	if (!text || !*text)
		return 0;
	return buffer_add_string(value, text) < 0 ? error_no_memory(err) : 1;
}

bool policy_names_variable(const struct policy *policy, const char *variable)
{
	return find_secret(&policy_terms(policy)->net, variable) ||
	       is_named(policy, variable, NULL);
}

struct path_walk {
	const struct policy *policy;
	bool met_hidden_link;
};

static int read_link_on_path(void *context, const char *path, struct buffer *target)
{
	struct path_walk *walk = context;
	int r = resolve_read_host_link(NULL, path, target);

	walk->met_hidden_link |=
		target->size > 0 && policy_route(walk->policy, path) == ROUTE_HIDDEN;
	return r;
}

/* An entry that passes through a hidden symlink, as fnm's do, becomes the place it leads to. */
static int add_path_entry(struct buffer *path, const struct policy *policy, const char *entry)
{
	struct path_walk walk = { policy };
	scoped_buffer resolved = { 0 };

	if (entry[0] != '/' || path_is_within(entry, "/usr") ||
	    resolve_with(&(struct link_reader){ read_link_on_path, &walk }, entry, &resolved) < 0)
		return buffer_add_string(path, entry);
	return buffer_add_string(path, walk.met_hidden_link ? resolved.data : entry);
}

static int put_path(struct variables *set, const struct policy *policy, const char *value)
{
	scoped_free char *entries = strdup(value);
	scoped_buffer path = { 0 };

	if (!entries || buffer_add_string(&path, "PATH=") < 0)
		return -ENOMEM;
	for (char *rest = entries; rest;)
		if (add_path_entry(&path, policy, strsep(&rest, ":")) < 0 ||
		    (rest && buffer_add_string(&path, ":") < 0))
			return -ENOMEM;
	return put(set, path.data);
}

/* On the host's network nothing could fill a placeholder in, so a profile's keys are passed. */
static bool is_unguarded_key(const struct policy *policy, const char *variable)
{
	const size_t length = name_length(variable);

	settings_each(policy_settings(policy), setting)
		if (setting->key == KEY_SECRET && policy_terms(policy)->net.mode == NET_HOST &&
		    strncmp(setting->value, variable, length) == 0 && setting->value[length] == '@')
			return true;
	return false;
}

static int put_inherited(struct variables *set, const struct policy *policy, const char *variable)
{
	const struct policy_terms *terms = policy_terms(policy);
	const struct net_secret *secret = find_secret(&terms->net, variable);
	scoped_buffer stripped = { 0 };

	if (terms->mode == MODE_OFF || is_named(policy, variable, secret) ||
	    is_unguarded_key(policy, variable))
		return put(set, variable);
	if (matches("PATH", variable))
		return put_path(set, policy, variable + strlen("PATH="));
	if (secret && variable[name_length(variable) + 1])
		return buffer_printf(&stripped, "%s=%s", secret->name, secret->placeholder)
			       ?: put(set, stripped.data);
	if (!is_listed(VARIABLE_PASSED, variable) &&
	    !(terms->net.mode == NET_HOST && is_listed(VARIABLE_PROXY, variable)))
		return 0;
	if (secret_is_name(variable, name_length(variable)))
		return 0;

	int r = login_present(policy, &(struct login_line){ variable, variable }, &stripped)
			?: secret_strip_urls(&stripped, variable);
	return r < 0 ? r : put(set, stripped.data);
}

/* Backwards, so that the last that was given holds. */
static int put_given(struct variables *set, const struct policy *policy,
		     const struct policy_request *request)
{
	const struct settings *list = policy_settings(policy);
	int r = 0;

	for (size_t i = request->option_count; r == 0 && i > 0; i--) {
		const struct policy_option *option = &request->options[i - 1];

		if (setting_key_find(option->name) == KEY_ENV && strchr(option->value, '='))
			r = put(set, option->value);
	}
	for (size_t i = list->count; r == 0 && i > 0; i--)
		if (list->items[i - 1]->key == KEY_ENV && strchr(list->items[i - 1]->value, '='))
			r = put(set, list->items[i - 1]->value);
	return r;
}

static int put_cargos_tokens(struct variables *set, const struct net_policy *net)
{
	for (size_t i = 0; i < net->secret_count; i++) {
		const struct net_secret *secret = &net->secrets[i];
		scoped_buffer variable = { 0 };

		if (starts_with(secret->name, NET_REGISTRY_PREFIX CARGO_VARIABLE_PREFIX) &&
		    (buffer_printf(&variable, "%s=%s", secret->name + strlen(NET_REGISTRY_PREFIX),
				   secret->placeholder) < 0 ||
		     put(set, variable.data) < 0))
			return -ENOMEM;
	}
	return 0;
}

static int put_all(struct variables *set, const struct policy *policy,
		   const struct policy_request *request, const char *session)
{
	scoped_buffer own = { 0 };

	if (policy_terms(policy)->mode != MODE_OFF &&
	    (buffer_printf(&own, "SCRATCHFS_SESSION=%s", session) < 0 || put(set, own.data) < 0))
		return -ENOMEM;

	int r = put_given(set, policy, request);
	for (char **variable = environ; r == 0 && variable && *variable; variable++)
		if (strchr(*variable, '='))
			r = put_inherited(set, policy, *variable);
	return r ?: put_cargos_tokens(set, &policy_terms(policy)->net);
}

static char **pack(const struct variables *set)
{
	char **vector = malloc((set->count + 1) * sizeof(*vector) + set->text.size);

	if (!vector)
		return NULL;

	char *to = (char *)(vector + set->count + 1);
	const char *from = set->text.data;
	for (size_t i = 0; i < set->count; i++, from += strlen(from) + 1) {
		vector[i] = to;
		to = stpcpy(to, from) + 1;
	}
	vector[set->count] = NULL;
	return vector;
}

int policy_environment(const struct policy *policy, const struct policy_request *request,
		       const char *session, char ***ret, struct error *err)
{
	struct variables set = { 0 };
	char **vector = put_all(&set, policy, request, session) == 0 ? pack(&set) : NULL;

	buffer_free(&set.text);
	if (!vector)
		return error_no_memory(err);
	*ret = vector;
	return 0;
}
