/* number.h - whole numbers in text. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Whether `text` is decimal digits and nothing else, of a number up to `max`. Sets *ret if so. */
bool number_parse(const char *text, uint64_t max, uint64_t *ret);

/* The ending of an English noun. */
static inline const char *plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}
