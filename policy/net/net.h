/*
 * net.h - the network part of a policy: its rules, and whether they allow a connection. Pure.
 *
 * A rule is HOST[:PORT]. HOST is a name, *.suffix, an address or a CIDR range; IPv6 takes brackets
 * when a port follows. Without a port, a rule covers 80 and 443.
 *
 * Invariants
 *   N1  A name is looked up only if a rule covers it, or the mode is public.
 *   N2  An address that is not public is reached only if a rule for addresses covers it, whatever
 *       name led there.
 *   N3  A range opens such an address only if it lies within the block that makes the address
 *       special: 0.0.0.0/0 does not open loopback, nor 169.254.0.0/16 a metadata service.
 */
#pragma once

#include <stddef.h>

#include "base/error.h"
#include "policy/net/address.h"

enum {
	NET_NAME_MAX = 253, /* as DNS has it */
	NET_RULES_MAX = 4096,
	NET_PORTS_MAX = 64, /* of host ports, and of published ones */
	NET_SECRETS_MAX = 256,
	NET_SECRET_NAME_MAX = 128,
};

/* From the strictest to the most open. */
enum net_mode {
	NET_NONE, /* only what rules allow */
	NET_PUBLIC,
	NET_HOST, /* no network namespace: rules do not apply */
};

enum net_rule_kind {
	NET_RULE_NAME,
	NET_RULE_SUFFIX, /* names beneath `name`, at any depth, but not `name` itself */
	NET_RULE_RANGE,
};

/* Holds no pointers, and is canonical: equal rules have the same text. */
struct net_rule {
	enum net_rule_kind kind;
	char name[NET_NAME_MAX + 1]; /* lower case, with no final dot */
	struct net_address address;
	uint8_t prefix; /* of 128 bits */
	uint16_t port;	/* 0 for 80 and 443 */
};

struct net_rule_text {
	char text[sizeof("*.") + NET_NAME_MAX + sizeof(":65535")];
};

/* Gives a host name its canonical form. -EINVAL for anything else, numbers included. */
int net_name_parse(const char *text, char ret[static NET_NAME_MAX + 1]);

int net_rule_parse(const char *text, struct net_rule *ret, struct error *err);

/* Text that parses back to the same rule: the form to store and to show. */
struct net_rule_text net_rule_format(const struct net_rule *rule);

/* Whether `name` is a name beneath `suffix`. */
bool net_name_is_beneath(const char *name, const char *suffix);

/* Whether the first `length` bytes of `name` are the machine's name, or that without its domain. */
bool net_name_is_machine(const char *name, size_t length, const char *machine);

/* Whether `wide` allows all that `narrow` does. */
bool net_rule_covers(const struct net_rule *wide, const struct net_rule *narrow);

/* Whether it names localhost or a loopback address, which inside are the session's own. */
bool net_rule_is_loopback(const struct net_rule *rule);

int net_port_parse(const char *text, uint16_t *ret, struct error *err);

/* Where a connection is meant to go. */
struct net_target {
	char name[NET_NAME_MAX + 1]; /* as in a rule; empty when the program gave an address */
	struct net_address address;  /* when the name is empty */
	uint16_t port;
};

/* One name or address, and a port, which is 443 unless given. */
int net_target_parse(const char *text, struct net_target *ret, struct error *err);

/* The narrowest rule that allows the target. Format it to show the target. */
struct net_rule net_target_rule(const struct net_target *target);

/* A server inside that the host can reach. */
struct net_publication {
	uint16_t host; /* 0 for any that is free */
	uint16_t inner;
};

/* PORT, or HOST:INNER. */
int net_publication_parse(const char *text, struct net_publication *ret, struct error *err);

/* Starts the names of registries' logins. They are for installing, and so only for GET and HEAD. */
#define NET_REGISTRY_PREFIX "registry_login_"

/* Not a key: its value is the only folder that its host may be asked for, by GET and HEAD. */
#define NET_FOLDER_NAME "registry_folder"
#define NET_FOLDER_ANY "*"

/* A key that commands use through a placeholder, in requests to one host. Holds no value. */
struct net_secret {
	char name[NET_SECRET_NAME_MAX + 1];
	char placeholder[NET_SECRET_NAME_MAX + sizeof("scratchfs--placeholder")];
	struct net_target target;
};

/* NAME@HOST[:PORT]. No placeholder is part of another name's. */
int net_secret_parse(const char *text, struct net_secret *ret, struct error *err);

/* A view of a policy's network settings. It owns nothing. */
struct net_policy {
	enum net_mode mode;
	const struct net_rule *rules;
	size_t rule_count;
	const uint16_t *host_ports;
	size_t host_port_count;
	const struct net_publication *publications;
	size_t publication_count;
	const struct net_secret *secrets; /* a name may have several hosts, and the reverse */
	size_t secret_count;
};

struct net_verdict {
	bool allowed;
	struct net_rule_text reason; /* the rule that allowed it, or why none did */
};

bool net_policy_has_host_port(const struct net_policy *policy, uint16_t port);

/* N1: whether some port of `name` may be reached. */
bool net_policy_knows(const struct net_policy *policy, const char *name);

/* For a name, this is the first half: each address it has must pass the next check as well. */
struct net_verdict net_policy_check(const struct net_policy *policy,
				    const struct net_target *target);

/* N2: whether an allowed name may lead to `address`. */
struct net_verdict net_policy_check_resolved(const struct net_policy *policy,
					     const struct net_address *address, uint16_t port);
