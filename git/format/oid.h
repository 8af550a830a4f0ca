/* oid.h - the names of git's objects, in either of its hashes. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define OID_SHA1_BYTES 20
#define OID_SHA256_BYTES 32

struct oid {
	uint8_t size; /* 0: no object */
	uint8_t bytes[OID_SHA256_BYTES];
};

struct oid_text {
	char text[2 * OID_SHA256_BYTES + 1];
};

struct oid oid_from_bytes(const uint8_t *bytes, size_t size);

/* Reads the hexadecimal digits that start `text`. Returns their count; 0 if they are no name. */
size_t oid_parse(const char *text, struct oid *ret);

struct oid_text oid_format(const struct oid *oid);

/* From a line of git's, or "" for no object. */
void oid_text_set(struct oid_text *name, const char *line);

/* All zeros, which git writes for "nothing". */
bool oid_is_null(const struct oid *oid);

static inline bool oid_equal(const struct oid *a, const struct oid *b)
{
	return a->size == b->size && memcmp(a->bytes, b->bytes, a->size) == 0;
}
