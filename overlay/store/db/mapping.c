#include "overlay/store/db/mapping.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "base/scope.h"

#define READ_ONLY_SHARED " r--s "

/* LMDB does not tell where its map is, so the kernel is asked. */
void mapping_find(struct mapping *mapping, const void *inside)
{
	const uintptr_t address = (uintptr_t)inside;
	scoped_free char *line = NULL;
	size_t capacity = 0;

	FILE *maps = fopen("/proc/self/maps", "re");
	if (!maps)
		return;
	while (getline(&line, &capacity, maps) > 0) {
		char *rest;
		const uintptr_t start = strtoul(line, &rest, 16);
		const uintptr_t end = *rest == '-' ? strtoul(rest + 1, &rest, 16) : 0;

		if (address < start || address >= end)
			continue;
		if (strncmp(rest, READ_ONLY_SHARED, strlen(READ_ONLY_SHARED)) == 0) {
			mapping->size = end - start;
			mapping->start = (char *)inside - (address - start);
		}
		break;
	}
	(void)fclose(maps);
}

void mapping_release_pages(const struct mapping *mapping)
{
	void *start = mapping->start;

	if (start)
		(void)madvise(start, mapping->size, MADV_DONTNEED);
}
