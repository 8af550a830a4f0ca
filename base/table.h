/*
 * table.h - an intrusive hash table.
 *
 * Some kinds of object exist once per file, so a member pays only 8 bytes for each table it is in.
 * The price is that the caller walks a chain and compares keys itself:
 *
 *	for (struct table_link *l = table_chain(t, hash); l; l = l->next)
 *
 * Adding cannot fail: when memory runs out, chains grow longer. There is no locking.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define container_of(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

struct table_link {
	struct table_link *next;
};

struct table {
	struct table_link **chains;
	size_t chain_count; /* a power of two */
	size_t count;
	uint64_t (*hash)(const struct table_link *link); /* must not change while it is a member */
};

int table_init(struct table *table, uint64_t (*hash)(const struct table_link *link));

/* Frees the table, not its members. Accepts a zeroed struct. */
void table_free(struct table *table);

/* The same, after giving each member to `release`. */
void table_free_all(struct table *table, void (*release)(struct table_link *link));

void table_add(struct table *table, struct table_link *link);
void table_remove(struct table *table, struct table_link *link);

static inline struct table_link *table_chain(const struct table *table, uint64_t hash)
{
	return table->chains[hash & (table->chain_count - 1)];
}

/* For keys that a session chooses: the hash is another in each process. */
uint64_t table_hash_bytes(const void *key, size_t size);

/*
 * For keys that nobody hostile chooses. Numbers that are close are used together, so runs of them
 * keep to neighbouring chains, which spares the processor's cache. Only the runs are scattered.
 */
static inline uint64_t table_hash_number(uint64_t number)
{
	return number + ((number >> 8) * UINT64_C(0x9e3779b97f4a7c15) >> 32);
}
