/* Rules and targets as text. */
#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "policy/net/net.h"

#define DIGITS "0123456789"
#define LABEL_LETTERS "abcdefghijklmnopqrstuvwxyz-_" DIGITS
#define NAME_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_" DIGITS

enum {
	LABEL_MAX = 63,
	HTTPS_PORT = 443,
};

int net_name_parse(const char *text, char ret[static NET_NAME_MAX + 1])
{
	size_t length = strlen(text);

	if (length > 0 && text[length - 1] == '.')
		length--;
	if (length > NET_NAME_MAX)
		return -EINVAL;
	for (size_t i = 0; i < length; i++)
		ret[i] = text[i] >= 'A' && text[i] <= 'Z' ? text[i] - 'A' + 'a' : text[i];
	ret[length] = '\0';

	for (const char *label = ret;;) {
		size_t size = strspn(label, LABEL_LETTERS);

		if (size == 0 || size > LABEL_MAX || (label[size] != '.' && label[size] != '\0'))
			return -EINVAL;
		/* Resolvers read "127.1" and "0x7f000001" as addresses. */
		if (label[size] == '\0')
			return strspn(label, DIGITS) == size || inet_aton(ret, NULL) ? -EINVAL : 0;
		label += size + 1;
	}
}

/* A decimal number of at most five digits, or -1. */
static long parse_number(const char *text)
{
	size_t size = strspn(text, DIGITS);

	return size == 0 || size > 5 || text[size] != '\0' ? -1 : strtol(text, NULL, 10);
}

int net_port_parse(const char *text, uint16_t *ret, struct error *err)
{
	long port = parse_number(text);

	if (port < 1 || port > UINT16_MAX)
		return error_set(err, EINVAL, "'%s' is not a port from 1 to 65535", text);
	*ret = (uint16_t)port;
	return 0;
}

int net_publication_parse(const char *text, struct net_publication *ret, struct error *err)
{
	const char *colon = strchr(text, ':');
	char host[sizeof("65535x")];

	(void)snprintf(host, sizeof(host), "%.*s", (int)strcspn(text, ":"), text);
	*ret = (struct net_publication){ 0 };
	if (colon && strchr(colon + 1, ':'))
		return error_set(err, EINVAL, "'%s' is not PORT or HOST_PORT:INNER_PORT", text);
	if (net_port_parse(colon ? colon + 1 : text, &ret->inner, err) < 0)
		return error_result(err);
	return strcmp(host, "0") == 0 ? 0 : net_port_parse(host, &ret->host, err);
}

/* Cuts `text` into the host, which it returns, and the port. NULL if brackets do not fit. */
static char *split_port(char *text, const char **ret_port)
{
	char *colon = strchr(text, ':');

	*ret_port = NULL;
	if (text[0] == '[') {
		char *end = strchr(text, ']');

		if (!end || !colon || colon > end || (end[1] != ':' && end[1] != '\0'))
			return NULL;
		*ret_port = end[1] ? end + 2 : NULL;
		*end = '\0';
		return text + 1;
	}
	if (colon && !strchr(colon + 1, ':')) {
		*colon = '\0';
		*ret_port = colon + 1;
	}
	return text;
}

static int parse_range(char *host, struct net_rule *rule)
{
	char *length = host;
	unsigned skipped = strchr(host, ':') ? 0 : NET_V4_PREFIX;

	strsep(&length, "/");
	long prefix = length ? parse_number(length) : NET_FULL_PREFIX - skipped;
	if (prefix < 0 || skipped + prefix > NET_FULL_PREFIX ||
	    net_address_parse(host, &rule->address) < 0)
		return -EINVAL;

	rule->kind = NET_RULE_RANGE;
	rule->prefix = (uint8_t)(skipped + prefix);
	rule->address = net_address_mask(&rule->address, rule->prefix);
	return 0;
}

static int parse_host(char *host, struct net_rule *rule)
{
	bool wildcard = strncmp(host, "*.", 2) == 0;

	if (net_name_parse(wildcard ? host + 2 : host, rule->name) == 0) {
		rule->kind = wildcard ? NET_RULE_SUFFIX : NET_RULE_NAME;
		return 0;
	}
	memset(rule->name, 0, sizeof(rule->name));
	return parse_range(host, rule);
}

static int refuse_text(const char *text, struct error *err)
{
	int r = error_set(err, EINVAL, "'%s' is not HOST or HOST:PORT", text);

	if (strstr(text, "://"))
		error_because(err, "host_is_url");
	else if (strcmp(text, "*") == 0)
		error_because(err, "rule_for_everything");
	else
		error_because(err, "host_malformed");
	return r;
}

int net_rule_parse(const char *text, struct net_rule *ret, struct error *err)
{
	struct net_rule_text copy;
	struct net_rule rule = { 0 };
	const char *port;

	if (strstr(text, "://") ||
	    (size_t)snprintf(copy.text, sizeof(copy.text), "%s", text) >= sizeof(copy.text))
		return refuse_text(text, err);

	char *host = split_port(copy.text, &port);
	if (!host || parse_host(host, &rule) < 0)
		return refuse_text(text, err);
	if (port && net_port_parse(port, &rule.port, err) < 0)
		return error_wrap(err, "'%s'", text);

	*ret = rule;
	return 0;
}

struct net_rule_text net_rule_format(const struct net_rule *rule)
{
	struct net_rule_text result;
	char port[sizeof(":65535")] = "", length[sizeof("/-128")] = "";

	if (rule->port)
		snprintf(port, sizeof(port), ":%u", rule->port);
	if (rule->kind != NET_RULE_RANGE) {
		snprintf(result.text, sizeof(result.text), "%s%s%s",
			 rule->kind == NET_RULE_SUFFIX ? "*." : "", rule->name, port);
		return result;
	}

	bool v4 = net_address_is_v4(&rule->address), bracket = !v4 && rule->port;
	if (rule->prefix != NET_FULL_PREFIX)
		snprintf(length, sizeof(length), "/%d", rule->prefix - (v4 ? NET_V4_PREFIX : 0));
	snprintf(result.text, sizeof(result.text), "%s%s%s%s%s", bracket ? "[" : "",
		 net_address_format(&rule->address).text, length, bracket ? "]" : "", port);
	return result;
}

int net_target_parse(const char *text, struct net_target *ret, struct error *err)
{
	struct net_rule rule;

	int r = net_rule_parse(text, &rule, err);
	if (r < 0)
		return r;
	if (rule.kind == NET_RULE_SUFFIX ||
	    (rule.kind == NET_RULE_RANGE && rule.prefix != NET_FULL_PREFIX))
		return error_set(err, EINVAL, "'%s' is not a single name or address", text);

	*ret = (struct net_target){ .address = rule.address, .port = rule.port ?: HTTPS_PORT };
	memcpy(ret->name, rule.name, sizeof(ret->name));
	return 0;
}

/* The message never repeats the text, which by mistake may be the value. */
int net_secret_parse(const char *text, struct net_secret *ret, struct error *err)
{
	size_t length = strspn(text, NAME_LETTERS);

	if (length == 0 || length > NET_SECRET_NAME_MAX || strspn(text, DIGITS) ||
	    text[length] != '@') {
		error_because(err, "secret_malformed");
		return error_set(err, EINVAL, "it is not NAME@HOST or NAME@HOST:PORT");
	}
	*ret = (struct net_secret){ 0 };
	memcpy(ret->name, text, length);
	(void)snprintf(ret->placeholder, sizeof(ret->placeholder), "scratchfs-%.*s-placeholder",
		       (int)length, text);
	return net_target_parse(text + length + 1, &ret->target, err);
}

struct net_rule net_target_rule(const struct net_target *target)
{
	struct net_rule rule = { .kind = NET_RULE_NAME, .port = target->port };

	if (target->name[0]) {
		memcpy(rule.name, target->name, strlen(target->name));
	} else {
		rule.kind = NET_RULE_RANGE;
		rule.address = target->address;
		rule.prefix = NET_FULL_PREFIX;
	}
	return rule;
}
