#include "sandbox/secrets/mask.h"

#include <ctype.h>
#include <string.h>
#include <sys/param.h>

#include "base/base64.h"

#define TELLING_BYTES 3

static int add_form(struct mask *mask, const char *form)
{
	if (strlen(form) < SECRET_DISTINCT_BYTES)
		return 0;
	for (size_t i = 0; i < mask->forms.count; i++)
		if (strcmp(mask->forms.items[i], form) == 0)
			return 0;
	return string_list_add(&mask->forms, form) ? 0 : -ENOMEM;
}

/* The letters that the value alone decides, when `shift` other bytes of a group come before it. */
static int add_base64(struct mask *mask, const char *value, size_t shift)
{
	scoped_buffer bytes = { 0 };
	scoped_buffer text = { 0 };

	if (buffer_printf(&bytes, "%*s%s", (int)shift, "", value) < 0 ||
	    base64_encode(&text, bytes.data, bytes.size) < 0)
		return -ENOMEM;
	buffer_truncate(&text, bytes.size * 8 / 6);

	char *form = text.data + howmany(shift * 8, 6);
	if (add_form(mask, form) < 0)
		return -ENOMEM;
	for (char *at = form; (at = strpbrk(at, "+/"));)
		*at = *at == '+' ? '-' : '_';
	return add_form(mask, form);
}

static int add_for_url(struct mask *mask, const char *value, const char *unescaped)
{
	scoped_buffer form = { 0 };

	for (const unsigned char *at = (const unsigned char *)value; *at; at++)
		if (buffer_printf(&form, isalnum(*at) || strchr(unescaped, *at) ? "%c" : "%%%02X",
				  *at) < 0)
			return -ENOMEM;
	return add_form(mask, form.data);
}

static int add_for_json(struct mask *mask, const char *value, const char *escaped)
{
	scoped_buffer form = { 0 };

	for (const char *at = value; *at; at++)
		if (buffer_printf(&form, strchr(escaped, *at) ? "\\%c" : "%c", *at) < 0)
			return -ENOMEM;
	return add_form(mask, form.data);
}

static int longest_first(const void *a, const void *b)
{
	return (int)strlen(*(char *const *)b) - (int)strlen(*(char *const *)a);
}

int mask_add(struct mask *mask, const char *value)
{
	if (strlen(value) < SECRET_DISTINCT_BYTES)
		return 0;
	if (add_form(mask, value) < 0 || add_for_url(mask, value, "-._~") < 0 ||
	    add_for_url(mask, value, "-._~/") < 0 || add_for_json(mask, value, "\"\\") < 0 ||
	    add_for_json(mask, value, "\"\\/") < 0)
		return -ENOMEM;
	for (size_t shift = 0; shift < 3; shift++)
		if (add_base64(mask, value, shift) < 0)
			return -ENOMEM;
	qsort(mask->forms.items, mask->forms.count, sizeof(char *), longest_first);
	return 0;
}

void mask_free(struct mask *mask)
{
	string_list_free(&mask->forms);
}

void mask_apply(const struct mask *mask, char *data, size_t size)
{
	for (size_t i = 0; size > 0 && i < mask->forms.count; i++) {
		const char *form = mask->forms.items[i];
		const size_t length = strlen(form);

		for (char *at = data; (at = memmem(at, size - (size_t)(at - data), form, length));
		     at += length)
			memset(at, '*', length);
	}
}

/* A value has no control characters, so a line or an event that is complete is never held. */
static size_t count_held(const char *form, const struct buffer *pending)
{
	const size_t most = MIN(strlen(form) - 1, pending->size);
	size_t held = 0;

	for (size_t count = 1; count <= most; count++) {
		const char *start = pending->data + pending->size - count;

		if (iscntrl((unsigned char)*start))
			break;
		if (memcmp(start, form, MIN(count, TELLING_BYTES)) == 0)
			held = count;
	}
	return held;
}

size_t mask_release(const struct mask *mask, struct buffer *pending)
{
	size_t held = 0;

	mask_apply(mask, pending->data, pending->size);
	for (size_t i = 0; i < mask->forms.count; i++) {
		const size_t count = count_held(mask->forms.items[i], pending);

		held = MAX(held, count);
	}
	return pending->size - held;
}

void mask_drop(struct buffer *pending, size_t count)
{
	if (count == 0)
		return;
	memmove(pending->data, pending->data + count, pending->size - count);
	buffer_truncate(pending, pending->size - count);
}
