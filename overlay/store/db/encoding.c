#include "overlay/store/db/encoding.h"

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
	return load_little_endian(data, sizeof(uint64_t));
}

void encoding_add_columns(struct encoding *encoding, const void *object,
			  const struct column *columns)
{
	for (const struct column *column = columns; column->width > 0; column++) {
		const void *field = (const uint8_t *)object + column->offset;
		const uint64_t value = column->width == sizeof(uint64_t) ? *(const uint64_t *)field
									 : *(const uint32_t *)field;

		encoding_add(encoding, &(uint64_t){ htole64(value) }, column->width);
	}
}

bool bytes_take_columns(struct bytes *bytes, void *object, const struct column *columns)
{
	for (const struct column *column = columns; column->width > 0; column++) {
		void *field = (uint8_t *)object + column->offset;

		if (bytes->size < column->width)
			return false;
		if (column->width == sizeof(uint64_t))
			*(uint64_t *)field = load_little_endian(bytes->data, sizeof(uint64_t));
		else
			*(uint32_t *)field =
				(uint32_t)load_little_endian(bytes->data, sizeof(uint32_t));
		*bytes = (struct bytes){ bytes->data + column->width, bytes->size - column->width };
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

void encoding_add_digest(struct encoding *encoding, const void *data, size_t size)
{
	XXH128_hash_t digest = XXH3_128bits(data, size);

	encoding_add_number(encoding, digest.low64);
	encoding_add_number(encoding, digest.high64);
}
