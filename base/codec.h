/*
 * codec.h - values as bytes that mean the same on every machine.
 *
 * Each codec_*() call both writes and reads its value, so one function describes a format and the
 * two directions cannot drift apart:
 *
 *	static void code_point(struct codec *codec, struct point *point)
 *	{
 *		codec_field(codec, point->x);
 *		codec_string(codec, &point->name);
 *	}
 *
 * The first failure sticks, and after it every value reads as 0 or empty. So check once, with
 * codec_end(). Input is not trusted: malformed input is -EBADMSG.
 */
#pragma once

#include <endian.h>
#include <stdint.h>
#include <string.h>

#include "base/buffer.h"

#define CHECKSUM_BYTES 8

/* Borrowed. */
struct bytes {
	const uint8_t *data;
	size_t size;
};

struct codec {
	struct buffer *output; /* NULL when reading */
	struct bytes input;    /* what is left to read */
	int result;
};

/* A writer adds to the buffer. */
struct codec codec_writer(struct buffer *output);
struct codec codec_reader(const void *data, size_t size);

void codec_fail(struct codec *codec, int result);

/* The first failure, or -EBADMSG if input is left over, or 0. */
int codec_end(const struct codec *codec);

/* Both give the value. The first is unsigned LEB128; the second little-endian, of 1 to 8 bytes. */
uint64_t codec_number(struct codec *codec, uint64_t value);
uint64_t codec_fixed(struct codec *codec, uint64_t value, size_t width);

/* The same for any integer, enum or bool that can be assigned to. */
#define codec_field(codec, field) ((field) = (typeof(field))codec_number(codec, (uint64_t)(field)))
#define codec_fixed_field(codec, field) \
	((field) = (typeof(field))codec_fixed(codec, (uint64_t)(field), sizeof(field)))

/* Exactly `size` bytes, with no length. Gives `data`, or a place in the input, or NULL. */
const void *codec_raw(struct codec *codec, const void *data, size_t size);

/*
 * A length and then the bytes. Reading gives a view of the input, adds to a buffer, or allocates a
 * string, which is NULL if it is empty.
 */
void codec_view(struct codec *codec, struct bytes *bytes);
void codec_buffer(struct codec *codec, struct buffer *buffer);
void codec_string(struct codec *codec, char **text);

/* Codes an array's length, and gives the array: when reading, a new and zeroed one. */
void *codec_array(struct codec *codec, void *items, size_t *count, size_t item_size);

/* ---- In place ---- */

static inline uint64_t load_little_endian(const void *data, size_t width)
{
	uint64_t value = 0;

	memcpy(&value, data, width);
	return le64toh(value);
}

static inline void save_little_endian(void *data, uint64_t value, size_t width)
{
	memcpy(data, &(uint64_t){ htole64(value) }, width);
}

/* XXH3-64 */
uint64_t checksum(const void *data, size_t size, uint64_t seed);

/* Writes the checksum of `size` bytes just after them, and checks one that was written so. */
void checksum_append(void *data, size_t size, uint64_t seed);
bool checksum_follows(const void *data, size_t size, uint64_t seed);
