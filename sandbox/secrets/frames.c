#include "sandbox/secrets/frames.h"

#include <stdint.h>

/* Of the first byte */
#define FINAL 0x80
#define EXTENSIONS 0x70
#define CONTROL 0x08

/* Of the second */
#define SCRAMBLED 0x80
#define LENGTH_IN_2_BYTES 126
#define LENGTH_IN_8_BYTES 127

static size_t count_length_bytes(uint8_t second)
{
	if (second < LENGTH_IN_2_BYTES)
		return 0;
	return second == LENGTH_IN_2_BYTES ? 2 : 8;
}

static int put_frame(struct buffer *output, uint8_t first, const char *payload, size_t size)
{
	uint8_t header[10] = { first, (uint8_t)size };

	if (size >= LENGTH_IN_2_BYTES)
		header[1] = size > UINT16_MAX ? LENGTH_IN_8_BYTES : LENGTH_IN_2_BYTES;

	const size_t length_bytes = count_length_bytes(header[1]);
	for (size_t i = 0; i < length_bytes; i++)
		header[1 + length_bytes - i] = (uint8_t)((uint64_t)size >> (8 * i));
	return buffer_add(output, header, 2 + length_bytes) ?: buffer_add(output, payload, size);
}

static int mask_frame(struct frames *frames, const struct mask *mask, uint8_t first, char *payload,
		      size_t size, struct buffer *output)
{
	struct buffer *pending = &frames->pending;

	if (first & CONTROL) {
		mask_apply(mask, payload, size);
		return put_frame(output, first, payload, size);
	}
	if (buffer_add(pending, payload, size) < 0)
		return -ENOMEM;

	const size_t released = mask_release(mask, pending);
	const size_t count = first & FINAL ? pending->size : released;
	int r = put_frame(output, first, pending->data, count);
	mask_drop(pending, count);
	return r;
}

int frames_mask(struct frames *frames, const struct mask *mask, const char *data, size_t size,
		struct buffer *output)
{
	struct buffer *input = &frames->input;
	size_t done = 0;

	if (buffer_add(input, data, size) < 0)
		return -ENOMEM;
	while (input->size - done >= 2) {
		const uint8_t *header = (uint8_t *)input->data + done;
		const size_t left = input->size - done,
			     header_size = 2 + count_length_bytes(header[1]);
		uint64_t length = header_size == 2 ? header[1] : 0;

		if ((header[0] & EXTENSIONS) || (header[1] & SCRAMBLED))
			return -EBADMSG;
		if (left < header_size)
			break;
		for (size_t i = 2; i < header_size; i++)
			length = length << 8 | header[i];
		if (length > FRAME_BYTES_MAX)
			return -EMSGSIZE;
		if (left - header_size < length)
			break;
		if (mask_frame(frames, mask, header[0], input->data + done + header_size, length,
			       output) < 0)
			return -ENOMEM;
		done += header_size + length;
	}
	mask_drop(input, done);
	return 0;
}

void frames_free(struct frames *frames)
{
	buffer_free(&frames->input);
	buffer_free(&frames->pending);
}
