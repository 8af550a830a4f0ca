#include "git/config/config.h"

#include <ctype.h>
#include <errno.h>
#include <fnmatch.h>
#include <string.h>

#include "base/array.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

struct parser {
	const char *at;
	struct buffer key, value;
	size_t section_length; /* of the start of `key`, with its dot */
	bool out_of_memory;
};

/* Patterns for keys. The last ones catch what git and its add-ons have yet to invent. */
static const char *const command_keys[] = {
	"core.askpass",
	"core.fsmonitor",
	"core.gitproxy",
	"core.hookspath",
	"core.worktree", /* has git write files anywhere */
	"alias.*",
	"pager.*",
	"include.path",
	"includeif.*",
	"init.templatedir",
	"filter.*.clean",
	"filter.*.smudge",
	"filter.*.process",
	"diff.external",
	"diff.*.textconv",
	"merge.*.driver",
	"interactive.difffilter",
	"remote.*.uploadpack",
	"remote.*.receivepack",
	"remote.*.vcs",
	"protocol.allow",
	"protocol.*.allow",
	"difftool.*.path",
	"mergetool.*.path",
	"browser.*.path",
	"man.*.path",
	"sendemail*.smtpserver",
	"imap.tunnel",
	"instaweb.*",
	"lfs.customtransfer.*",
	"lfs.extension.*",
	"hook.*",
	"*.browser",
	"*.editor",
	"*.helper",
	"*.pager",
	"*.program",
	"*.tool",
	"*.guitool",
	"*cmd",
	"*command",
	"*hook",
};

/* NUL at the end, and for ever after. CRLF counts as one character. */
static char next(struct parser *parser)
{
	if (parser->at[0] == '\r' && parser->at[1] == '\n')
		parser->at++;
	if (*parser->at == '\0')
		return '\0';
	return *parser->at++;
}

static void add(struct parser *parser, struct buffer *text, int character)
{
	if (buffer_add(text, &(char){ (char)character }, 1) < 0)
		parser->out_of_memory = true;
}

static bool is_blank(char c)
{
	return c == ' ' || c == '\t' || c == '\r';
}

static bool ends_line(char c)
{
	return c == '\n' || c == '\0';
}

static bool is_key_character(char c)
{
	return isascii(c) && (isalnum(c) || c == '-');
}

static void skip_comment(struct parser *parser)
{
	parser->at += strcspn(parser->at, "\n");
}

/* After the opening quote. */
static bool parse_subsection(struct parser *parser)
{
	add(parser, &parser->key, '.');
	for (char c = next(parser); c != '"'; c = next(parser)) {
		if (c == '\\')
			c = next(parser);
		if (ends_line(c))
			return false;
		add(parser, &parser->key, c);
	}
	return true;
}

/* After the opening bracket. */
static bool parse_section(struct parser *parser)
{
	char c = next(parser);

	buffer_truncate(&parser->key, 0);
	for (; is_key_character(c) || c == '.'; c = next(parser))
		add(parser, &parser->key, tolower(c));
	if (is_blank(c)) {
		while (is_blank(c))
			c = next(parser);
		if (c != '"' || !parse_subsection(parser))
			return false;
		c = next(parser);
	}
	add(parser, &parser->key, '.');
	parser->section_length = parser->key.size;
	return c == ']' && parser->section_length > 1;
}

/* After the backslash. */
static bool parse_escape(struct parser *parser)
{
	static const char written[] = "ntb\\\"", meant[] = "\n\t\b\\\"";
	char c = next(parser);

	if (ends_line(c))
		return true;
	const char *found = strchr(written, c);
	if (found)
		add(parser, &parser->value, meant[found - written]);
	return found != NULL;
}

/* After the equals sign. */
static bool parse_value(struct parser *parser)
{
	bool quoted = false;
	size_t blanks = 0;

	for (char c = next(parser); !ends_line(c); c = next(parser)) {
		if (!quoted && is_blank(c)) {
			blanks += parser->value.size > 0;
			continue;
		}
		if (!quoted && (c == '#' || c == ';')) {
			skip_comment(parser);
			continue;
		}
		for (; blanks > 0; blanks--)
			add(parser, &parser->value, ' ');
		if (c == '"')
			quoted = !quoted;
		else if (c != '\\')
			add(parser, &parser->value, c);
		else if (!parse_escape(parser))
			return false;
	}
	return !quoted;
}

/* `c` is the first letter of its name. */
static bool parse_setting(struct parser *parser, char c)
{
	buffer_truncate(&parser->key, parser->section_length);
	buffer_truncate(&parser->value, 0);
	for (; is_key_character(c); c = next(parser))
		add(parser, &parser->key, tolower(c));
	while (c == ' ' || c == '\t')
		c = next(parser);
	if (!ends_line(c))
		return c == '=' && parse_value(parser);

	if (buffer_add_string(&parser->value, "true") < 0)
		parser->out_of_memory = true;
	return true;
}

/* Returns 1 with the next setting in the parser, 0 at the end, or a negative errno. */
static int parse_next(struct parser *parser)
{
	for (char c = next(parser); c != '\0'; c = next(parser)) {
		if (c == '#' || c == ';') {
			skip_comment(parser);
		} else if (c == '[') {
			if (!parse_section(parser))
				return -EBADMSG;
		} else if (!is_blank(c) && c != '\n') {
			if (!isascii(c) || !isalpha(c) || !parse_setting(parser, c))
				return -EBADMSG;
			return parser->out_of_memory ? -ENOMEM : 1;
		}
	}
	return 0;
}

int git_config_parse(const struct buffer *text,
		     int (*visit)(const char *key, const char *value, void *context), void *context)
{
	struct parser parser = { .at = text->size ? text->data : "" };
	int r;

	if (strlen(parser.at) != text->size)
		return -EBADMSG;
	if (strncmp(parser.at, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
		parser.at += strlen(BYTE_ORDER_MARK);

	while ((r = parse_next(&parser)) > 0) {
		r = visit(parser.key.data, parser.value.size ? parser.value.data : "", context);
		if (r != 0)
			break;
	}
	buffer_free(&parser.key);
	buffer_free(&parser.value);
	return r;
}

static bool matches(const char *pattern, const char *key)
{
	return fnmatch(pattern, key, 0) == 0;
}

bool git_config_runs_command(const char *key, const char *value)
{
	if (matches("submodule.*.update", key))
		return value[0] == '!';
	if (matches("core.fsmonitor", key) && strcmp(value, "false") == 0)
		return false;

	/* An address can name a transport that is a shell command. */
	if (matches("url.ext::*", key) || (matches("*url", key) && matches("ext::*", value)))
		return true;

	for (size_t i = 0; i < ARRAY_SIZE(command_keys); i++)
		if (matches(command_keys[i], key))
			return true;
	return false;
}
