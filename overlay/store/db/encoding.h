/* encoding.h - a row's key or value, built on the stack from fixed-width fields. */
#pragma once

#include "base/codec.h"

/* Above the longest key (273 bytes) and value (about 440), and below LMDB's 511 for keys. */
#define ENCODING_BYTES_MAX 496

/* Adding to an encoding cannot fail: the schema bounds what goes in. */
struct encoding {
	size_t size;
	uint8_t data[ENCODING_BYTES_MAX];
};

/* An integer member of 4 or 8 bytes. A list of them ends with an empty one. */
struct column {
	size_t offset, width;
};
#define COLUMN(type, member) offsetof(struct type, member), sizeof(((struct type *)0)->member)

static inline struct bytes encoding_bytes(const struct encoding *encoding)
{
	return (struct bytes){ encoding->data, encoding->size };
}

void encoding_set(struct encoding *encoding, struct bytes bytes);
void encoding_add(struct encoding *encoding, const void *data, size_t size);

/* Big-endian, so that keys sort by number. */
void encoding_add_ordered(struct encoding *encoding, uint64_t number);
uint64_t load_ordered(const uint8_t *data);

/* Little-endian, as is all else. */
void encoding_add_number(struct encoding *encoding, uint64_t number);
uint64_t load_number(const uint8_t *data);

void encoding_add_columns(struct encoding *encoding, const void *object,
			  const struct column *columns);

/* Takes the columns off the front of `bytes`; false if it is too short. */
bool bytes_take_columns(struct bytes *bytes, void *object, const struct column *columns);

/* In the order of keys. */
int bytes_compare(struct bytes a, struct bytes b);
bool bytes_start_with(struct bytes bytes, struct bytes prefix);

/* Adds 16 bytes that stand for the data. */
void encoding_add_digest(struct encoding *encoding, const void *data, size_t size);
