/* ino_set.h - a set of inode numbers, as the session sees them. A zeroed struct is empty. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/scope.h"

struct ino_set {
	uint64_t *inos;
	size_t count, capacity;
};

/* 0 or -ENOMEM. Call ino_set_sort() before asking what it has. */
int ino_set_add(struct ino_set *set, uint64_t ino);
void ino_set_sort(struct ino_set *set);
bool ino_set_has(const struct ino_set *set, uint64_t ino);

void ino_set_free(struct ino_set *set);
#define scoped_ino_set scoped(ino_set_free) struct ino_set
