/*
 * record.h - named fields of any bytes: the form of control messages and of a session's metadata.
 *
 * Each field is "KEY SIZE\nVALUE\0\n". A key may repeat, which makes a list, and readers pass over
 * keys that they do not know. A zeroed struct is an empty record.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/buffer.h"

struct record {
	struct buffer bytes;
	bool incomplete; /* memory ran out while adding; sending or saving it then fails */
};

/* Keys are made of lower-case letters and '-'. */
void record_add_bytes(struct record *record, const char *key, const void *value, size_t size);
void record_add_string(struct record *record, const char *key, const char *value); /* skips NULL */
void record_add_decimal(struct record *record, const char *key, uint64_t value);

/* Values point into the record, and a NUL follows each. */
struct field {
	const char *value;
	size_t size;
	size_t next; /* where the search goes on */
};

/* Finds the next field with this key. Start with a zeroed `field`. */
bool record_next(const struct record *record, const char *key, struct field *field);

/* The first field with this key; NULL or 0 if there is none. */
const char *record_string(const struct record *record, const char *key);
uint64_t record_number(const struct record *record, const char *key);

/* Whether bytes from elsewhere are whole fields and nothing else. */
bool record_is_valid(const struct record *record);

void record_free(struct record *record);
#define scoped_record scoped(record_free) struct record
