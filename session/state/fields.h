/*
 * fields.h - named fields of any bytes: the form of control messages and of a session's metadata.
 *
 * Each field is "KEY SIZE\nVALUE\0\n". A key may repeat, which makes a list, and readers pass over
 * keys that they do not know. A zeroed struct has no fields.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/buffer.h"

struct fields {
	struct buffer bytes;
	bool incomplete; /* memory ran out while adding; sending or saving it then fails */
};

/* Keys are made of lower-case letters and '-'. */
void fields_add_bytes(struct fields *fields, const char *key, const void *value, size_t size);
void fields_add_string(struct fields *fields, const char *key, const char *value); /* skips NULL */
void fields_add_decimal(struct fields *fields, const char *key, uint64_t value);

/* Values point into the bytes, and a NUL follows each. */
struct field {
	const char *value;
	size_t size;
	size_t next; /* where the search goes on */
};

/* Finds the next field with this key. Start with a zeroed `field`. */
bool fields_next(const struct fields *fields, const char *key, struct field *field);

/* The first field with this key; NULL or 0 if there is none. */
const char *fields_string(const struct fields *fields, const char *key);
uint64_t fields_number(const struct fields *fields, const char *key);

/* Whether bytes from elsewhere are whole fields and nothing else. */
bool fields_are_valid(const struct fields *fields);

/* A last field that covers those before it. The check passes fields that have none. */
void fields_add_checksum(struct fields *fields);
bool fields_match_checksum(const struct fields *fields);

/* True if they fail their checksum by one changed byte, which it changes back. */
bool fields_mend_one_byte(struct fields *fields);

void fields_free(struct fields *fields);
#define scoped_fields scoped(fields_free) struct fields
