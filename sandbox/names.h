/*
 * names.h - the files that name users, groups and hosts, where the host's would mislead inside.
 *
 * Each call adds the text to present in place of the file, or nothing if the host's will do. They
 * return 0 or a negative errno.
 */
#pragma once

#include "base/buffer.h"

#define NAMES_USERS "/etc/passwd"
#define NAMES_GROUPS "/etc/group"
#define NAMES_HOSTS "/etc/hosts"

/* LDAP, SSSD and homed cannot be reached from inside, and may be all that knows the user. */
int names_add_user(struct buffer *text);
int names_add_group(struct buffer *text);

/* The address that the machine has on the host's network is not the session's. */
int names_move_machine_to_loopback(struct buffer *text);
