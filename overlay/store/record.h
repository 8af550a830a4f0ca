/* record.h - keys and values as bytes that mean the same on every machine. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Above the longest key (273 bytes) and value (about 440), and below LMDB's 511 for keys. */
#define RECORD_BYTES_MAX 496
#define CHECKSUM_BYTES 8

/* Borrowed. */
struct bytes {
	const uint8_t *data;
	size_t size;
};

/* Adding to a record cannot fail: the schema bounds what goes in. */
struct record {
	size_t size;
	uint8_t data[RECORD_BYTES_MAX];
};

/* An integer member of 4 or 8 bytes. A list of them ends with an empty one. */
struct field {
	size_t offset, width;
};
#define FIELD(type, member) offsetof(struct type, member), sizeof(((struct type *)0)->member)

static inline struct bytes record_bytes(const struct record *record)
{
	return (struct bytes){ record->data, record->size };
}

void record_set(struct record *record, struct bytes bytes);
void record_add(struct record *record, const void *data, size_t size);

/* Big-endian, so that keys sort by number. */
void record_add_ordered(struct record *record, uint64_t number);
uint64_t load_ordered(const uint8_t *data);

/* Little-endian, as is all else. */
void record_add_number(struct record *record, uint64_t number);
uint64_t load_number(const uint8_t *data);
void save_number(uint8_t *data, uint64_t number);

void record_add_fields(struct record *record, const void *object, const struct field *fields);

/* Takes the fields off the front of `bytes`; false if it is too short. */
bool bytes_take_fields(struct bytes *bytes, void *object, const struct field *fields);

/* In the order of keys. */
int bytes_compare(struct bytes a, struct bytes b);
bool bytes_start_with(struct bytes bytes, struct bytes prefix);

uint64_t checksum(const void *data, size_t size, uint64_t seed);

/* Adds 16 bytes that stand for the data. */
void record_add_digest(struct record *record, const void *data, size_t size);

/* Writes the checksum of `size` bytes just after them, and checks one that was written so. */
void checksum_append(uint8_t *data, size_t size, uint64_t seed);
bool checksum_follows(const uint8_t *data, size_t size, uint64_t seed);
