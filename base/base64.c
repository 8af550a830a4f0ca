#include "base/base64.h"

#include <stdint.h>

int base64_encode(struct buffer *text, const void *data, size_t size)
{
	static const char digits[] =
		"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
	const uint8_t *bytes = data;

	char *out = buffer_extend(text, (size + 2) / 3 * 4);
	if (!out)
		return -ENOMEM;

	for (size_t i = 0; i < size; i += 3) {
		uint32_t group = 0;

		for (size_t j = 0; j < 3; j++)
			group = group << 8 | (i + j < size ? bytes[i + j] : 0);
		for (size_t j = 0; j < 4; j++)
			*out++ = i + j <= size ? digits[group >> (18 - 6 * j) & 63] : '=';
	}
	return 0;
}
