#include "policy/route/ruleset.h"

#include <string.h>

#include "policy/lists/lists.h"

bool ruleset_is_stricter(const struct ruleset *rules, enum setting_key key)
{
	if (key == KEY_WORKSPACE)
		return rules->terms.mode != MODE_DIRECT;
	return setting_tightens(key) || key == KEY_LAYER;
}

const struct branch *branch_child(const struct branch *branch, const char *name, size_t length)
{
	const struct branch *child = branch->children;

	while (child && (child->length != length || memcmp(child->name, name, length) != 0))
		child = child->sibling;
	return child;
}

static struct branch *branch_new(struct ruleset *rules, const char *name, size_t length)
{
	struct branch *branch = malloc(sizeof(*branch));

	if (!branch)
		return NULL;
	*branch = (struct branch){ name, length, .made_before = rules->last_made };
	rules->last_made = branch;
	return branch;
}

static struct branch *branch_grow(struct ruleset *rules, struct branch *parent, const char *name,
				  size_t length)
{
	struct branch *child = (struct branch *)branch_child(parent, name, length);

	if (child)
		return child;
	child = branch_new(rules, name, length);
	if (!child)
		return NULL;
	child->sibling = parent->children;
	parent->children = child;
	return child;
}

static bool is_temp_dir(const struct setting *setting)
{
	return setting->key == KEY_LAYER && setting->source == SOURCE_DEFAULT;
}

static void mark_beneath(const struct ruleset *rules, struct branch *branch,
			 const struct setting *setting)
{
	const enum setting_key key = setting->key;

	if (key == KEY_HOME) {
		const struct home_finding found = home_list_find(setting->role, "");

		branch->opened_beneath |= !home_kind_is_withheld(found.kind);
		branch->stricter_beneath |=
			(found.kind != HOME_SAFE && found.kind != HOME_DOCUMENT) ||
			(found.entry && found.entry->has_children);
		return;
	}
	branch->opened_beneath |= key == KEY_WRITE || key == KEY_TOOLCHAIN || is_temp_dir(setting);
	branch->shown_beneath |= key == KEY_SHOW || key == KEY_SOCKET || key == KEY_WORKSPACE ||
				 setting->passage != PASSAGE_ALL;
	branch->stricter_beneath |=
		ruleset_is_stricter(rules, key) || setting->passage != PASSAGE_ALL;
}

static int add_rule(struct ruleset *rules, const struct setting *setting)
{
	struct branch *branch = rules->root;

	for (const char *at = setting->value; *(at += strspn(at, "/"));) {
		size_t length = strcspn(at, "/");

		mark_beneath(rules, branch, setting);
		branch = branch_grow(rules, branch, at, length);
		if (!branch)
			return -ENOMEM;
		at += length;
	}

	struct path_rule *rule = malloc(sizeof(*rule));
	if (!rule)
		return -ENOMEM;
	*rule = (struct path_rule){ setting, .next = branch->rules };
	branch->rules = rule;
	branch->opened_beneath |= is_temp_dir(setting); /* though what it holds stays withheld */
	if (!setting->glob)
		return 0;

	/* The default globs cover Windows's drives, which ignore letter case. */
	mark_beneath(rules, branch, setting);
	rule->glob = glob_new(setting->glob,
			      setting->source == SOURCE_DEFAULT ? GLOB_ANY_CASE : GLOB_EXACT);
	return rule->glob ? 0 : -ENOMEM;
}

static int compile_paths(struct ruleset *rules, struct error *err)
{
	size_t globs = 0;

	rules->root = branch_new(rules, "", 0);
	if (!rules->root)
		return error_no_memory(err);

	settings_each(&rules->settings, setting) {
		if (!setting_is_path(setting->key))
			continue;
		if (setting->glob && ++globs > GLOBS_MAX)
			return error_set(err, E2BIG, "a policy holds at most %d globs", GLOBS_MAX);
		if (add_rule(rules, setting) < 0)
			return error_no_memory(err);
	}
	rules->checks_opens =
		rules->terms.mode != MODE_SCRATCH || settings_get(&rules->settings, KEY_PROTECT);
	return 0;
}

/* 0 where it is not set, or sets no limit. */
static uint64_t level(const struct ruleset *rules, enum setting_key key)
{
	const struct setting *setting = settings_get(&rules->settings, key);

	return setting && setting->number != SETTING_UNLIMITED ? setting->number : 0;
}

/* Gives room for a value of each setting with this key. */
static void *array_for(const struct ruleset *rules, enum setting_key key, size_t item_size)
{
	size_t count = 1;

	settings_each(&rules->settings, setting)
		count += setting->key == key;
	return calloc(count, item_size);
}

static int compile_strings(const struct ruleset *rules, enum setting_key key,
			   struct policy_strings *strings)
{
	strings->items = array_for(rules, key, sizeof(*strings->items));
	if (!strings->items)
		return -ENOMEM;

	settings_each(&rules->settings, setting)
		if (setting->key == key && settings_find(&rules->settings, setting) == setting)
			strings->items[strings->count++] = setting->value;
	return 0;
}

static int compile_temp_dirs(const struct ruleset *rules, struct policy_strings *dirs)
{
	dirs->items = array_for(rules, KEY_LAYER, sizeof(*dirs->items));
	if (!dirs->items)
		return -ENOMEM;
	settings_each(&rules->settings, setting)
		if (is_temp_dir(setting))
			dirs->items[dirs->count++] = setting->value;
	return 0;
}

static int add_publication(struct ruleset *rules, const char *text, struct error *err)
{
	struct net_policy *net = &rules->terms.net;
	struct net_publication *added = &rules->publications[net->publication_count++];

	if (net_publication_parse(text, added, err) < 0)
		return error_result(err);
	for (const struct net_publication *other = rules->publications; other < added; other++)
		if (added->host && other->host == added->host && other->inner != added->inner)
			return error_set(err, EINVAL,
					 "the host's port %u cannot lead to both %u and %u",
					 added->host, other->inner, added->inner);
	return 0;
}

static int add_network_setting(struct ruleset *rules, const struct setting *setting,
			       struct error *err)
{
	struct net_policy *net = &rules->terms.net;

	switch (setting->key) {
	case KEY_HOST_PORT:
		rules->host_ports[net->host_port_count++] = (uint16_t)setting->number;
		return 0;
	case KEY_PUBLISH:
		return add_publication(rules, setting->value, err);
	case KEY_SECRET:
		if (net->mode == NET_HOST)
			return 0;
		return net_secret_parse(setting->value, &rules->secrets[net->secret_count++], err);
	default:
		return net_rule_parse(setting->value, &rules->net_rules[net->rule_count++], err);
	}
}

static int compile_network(struct ruleset *rules, struct error *err)
{
	struct net_policy *net = &rules->terms.net;

	net->mode = (enum net_mode)level(rules, KEY_NET);
	net->rules = rules->net_rules = array_for(rules, KEY_ALLOW, sizeof(struct net_rule));
	net->host_ports = rules->host_ports = array_for(rules, KEY_HOST_PORT, sizeof(uint16_t));
	net->publications = rules->publications =
		array_for(rules, KEY_PUBLISH, sizeof(struct net_publication));
	net->secrets = rules->secrets = array_for(rules, KEY_SECRET, sizeof(struct net_secret));
	if (!net->rules || !net->host_ports || !net->publications || !net->secrets)
		return error_no_memory(err);

	settings_each(&rules->settings, setting)
		if (setting_opens_network(setting->key) &&
		    settings_find(&rules->settings, setting) == setting &&
		    add_network_setting(rules, setting, err) < 0)
			return error_result(err);
	if (net->secret_count > NET_SECRETS_MAX)
		return error_set(err, E2BIG, "a policy has at most %d secrets", NET_SECRETS_MAX);
	if (net->rule_count > NET_RULES_MAX)
		return error_set(err, E2BIG, "a policy allows at most %d hosts", NET_RULES_MAX);
	if (net->host_port_count > NET_PORTS_MAX || net->publication_count > NET_PORTS_MAX)
		return error_set(err, E2BIG, "a policy forwards at most %d ports each way",
				 NET_PORTS_MAX);
	return 0;
}

static int compile_terms(struct ruleset *rules, struct error *err)
{
	const struct setting *workspace = settings_get(&rules->settings, KEY_WORKSPACE);

	rules->mode = settings_get(&rules->settings, KEY_MODE);
	rules->store = settings_get(&rules->settings, KEY_STORE);
	if (!workspace || !rules->mode || !rules->store)
		return error_set(err, EBADMSG, "the policy lacks a mode, a workspace or a store");

	rules->terms = (struct policy_terms){
		.workspace = workspace->value,
		.mode = (enum policy_mode)rules->mode->number,
		.ask = level(rules, KEY_ASK),
		.root = level(rules, KEY_ROOT),
		.ssh_agent = level(rules, KEY_SSH_AGENT),
		.ask_timeout_ms = level(rules, KEY_ASK_TIMEOUT),
		.limits = { level(rules, KEY_MEMORY), level(rules, KEY_PIDS),
			    level(rules, KEY_CPUS), level(rules, KEY_DISK),
			    level(rules, KEY_TIMEOUT) },
	};
	if (compile_strings(rules, KEY_SOCKET, &rules->terms.sockets) < 0 ||
	    compile_strings(rules, KEY_DEVICE, &rules->terms.devices) < 0 ||
	    compile_temp_dirs(rules, &rules->terms.temp_dirs) < 0 ||
	    compile_strings(rules, KEY_PROFILE, &rules->terms.profiles) < 0)
		return error_no_memory(err);
	return compile_network(rules, err);
}

int ruleset_compile(struct settings *list, struct ruleset **ret, struct error *err)
{
	struct ruleset *rules = calloc(1, sizeof(*rules));

	if (!rules) {
		settings_free(list);
		return error_no_memory(err);
	}
	rules->settings = *list;
	*list = (struct settings){ 0 };
	if (compile_terms(rules, err) < 0 || compile_paths(rules, err) < 0) {
		ruleset_free(rules);
		return error_result(err);
	}
	*ret = rules;
	return 0;
}

static void free_branches(struct branch *branch)
{
	while (branch) {
		scoped_free struct branch *done = branch;

		branch = done->made_before;
		for (struct path_rule *rule = done->rules, *next; rule; rule = next) {
			next = rule->next;
			free(rule->glob);
			free(rule);
		}
	}
}

void ruleset_free(struct ruleset *rules)
{
	while (rules) {
		scoped_free struct ruleset *done = rules;

		rules = done->replaced;
		free_branches(done->last_made);
		free(done->terms.sockets.items);
		free(done->terms.devices.items);
		free(done->terms.temp_dirs.items);
		free(done->terms.profiles.items);
		free(done->net_rules);
		free(done->host_ports);
		free(done->publications);
		free(done->secrets);
		settings_free(&done->settings);
	}
}

const struct policy_terms *policy_terms(const struct policy *policy)
{
	return &policy_rules(policy)->terms;
}

const struct settings *policy_settings(const struct policy *policy)
{
	return &policy_rules(policy)->settings;
}
