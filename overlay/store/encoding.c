#include "overlay/store/encoding.h"

#include <assert.h>
#include <endian.h>
#include <string.h>
#include <sys/param.h>
#include <xxhash.h>

void encoding_set(struct encoding *encoding, struct bytes bytes)
{
	encoding->size = 0;
	encoding_add(encoding, bytes.data, bytes.size);
}

void encoding_add(struct encoding *encoding, const void *data, size_t size)
{
	assert(size <= ENCODING_BYTES_MAX - encoding->size);
	if (size > 0)
		memcpy(encoding->data + encoding->size, data, size);
	encoding->size += size;
}

void encoding_add_ordered(struct encoding *encoding, uint64_t number)
{
	encoding_add(encoding, &(uint64_t){ htobe64(number) }, sizeof(number));
}

uint64_t load_ordered(const uint8_t *data)
{
	uint64_t number;

	memcpy(&number, data, sizeof(number));
	return be64toh(number);
}

void encoding_add_number(struct encoding *encoding, uint64_t number)
{
	encoding_add(encoding, &(uint64_t){ htole64(number) }, sizeof(number));
}

uint64_t load_number(const uint8_t *data)
{
	uint64_t number;

	memcpy(&number, data, sizeof(number));
	return le64toh(number);
}

void save_number(uint8_t *data, uint64_t number)
{
	memcpy(data, &(uint64_t){ htole64(number) }, sizeof(number));
}

/* Converts either way between the machine's byte order and little-endian. */
static void copy_little_endian(uint8_t *to, const uint8_t *from, size_t width)
{
	if (BYTE_ORDER == LITTLE_ENDIAN) {
		memcpy(to, from, width);
		return;
	}
	for (size_t i = 0; i < width; i++)
		to[i] = from[width - 1 - i];
}

void encoding_add_columns(struct encoding *encoding, const void *object,
			  const struct column *columns)
{
	for (const struct column *f = columns; f->width > 0; f++) {
		uint8_t stored[sizeof(uint64_t)];

		copy_little_endian(stored, (const uint8_t *)object + f->offset, f->width);
		encoding_add(encoding, stored, f->width);
	}
}

bool bytes_take_columns(struct bytes *bytes, void *object, const struct column *columns)
{
	for (const struct column *f = columns; f->width > 0; f++) {
		if (bytes->size < f->width)
			return false;
		copy_little_endian((uint8_t *)object + f->offset, bytes->data, f->width);
		bytes->data += f->width;
		bytes->size -= f->width;
	}
	return true;
}

int bytes_compare(struct bytes a, struct bytes b)
{
	size_t common = MIN(a.size, b.size);
	int order = common > 0 ? memcmp(a.data, b.data, common) : 0;

	return order != 0 ? order : (a.size > b.size) - (a.size < b.size);
}

bool bytes_start_with(struct bytes bytes, struct bytes prefix)
{
	return bytes.size >= prefix.size &&
	       bytes_compare((struct bytes){ bytes.data, prefix.size }, prefix) == 0;
}

uint64_t checksum(const void *data, size_t size, uint64_t seed)
{
	return XXH3_64bits_withSeed(data, size, seed);
}

void encoding_add_digest(struct encoding *encoding, const void *data, size_t size)
{
	XXH128_hash_t digest = XXH3_128bits(data, size);

	encoding_add_number(encoding, digest.low64);
	encoding_add_number(encoding, digest.high64);
}

void checksum_append(uint8_t *data, size_t size, uint64_t seed)
{
	save_number(data + size, checksum(data, size, seed));
}

bool checksum_follows(const uint8_t *data, size_t size, uint64_t seed)
{
	return load_number(data + size) == checksum(data, size, seed);
}
