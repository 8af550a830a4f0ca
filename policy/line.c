#include "policy/line.h"

#include <ctype.h>
#include <stdbool.h>
#include <string.h>

static bool is_plain(char byte)
{
	return (unsigned char)byte >= ' ' && byte != '%' && byte != '\x7f';
}

static int add_field(struct buffer *text, const char *field)
{
	while (*field) {
		size_t plain = 0;

		while (is_plain(field[plain]))
			plain++;
		if (buffer_add(text, field, plain) < 0)
			return -ENOMEM;
		field += plain;
		if (*field && buffer_printf(text, "%%%02x", (unsigned char)*field++) < 0)
			return -ENOMEM;
	}
	return 0;
}

int line_add(struct buffer *text, const char *const *fields, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (add_field(text, fields[i] ?: "") < 0 ||
		    buffer_add_string(text, i + 1 < count ? "\t" : "\n") < 0)
			return -ENOMEM;
	return 0;
}

static int decode_field(char *field)
{
	const char *from = field;

	for (; *from; field++) {
		if (*from != '%') {
			*field = *from++;
			continue;
		}
		if (!isxdigit((unsigned char)from[1]) || !isxdigit((unsigned char)from[2]))
			return -EBADMSG;
		*field = (char)strtol((char[]){ from[1], from[2], '\0' }, NULL, 16);
		if (!*field)
			return -EBADMSG;
		from += 3;
	}
	*field = '\0';
	return 0;
}

int line_split(char *line, const char **fields, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		char *field = strsep(&line, "\t");

		if (!field || decode_field(field) < 0)
			return -EBADMSG;
		fields[i] = field;
	}
	return line ? -EBADMSG : 0;
}
