#include "policy/load/inifile.h"

#include <fcntl.h>
#include <ini.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "base/array.h"
#include "base/io.h"

#define BLANKS " \t"
#define UTF8_BOM "\xef\xbb\xbf"

/* A path, with room for a key and a comment. */
#define LINE_BYTES_MAX (16 * PATH_MAX)

struct parser {
	const char *rest;
	char *section;
	unsigned line;
	inifile_handler *handle;
	void *context;
	struct error *err;
	int result;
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

	while (length > 0 && strchr(BLANKS, text[length - 1]))
		text[--length] = '\0';
}

static bool ends_line(const char *rest)
{
	return strchr("#;", rest[strspn(rest, BLANKS)]);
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
		if (strchr(BLANKS ",", end[1]))
			break;
	}
	err->hint = "put one value on each line; a key may be repeated";
	error_format(err, EINVAL, "the value does not end with its closing quote");
	return NULL;
}

char *inifile_unquote(char *value, struct error *err)
{
	if (value[0] == '"' || value[0] == '\'')
		return cut_quotes(value, err);

	for (char *at = value; (at = strpbrk(at, "#;")); at++) {
		if (at > value && !strchr(BLANKS, at[-1]))
			continue;
		if (!strchr(BLANKS "#;", at[1]) && strchr(value, '/')) {
			err->hint = "put a space after it to start a comment, or quote the path";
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
	err->hint = "write one value on each line, in straight quotes if it is meant as it stands";
	return NULL;
}

/* inih cuts a section's name at 50 bytes, which is short for a path, so headings are read here. */
static int read_heading(struct parser *parser, char *line)
{
	char *end = strrchr(line, ']');

	while (end && !ends_line(end + 1))
		end = memrchr(line, ']', (size_t)(end - line));
	if (!end)
		return error_set(parser->err, EINVAL, "the heading does not end with ']'");
	*end = '\0';
	trim_end(line);
	free(parser->section);
	parser->section = strdup(line + 1 + strspn(line + 1, BLANKS));
	if (!parser->section)
		return error_no_memory(parser->err);

	*line = '\0';
	return parser->handle(parser->context,
			      &(struct inifile_entry){ parser->section, .line = parser->line },
			      parser->err);
}

static char *next_line(char *line, int room, void *context)
{
	struct parser *parser = context;
	const char *start = parser->rest + strspn(parser->rest, BLANKS);
	size_t length = strcspn(start, "\r\n");

	if (parser->result < 0 || !*start)
		return NULL;
	parser->line++;
	if (length + 3 >= (size_t)room) {
		parser->result =
			error_set(parser->err, E2BIG, "the line is longer than %d bytes", room - 4);
		return NULL;
	}
	*(char *)mempcpy(line, start, length) = '\0';
	parser->rest = start + length;
	parser->rest += strspn(parser->rest, "\r") > 0;
	parser->rest += *parser->rest == '\n';
	if (*line == '[')
		parser->result = read_heading(parser, line);
	return parser->result < 0 ? NULL : line;
}

static int take_pair(void *context, maybe_unused const char *section, const char *name,
		     const char *value)
{
	struct parser *parser = context;
	scoped_free char *copy = strdup(value);
	struct inifile_entry entry = { parser->section ?: "", name, .line = parser->line };

	if (!copy)
		parser->result = error_no_memory(parser->err);
	else if (!(entry.value = inifile_unquote(copy, parser->err)))
		parser->result = error_result(parser->err);
	else
		parser->result = parser->handle(parser->context, &entry, parser->err);
	return 1;
}

static void configure_inih(void)
{
	ini_use_stack = false;
	ini_allow_realloc = false;
	ini_initial_alloc = ini_max_line = LINE_BYTES_MAX;
	ini_allow_inline_comments = false;
	ini_stop_on_first_error = true;
}

int inifile_parse(const char *name, const struct buffer *text, inifile_handler *handle,
		  void *context, struct error *err)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	struct parser parser = { text->data, .handle = handle, .context = context, .err = err };

	if (strlen(text->data) != text->size) {
		err->hint = "save it as UTF-8";
		return error_set(err, EILSEQ, "%s: the file is UTF-16, or is not text", name);
	}
	if (strncmp(parser.rest, UTF8_BOM, strlen(UTF8_BOM)) == 0)
		parser.rest += strlen(UTF8_BOM);

	pthread_once(&once, configure_inih);
	int bad_line = ini_parse_stream(next_line, &parser, take_pair, &parser);
	free(parser.section);
	if (bad_line < 0)
		return error_no_memory(err);
	if (bad_line > 0)
		return error_set(err, EINVAL,
				 "%s:%d: expected KEY = VALUE, a [heading] or a comment", name,
				 bad_line);
	return parser.result < 0 ? error_wrap(err, "%s:%u", name, parser.line) : 0;
}
