#include "base/base64.h"

#include <stdint.h>
#include <string.h>

static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

int base64_encode(struct buffer *text, const void *data, size_t size)
{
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

int base64_decode(struct buffer *data, const char *text)
{
	const size_t count = strspn(text, digits), padding = strspn(text + count, "=");
	uint32_t bits = 0;

	if (text[count + padding] || padding > 2 || (count + padding) % 4 != 0)
		return -EINVAL;

	uint8_t *out = buffer_extend(data, count * 3 / 4);
	if (!out)
		return -ENOMEM;

	for (size_t i = 0; i < count; i++) {
		bits = bits << 6 | (uint32_t)(strchr(digits, text[i]) - digits);
		if (i % 4 > 0)
			*out++ = (uint8_t)(bits >> (6 - 2 * (i % 4)));
	}
	return 0;
}
