/* Matching targets against rules. */
#include "policy/net/net.h"

#include <stdio.h>
#include <string.h>

static bool is_web_port(uint16_t port)
{
	return port == 80 || port == 443;
}

bool net_name_is_beneath(const char *name, const char *suffix)
{
	size_t length = strlen(name), tail = strlen(suffix);

	return length > tail && name[length - tail - 1] == '.' &&
	       strcmp(name + length - tail, suffix) == 0;
}

bool net_name_is_machine(const char *name, size_t length, const char *machine)
{
	return strncasecmp(name, machine, length) == 0 &&
	       (machine[length] == '\0' || machine[length] == '.');
}

static bool covers_name(const struct net_rule *rule, const char *name)
{
	if (rule->kind == NET_RULE_SUFFIX)
		return net_name_is_beneath(name, rule->name);
	return rule->kind == NET_RULE_NAME && strcmp(rule->name, name) == 0;
}

static bool covers_range(const struct net_rule *wide, const struct net_rule *narrow)
{
	return wide->kind == NET_RULE_RANGE && wide->prefix <= narrow->prefix &&
	       net_address_in_range(&narrow->address, &wide->address, wide->prefix) &&
	       (wide->prefix == narrow->prefix ||
		wide->prefix >= net_address_block_prefix(&narrow->address));
}

bool net_rule_covers(const struct net_rule *wide, const struct net_rule *narrow)
{
	if (wide->port != narrow->port && !(wide->port == 0 && is_web_port(narrow->port)))
		return false;

	switch (narrow->kind) {
	case NET_RULE_NAME:
		return covers_name(wide, narrow->name);
	case NET_RULE_SUFFIX:
		return wide->kind == NET_RULE_SUFFIX &&
		       (strcmp(wide->name, narrow->name) == 0 || covers_name(wide, narrow->name));
	case NET_RULE_RANGE:
		return covers_range(wide, narrow);
	}
	return false;
}

bool net_rule_is_loopback(const struct net_rule *rule)
{
	if (rule->kind == NET_RULE_RANGE)
		return net_address_class(&rule->address) == NET_CLASS_LOOPBACK;
	return strcmp(rule->name, "localhost") == 0;
}

bool net_policy_has_host_port(const struct net_policy *policy, uint16_t port)
{
	for (size_t i = 0; i < policy->host_port_count; i++)
		if (policy->host_ports[i] == port)
			return true;
	return false;
}

bool net_policy_knows(const struct net_policy *policy, const char *name)
{
	for (size_t i = 0; i < policy->rule_count; i++)
		if (covers_name(&policy->rules[i], name))
			return true;
	return policy->mode != NET_NONE;
}

static struct net_verdict check_address_class(const struct net_address *address)
{
	enum net_class class = net_address_class(address);
	struct net_verdict verdict = { .allowed = class == NET_CLASS_PUBLIC };

	snprintf(verdict.reason.text, sizeof(verdict.reason.text), "a %s address%s",
		 net_class_name(class), verdict.allowed ? "" : ", which no rule names");
	return verdict;
}

struct net_verdict net_policy_check(const struct net_policy *policy,
				    const struct net_target *target)
{
	struct net_rule wanted = net_target_rule(target);

	if (policy->mode == NET_HOST)
		return (struct net_verdict){ true, { "--net host" } };
	for (size_t i = 0; i < policy->rule_count; i++)
		if (net_rule_covers(&policy->rules[i], &wanted))
			return (struct net_verdict){ true, net_rule_format(&policy->rules[i]) };

	if (!target->name[0] && net_address_class(&target->address) != NET_CLASS_PUBLIC)
		return check_address_class(&target->address);
	if (policy->mode == NET_NONE)
		return (struct net_verdict){ false, { "no rule allows it" } };
	if (!is_web_port(target->port))
		return (struct net_verdict){ false, { "--net public covers ports 80 and 443" } };
	return (struct net_verdict){ true, { "--net public" } };
}

struct net_verdict net_policy_check_resolved(const struct net_policy *policy,
					     const struct net_address *address, uint16_t port)
{
	if (net_address_class(address) == NET_CLASS_PUBLIC)
		return check_address_class(address);
	return net_policy_check(policy, &(struct net_target){ .address = *address, .port = port });
}
