/*
 * stand_in.h - the addresses that a session is given in place of those that names really have.
 *
 * A stand-in only tells the daemon which name a connection is meant for. It grants nothing: each
 * connection is checked by itself. There is no locking.
 */
#pragma once

#include <stddef.h>

#include "policy/net/address.h"

enum {
	/* Past this many names, the oldest gives up its address. */
	STAND_INS_MAX = 65000,
};

/* A zeroed struct is an empty table. */
struct stand_ins {
	void *by_name; /* a tree of tsearch(), whose shape the session cannot choose */
	struct stand_in **by_number;
	size_t count, capacity, oldest;
};

/* 0 or -ENOMEM. */
int stand_ins_get(struct stand_ins *table, const char *name, struct net_address *ret);

/* The name that the address stands for, or NULL. It is valid until the table changes. */
const char *stand_ins_find(const struct stand_ins *table, const struct net_address *address);
void stand_ins_free(struct stand_ins *table);
