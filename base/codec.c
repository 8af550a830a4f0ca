#include "base/codec.h"

#include <xxhash.h>

/* The same sums with the processor's widest vectors: three times as fast on a block of a file. */
#if defined(__x86_64__) && __has_include(<xxh_x86dispatch.h>)
#include <xxh_x86dispatch.h>
#endif

struct codec codec_writer(struct buffer *output)
{
	return (struct codec){ .output = output };
}

struct codec codec_reader(const void *data, size_t size)
{
	return (struct codec){ .input = { data, size } };
}

void codec_fail(struct codec *codec, int result)
{
	if (codec->result == 0)
		codec->result = result;
	codec->input.size = 0;
}

int codec_end(const struct codec *codec)
{
	return codec->input.size > 0 ? -EBADMSG : codec->result;
}

const void *codec_raw(struct codec *codec, const void *data, size_t size)
{
	if (size == 0)
		return "";
	if (codec->output) {
		if (buffer_add(codec->output, data, size) < 0)
			codec_fail(codec, -ENOMEM);
		return data;
	}
	if (size > codec->input.size) {
		codec_fail(codec, -EBADMSG);
		return NULL;
	}

	const uint8_t *taken = codec->input.data;
	codec->input = (struct bytes){ taken + size, codec->input.size - size };
	return taken;
}

uint64_t codec_fixed(struct codec *codec, uint64_t value, size_t width)
{
	uint8_t stored[sizeof(value)];

	save_little_endian(stored, value, width);
	const void *coded = codec_raw(codec, stored, width);
	return coded ? load_little_endian(coded, width) : 0;
}

uint64_t codec_number(struct codec *codec, uint64_t value)
{
	uint64_t coded = 0;

	for (unsigned shift = 0; shift < 64; shift += 7, value >>= 7) {
		const uint64_t byte = codec_fixed(codec, value < 0x80 ? value : value | 0x80, 1);

		coded |= (byte & 0x7f) << shift;
		if (byte < 0x80)
			return codec->output || codec->result == 0 ? coded : 0;
	}
	codec_fail(codec, -EBADMSG);
	return 0;
}

void codec_view(struct codec *codec, struct bytes *bytes)
{
	const size_t size = codec_number(codec, bytes->size);

	bytes->data = codec_raw(codec, bytes->data, size);
	bytes->size = bytes->data ? size : 0;
}

void codec_buffer(struct codec *codec, struct buffer *buffer)
{
	struct bytes view = { (const uint8_t *)buffer->data, buffer->size };

	codec_view(codec, &view);
	if (!codec->output && view.size > 0 && buffer_add(buffer, view.data, view.size) < 0)
		codec_fail(codec, -ENOMEM);
}

void codec_string(struct codec *codec, char **text)
{
	struct buffer buffer = { 0 };

	if (codec->output && *text)
		buffer = (struct buffer){ .data = *text, .size = strlen(*text) };
	codec_buffer(codec, &buffer);
	*text = buffer.data;
}

void *codec_array(struct codec *codec, void *items, size_t *count, size_t item_size)
{
	codec_field(codec, *count);
	if (codec->output)
		return items;

	const bool plausible = *count <= codec->input.size;
	items = plausible ? calloc(*count + 1, item_size) : NULL;
	if (!items) {
		codec_fail(codec, plausible ? -ENOMEM : -EBADMSG);
		*count = 0;
	}
	return items;
}

uint64_t checksum(const void *data, size_t size, uint64_t seed)
{
	return XXH3_64bits_withSeed(data, size, seed);
}

void checksum_append(void *data, size_t size, uint64_t seed)
{
	save_little_endian((uint8_t *)data + size, checksum(data, size, seed), CHECKSUM_BYTES);
}

bool checksum_follows(const void *data, size_t size, uint64_t seed)
{
	return load_little_endian((const uint8_t *)data + size, CHECKSUM_BYTES) ==
	       checksum(data, size, seed);
}
