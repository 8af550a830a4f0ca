/* text.h - the starts and ends of strings. */
#pragma once

#include <stdbool.h>
#include <string.h>

/* UTF-8's, which some editors put at the start of a file. */
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static inline bool starts_with(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

static inline bool ends_with(const char *text, const char *suffix)
{
	const size_t length = strlen(text), suffix_length = strlen(suffix);

	return length >= suffix_length && strcmp(text + length - suffix_length, suffix) == 0;
}

/* What follows the prefix, or NULL if the text starts otherwise or is NULL. */
static inline const char *after_prefix(const char *text, const char *prefix)
{
	return text && starts_with(text, prefix) ? text + strlen(prefix) : NULL;
}

/* How many bytes at the start of the text are a byte order mark. */
static inline size_t byte_order_mark_length(const char *text)
{
	return starts_with(text, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
}
