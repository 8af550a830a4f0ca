#include "base/escape.h"

#include <locale.h>
#include <stdint.h>
#include <string.h>
#include <wchar.h>

#include "base/array.h"

#define NOT_UTF8 UINT32_MAX

struct character {
	uint32_t code; /* NOT_UTF8 for one stray byte */
	size_t size;
};

struct escape {
	char text[sizeof("\\U0010ffff")];
};

/* The joiners (200C, 200D) are not here: several scripts and emoji are spelt with them. */
static const struct {
	uint32_t first, last;
} unsafe_ranges[] = {
	{ 0x0000, 0x001f },   /* C0 controls */
	{ 0x007f, 0x009f },   /* DEL and C1 controls */
	{ 0x061c, 0x061c },   /* Arabic letter mark */
	{ 0x200b, 0x200b },   /* zero-width space */
	{ 0x200e, 0x200f },   /* direction marks */
	{ 0x2028, 0x202e },   /* line and paragraph separators, embeddings, overrides */
	{ 0x2060, 0x206f },   /* invisible operators, isolates */
	{ 0xfeff, 0xfeff },   /* byte order mark */
	{ 0xfff9, 0xfffb },   /* annotations */
	{ 0xe0000, 0xe007f }, /* tags, which spell ASCII invisibly */
	{ NOT_UTF8, NOT_UTF8 },
};

static struct character decode(const char *data, size_t size)
{
	static const uint32_t smallest[] = { [2] = 0x80, [3] = 0x800, [4] = 0x10000 };
	const struct character stray = { NOT_UTF8, 1 };
	const unsigned char *bytes = (const unsigned char *)data;

	if (bytes[0] < 0x80)
		return (struct character){ bytes[0], 1 };

	size_t length = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;
	if (bytes[0] < 0xc0 || bytes[0] > 0xf4 || length > size)
		return stray;

	uint32_t code = bytes[0] & (0x7fU >> length);
	for (size_t i = 1; i < length; i++) {
		if ((bytes[i] & 0xc0) != 0x80)
			return stray;
		code = code << 6 | (bytes[i] & 0x3f);
	}
	if (code < smallest[length] || code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff))
		return stray;
	return (struct character){ code, length };
}

static bool is_unsafe(uint32_t code)
{
	for (size_t i = 0; i < ARRAY_SIZE(unsafe_ranges) && code >= unsafe_ranges[i].first; i++)
		if (code <= unsafe_ranges[i].last)
			return true;
	return false;
}

bool utf8_is_valid(const char *data, size_t size)
{
	for (size_t at = 0; at < size;) {
		struct character c = decode(data + at, size - at);

		if (c.code == NOT_UTF8)
			return false;
		at += c.size;
	}
	return true;
}

/* Where the C library lacks the locale, every character counts as one column. */
size_t utf8_columns(const char *text)
{
	static locale_t unicode;
	size_t columns = 0;

	if (!unicode)
		unicode = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);

	const locale_t former = uselocale(unicode);
	for (const char *end = text + strlen(text); text < end;) {
		struct character c = decode(text, (size_t)(end - text));
		int width = wcwidth((wchar_t)c.code);

		columns += width < 0 ? 1 : (size_t)width;
		text += c.size;
	}
	(void)uselocale(former);
	return columns;
}

/* The letter that follows the backslash in C, or 0. */
static char escape_letter(uint32_t code)
{
	if (code >= '\a' && code <= '\r')
		return "abtnvfr"[code - '\a'];
	return (char)(code == '"' || code == '\\' ? code : 0);
}

/* ---- Text ---- */

static struct escape spell(struct character c, const char *data)
{
	struct escape escape;

	if (escape_letter(c.code))
		(void)snprintf(escape.text, sizeof(escape.text), "\\%c", escape_letter(c.code));
	else if (c.size == 1)
		(void)snprintf(escape.text, sizeof(escape.text), "\\x%02x", (unsigned char)*data);
	else if (c.code <= 0xffff)
		(void)snprintf(escape.text, sizeof(escape.text), "\\u%04x", c.code);
	else
		(void)snprintf(escape.text, sizeof(escape.text), "\\U%08x", c.code);
	return escape;
}

static int add_text(struct buffer *out, const char *data, size_t size, const char *kept)
{
	size_t start = 0;

	for (size_t at = 0; at < size;) {
		struct character c = decode(data + at, size - at);

		if (is_unsafe(c.code) && !(data[at] && strchr(kept, data[at]))) {
			if (buffer_add(out, data + start, at - start) < 0 ||
			    buffer_add_string(out, spell(c, data + at).text) < 0)
				return -ENOMEM;
			start = at + c.size;
		}
		at += c.size;
	}
	return buffer_add(out, size > 0 ? data + start : "", size - start);
}

int escape_line(struct buffer *out, const char *text)
{
	return add_text(out, text, strlen(text), "");
}

int escape_content(struct buffer *out, const char *data, size_t size)
{
	return add_text(out, data, size, "\n\t");
}

void escape_print(FILE *stream, const char *text)
{
	for (const char *end = text + strlen(text); text < end;) {
		struct character c = decode(text, (size_t)(end - text));

		if (is_unsafe(c.code))
			(void)fputs(spell(c, text).text, stream);
		else
			(void)fwrite(text, 1, c.size, stream);
		text += c.size;
	}
}

/* ---- Names ---- */

static bool needs_quoting(uint32_t code, uint32_t highest_kept)
{
	return code > highest_kept || is_unsafe(code) || escape_letter(code);
}

static int add_quoted_character(struct buffer *out, struct character c, const char *data)
{
	if (escape_letter(c.code))
		return buffer_printf(out, "\\%c", escape_letter(c.code));
	for (size_t i = 0; i < c.size; i++)
		if (buffer_printf(out, "\\%03o", (unsigned char)data[i]) < 0)
			return -ENOMEM;
	return 0;
}

static int add_quoted(struct buffer *out, const char *name, uint32_t highest_kept)
{
	int r = buffer_add_string(out, "\"");

	for (const char *end = name + strlen(name); r == 0 && name < end;) {
		struct character c = decode(name, (size_t)(end - name));

		r = needs_quoting(c.code, highest_kept) ? add_quoted_character(out, c, name)
							: buffer_add(out, name, c.size);
		name += c.size;
	}
	return r < 0 ? r : buffer_add_string(out, "\"");
}

static int add_name(struct buffer *out, const char *name, uint32_t highest_kept)
{
	for (const char *at = name, *end = name + strlen(name); at < end;) {
		struct character c = decode(at, (size_t)(end - at));

		if (needs_quoting(c.code, highest_kept))
			return add_quoted(out, name, highest_kept);
		at += c.size;
	}
	return buffer_add_string(out, name);
}

int escape_name(struct buffer *out, const char *name)
{
	return add_name(out, name, 0x10ffff);
}

int escape_name_ascii(struct buffer *out, const char *name)
{
	return add_name(out, name, 0x7f);
}
