#include "git/format/oid.h"

#include <stdio.h>

#include <ctype.h>

static const char digits[] = "0123456789abcdef";

struct oid oid_from_bytes(const uint8_t *bytes, size_t size)
{
	struct oid oid = { .size = (uint8_t)size };

	memcpy(oid.bytes, bytes, size);
	return oid;
}

static unsigned digit_value(char digit)
{
	return (unsigned)(strchr(digits, tolower(digit)) - digits);
}

size_t oid_parse(const char *text, struct oid *ret)
{
	size_t length = strspn(text, "0123456789abcdefABCDEF");

	*ret = (struct oid){ 0 };
	if (length != (size_t)2 * OID_SHA1_BYTES && length != (size_t)2 * OID_SHA256_BYTES)
		return 0;
	for (; *text && ret->size < length / 2; text += 2)
		ret->bytes[ret->size++] =
			(uint8_t)(digit_value(text[0]) << 4 | digit_value(text[1]));
	return length;
}

struct oid_text oid_format(const struct oid *oid)
{
	struct oid_text out = { 0 };

	for (size_t i = 0; i < oid->size; i++) {
		out.text[2 * i] = digits[oid->bytes[i] >> 4];
		out.text[2 * i + 1] = digits[oid->bytes[i] & 0xf];
	}
	return out;
}

bool oid_is_null(const struct oid *oid)
{
	static const uint8_t zeros[OID_SHA256_BYTES];

	return memcmp(oid->bytes, zeros, oid->size) == 0;
}

void oid_text_set(struct oid_text *name, const char *line)
{
	(void)snprintf(name->text, sizeof(name->text), "%.*s", (int)strcspn(line, "\n"), line);
}
