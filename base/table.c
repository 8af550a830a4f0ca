#include "base/table.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <xxhash.h>

#define CHAINS_MIN 8
#define MEMBERS_PER_CHAIN_MAX 2 /* on average */

static struct table_link **head_of(const struct table *table, const struct table_link *link)
{
	return &table->chains[table->hash(link) & (table->chain_count - 1)];
}

static void push(const struct table *table, struct table_link *link)
{
	struct table_link **head = head_of(table, link);

	link->next = *head;
	*head = link;
}

static int resize(struct table *table, size_t chain_count)
{
	struct table_link **chains = calloc(chain_count, sizeof(struct table_link *));
	struct table old = *table;

	if (!chains)
		return -ENOMEM;
	table->chains = chains;
	table->chain_count = chain_count;
	for (size_t i = 0; i < old.chain_count; i++)
		for (struct table_link *link = old.chains[i], *next; link; link = next) {
			next = link->next;
			push(table, link);
		}
	free(old.chains);
	return 0;
}

int table_init(struct table *table, uint64_t (*hash)(const struct table_link *link))
{
	*table = (struct table){ .hash = hash };
	return resize(table, CHAINS_MIN);
}

void table_free(struct table *table)
{
	free(table->chains);
	*table = (struct table){ 0 };
}

void table_free_all(struct table *table, void (*release)(struct table_link *link))
{
	for (size_t i = 0; i < table->chain_count; i++)
		for (struct table_link *link = table->chains[i], *next; link; link = next) {
			next = link->next;
			release(link);
		}
	table_free(table);
}

void table_add(struct table *table, struct table_link *link)
{
	if (++table->count > MEMBERS_PER_CHAIN_MAX * table->chain_count)
		(void)resize(table, 2 * table->chain_count);
	push(table, link);
}

void table_remove(struct table *table, struct table_link *link)
{
	struct table_link **at = head_of(table, link);

	while (*at != link)
		at = &(*at)->next;
	*at = link->next;
	if (--table->count < table->chain_count / 8 && table->chain_count > CHAINS_MIN)
		(void)resize(table, table->chain_count / 2);
}

uint64_t table_hash_bytes(const void *key, size_t size)
{
	uint64_t seed;

	/* NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel's random bytes for this process */
	memcpy(&seed, (const void *)getauxval(AT_RANDOM), sizeof(seed));
	return XXH3_64bits_withSeed(key, size, seed);
}
