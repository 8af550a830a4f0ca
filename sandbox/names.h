/*
 * names.h - the files that name users, groups and hosts, where the host's would mislead inside.
 *
 * Each call fills an empty buffer with the text to present in place of the file, unless the host's
 * will do. They return 0 or a negative errno.
 */
#pragma once

#include "base/buffer.h"
#include "policy/net/net.h"

#define NAMES_USERS "/etc/passwd"
#define NAMES_GROUPS "/etc/group"
#define NAMES_HOSTS "/etc/hosts"

/* LDAP, SSSD and homed cannot be reached from inside, and may be all that knows the user. */
int names_add_user(struct buffer *text);
int names_add_group(struct buffer *text);

/*
 * The address that the machine has on the host's network is not the session's. And a secret's host
 * must be asked of the resolver, or the daemon would not know a connection to be for it.
 */
int names_adjust_hosts(const struct net_policy *policy, struct buffer *text);
