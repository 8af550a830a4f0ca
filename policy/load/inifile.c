#include "policy/load/inifile.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "base/array.h"
#include "base/io.h"
#include "base/text.h"

/* A path, with room for a key and a comment. */
#define INIFILE_LINE_BYTES_MAX (16 * PATH_MAX)

struct parser {
	struct inifile_entry entry; /* the latest */
	inifile_handler *handle;
	void *context;
	struct error *err;
};

int inifile_read(const char *path, struct buffer *text, struct error *err)
{
	scoped_fd fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	struct stat st;

	if (fd < 0 || fstat(fd, &st) < 0)
		return error_set(err, errno == ENOTDIR ? ENOENT : errno, "open '%s': %m", path);
	if (!S_ISREG(st.st_mode))
		return error_set(err, EINVAL, "'%s' is not a regular file", path);

	int r = io_read_all(fd, INIFILE_BYTES_MAX, text);
	if (r == -EFBIG)
		return error_set(err, r, "'%s' is larger than %zu MiB", path,
				 INIFILE_BYTES_MAX >> 20);
	if (r < 0 || (r = buffer_add_string(text, "")) < 0)
		return error_set(err, r, "read '%s': %m", path);
	return 0;
}

static void trim_end(char *text)
{
	size_t length = strlen(text);

	while (length > 0 && strchr(INIFILE_BLANKS, text[length - 1]))
		text[--length] = '\0';
}

static bool ends_line(const char *rest)
{
	return strchr("#;", rest[strspn(rest, INIFILE_BLANKS)]);
}

/* What word processors and web pages put in, and nobody can tell from a quote or a space. */
static bool has_lookalike(const char *value)
{
	static const char *const lookalikes[] = { "\u201c", "\u201d", "\u2018", "\u2019",
						  "\u00a0", "\u200b", "\ufeff" };
	size_t length = strlen(value);

	for (size_t i = 0; i < ARRAY_SIZE(lookalikes); i++) {
		size_t size = strlen(lookalikes[i]);

		if (length >= size && (memcmp(value, lookalikes[i], size) == 0 ||
				       memcmp(value + length - size, lookalikes[i], size) == 0))
			return true;
	}
	return false;
}

static char *cut_quotes(char *value, struct error *err)
{
	for (char *end = value; (end = strchr(end + 1, value[0]));) {
		if (ends_line(end + 1)) {
			*end = '\0';
			return value + 1;
		}
		if (strchr(INIFILE_BLANKS ",", end[1]))
			break;
	}
	error_because(err, "quote_not_closed");
	error_format(err, EINVAL, "the value does not end with its closing quote");
	return NULL;
}

char *inifile_unquote(char *value, struct error *err)
{
	if (value[0] == '"' || value[0] == '\'')
		return cut_quotes(value, err);

	for (char *at = value; (at = strpbrk(at, "#;")); at++) {
		if (at > value && !strchr(INIFILE_BLANKS, at[-1]))
			continue;
		if (!strchr(INIFILE_BLANKS "#;", at[1]) && strchr(value, '/')) {
			error_because(err, "comment_or_path");
			error_format(err, EINVAL, "'%s' could be a comment or part of the path",
				     at);
			return NULL;
		}
		*at = '\0';
		break;
	}
	trim_end(value);
	if (has_lookalike(value))
		error_format(err, EINVAL, "'%s' has a curly quote or an invisible space at one end",
			     value);
	else if (strstr(value, ", ") || strstr(value, ",~") || strstr(value, " ~/"))
		error_format(err, EINVAL, "'%s' looks like a list", value);
	else
		return value;
	error_because(err, "value_ambiguous");
	return NULL;
}

static int read_heading(struct parser *parser, char *line)
{
	char *end = strrchr(line, ']');

	while (end && !ends_line(end + 1))
		end = memrchr(line, ']', (size_t)(end - line));
	if (!end)
		return error_set(parser->err, EINVAL, "the heading does not end with ']'");
	*end = '\0';
	trim_end(line);
	parser->entry = (struct inifile_entry){ line + 1 + strspn(line + 1, INIFILE_BLANKS),
						.line = parser->entry.line };
	return parser->handle(parser->context, &parser->entry, parser->err);
}

static int read_pair(struct parser *parser, char *line)
{
	char *value = line;

	parser->entry.name = strsep(&value, "=:");
	if (!value)
		return error_set(parser->err, EINVAL,
				 "expected KEY = VALUE, a [heading] or a comment");
	trim_end(line);
	value += strspn(value, INIFILE_BLANKS);
	parser->entry.is_quoted = value[0] == '"' || value[0] == '\'';
	parser->entry.value = inifile_unquote(value, parser->err);
	if (!parser->entry.value)
		return error_result(parser->err);
	return parser->handle(parser->context, &parser->entry, parser->err);
}

static int read_line(struct parser *parser, char *line)
{
	line += strspn(line, INIFILE_BLANKS);
	if (strlen(line) > INIFILE_LINE_BYTES_MAX)
		return error_set(parser->err, E2BIG, "the line is longer than %d bytes",
				 INIFILE_LINE_BYTES_MAX);
	if (ends_line(line))
		return 0;
	return *line == '[' ? read_heading(parser, line) : read_pair(parser, line);
}

int inifile_parse(const char *name, const struct buffer *text, inifile_handler *handle,
		  void *context, struct error *err)
{
	struct parser parser = { { "" }, handle, context, err };
	scoped_free char *copy = strdup(text->data);

	if (!copy)
		return error_no_memory(err);
	if (strlen(copy) != text->size) {
		error_because(err, "settings_not_text");
		return error_set(err, EILSEQ, "%s: the file is UTF-16, or is not text", name);
	}

	for (char *rest = copy + byte_order_mark_length(copy); *rest;) {
		char *line = rest, *end = line + strcspn(line, "\r\n");

		rest = end + (*end == '\r');
		rest += *rest == '\n';
		*end = '\0';
		parser.entry.line++;
		if (read_line(&parser, line) < 0)
			return error_wrap(err, "%s:%u", name, parser.entry.line);
	}
	return 0;
}
