#include "session/state/fields.h"

#include <inttypes.h>
#include <string.h>

#include "base/codec.h"

/* Keeps a size within 64 bits. */
#define SIZE_DIGITS_MAX 18

void fields_add_bytes(struct fields *fields, const char *key, const void *value, size_t size)
{
	if (buffer_printf(&fields->bytes, "%s %zu\n", key, size) < 0 ||
	    (size > 0 && buffer_add(&fields->bytes, value, size) < 0) ||
	    buffer_add(&fields->bytes, "\0\n", 2) < 0)
		fields->incomplete = true;
}

void fields_add_string(struct fields *fields, const char *key, const char *value)
{
	if (value)
		fields_add_bytes(fields, key, value, strlen(value));
}

void fields_add_decimal(struct fields *fields, const char *key, uint64_t value)
{
	char text[sizeof("18446744073709551615")];

	(void)snprintf(text, sizeof(text), "%" PRIu64, value);
	fields_add_string(fields, key, text);
}

/* Reads the field at field->next. Gives the length of its key, or 0 if no whole field is there. */
static size_t read_field(const struct buffer *bytes, struct field *field)
{
	if (field->next >= bytes->size)
		return 0;

	/* The NUL that follows a buffer ends both spans. */
	const char *key = bytes->data + field->next;
	size_t key_length = strspn(key, "abcdefghijklmnopqrstuvwxyz-");
	if (key[key_length] != ' ')
		return 0;

	const char *digits = key + key_length + 1;
	size_t digit_count = strspn(digits, "0123456789");
	if (digit_count == 0 || digit_count > SIZE_DIGITS_MAX || digits[digit_count] != '\n')
		return 0;

	const char *value = digits + digit_count + 1;
	size_t start = (size_t)(value - bytes->data);
	uint64_t size = strtoull(digits, NULL, 10);
	if (size + 2 > bytes->size - start || memcmp(value + size, "\0\n", 2) != 0)
		return 0;

	*field = (struct field){ .value = value, .size = size, .next = start + size + 2 };
	return key_length;
}

bool fields_next(const struct fields *fields, const char *key, struct field *field)
{
	for (;;) {
		size_t start = field->next, length = read_field(&fields->bytes, field);

		if (length == 0)
			return false;
		if (length == strlen(key) && memcmp(fields->bytes.data + start, key, length) == 0)
			return true;
	}
}

const char *fields_string(const struct fields *fields, const char *key)
{
	struct field field = { 0 };

	return fields_next(fields, key, &field) ? field.value : NULL;
}

uint64_t fields_number(const struct fields *fields, const char *key)
{
	const char *text = fields_string(fields, key);

	return text ? strtoull(text, NULL, 10) : 0;
}

bool fields_are_valid(const struct fields *fields)
{
	struct field field = { 0 };

	while (field.next < fields->bytes.size)
		if (read_field(&fields->bytes, &field) == 0)
			return false;
	return true;
}

void fields_add_checksum(struct fields *fields)
{
	fields_add_decimal(fields, "checksum", checksum(fields->bytes.data, fields->bytes.size, 0));
}

bool fields_match_checksum(const struct fields *fields)
{
	struct field field = { 0 };
	size_t covered = 0;

	if (!fields_string(fields, "checksum"))
		return true;
	while (read_field(&fields->bytes, &field) > 0 && field.next < fields->bytes.size)
		covered = field.next;
	return fields_number(fields, "checksum") == checksum(fields->bytes.data, covered, 0);
}

void fields_free(struct fields *fields)
{
	buffer_free(&fields->bytes);
	fields->incomplete = false;
}

static bool is_sound(const struct fields *fields)
{
	return fields_string(fields, "checksum") && fields_match_checksum(fields) &&
	       fields_are_valid(fields);
}

bool fields_mend_one_byte(struct fields *fields)
{
	uint8_t *bytes = (uint8_t *)fields->bytes.data;

	if (is_sound(fields))
		return false;

	/* The 256th step brings a byte back to what it was. */
	for (size_t at = 0; at < fields->bytes.size; at++)
		for (unsigned step = 0; step <= UINT8_MAX; step++) {
			bytes[at]++;
			if (is_sound(fields))
				return true;
		}
	return false;
}
