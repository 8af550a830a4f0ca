#include "sandbox/net/stand_in.h"

#include <errno.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/table.h"
#include "sandbox/net/addresses.h"

struct stand_in {
	size_t number;
	char name[]; /* the tree's key */
};

static int compare_names(const void *a, const void *b)
{
	return strcmp(a, b);
}

static int add(struct stand_ins *table, const char *name, size_t *ret_number)
{
	size_t size = strlen(name) + 1;

	if (array_reserve(table->by_number, table->capacity, table->count + 1) < 0)
		return -ENOMEM;
	struct stand_in *entry = malloc(sizeof(*entry) + size);
	if (!entry)
		return -ENOMEM;
	memcpy(entry->name, name, size);
	if (!tsearch(entry->name, &table->by_name, compare_names)) {
		free(entry);
		return -ENOMEM;
	}

	if (table->count < STAND_INS_MAX) {
		entry->number = table->count++;
	} else {
		entry->number = table->oldest;
		table->oldest = (table->oldest + 1) % STAND_INS_MAX;
		tdelete(table->by_number[entry->number]->name, &table->by_name, compare_names);
		free(table->by_number[entry->number]);
	}
	table->by_number[entry->number] = entry;
	*ret_number = entry->number;
	return 0;
}

int stand_ins_get(struct stand_ins *table, const char *name, struct net_address *ret)
{
	char **key = tfind(name, &table->by_name, compare_names);
	size_t number;

	if (key)
		number = container_of(*key, struct stand_in, name)->number;
	else if (add(table, name, &number) < 0)
		return -ENOMEM;

	*ret = STAND_INS;
	ret->bytes[14] = (uint8_t)((number + 1) >> 8);
	ret->bytes[15] = (uint8_t)(number + 1);
	return 0;
}

const char *stand_ins_find(const struct stand_ins *table, const struct net_address *address)
{
	size_t number = ((size_t)address->bytes[14] << 8 | address->bytes[15]) - 1;

	if (!net_address_in_range(address, &STAND_INS, NET_V4_PREFIX + 16) ||
	    number >= table->count)
		return NULL;
	return table->by_number[number]->name;
}

void stand_ins_free(struct stand_ins *table)
{
	for (size_t i = 0; i < table->count; i++) {
		tdelete(table->by_number[i]->name, &table->by_name, compare_names);
		free(table->by_number[i]);
	}
	free(table->by_number);
	*table = (struct stand_ins){ 0 };
}
