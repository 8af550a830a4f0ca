/*
 * A script cannot lose lines: one may be all that an "if" holds. So only a credential's value is
 * replaced, and only where it is written out, since code has variables named "key" and "token" too.
 */
#include <ctype.h>
#include <string.h>

#include "base/text.h"
#include "policy/load/inifile.h"
#include "policy/secrets/screen.h"
#include "policy/secrets/secret.h"

#define SCRIPT_QUOTES "\"'"
#define SCRIPT_WORD_ENDS INIFILE_BLANKS "\r\n;&|<>()" SCRIPT_QUOTES

/* Any other name than a variable's in capitals has values such as "up" and "none". */
#define VALUE_LENGTH_MIN 6

struct script_span {
	const char *start, *end;
};

/* One word of a script, and what stands before it on its line. */
struct script_word {
	struct script_span name;
	struct script_span lead; /* the word before it */
	const char *line;
};

static size_t span_length(struct script_span span)
{
	return (size_t)(span.end - span.start);
}

static bool span_is(struct script_span span, const char *text)
{
	return span_length(span) == strlen(text) &&
	       strncasecmp(span.start, text, strlen(text)) == 0;
}

static bool is_name_letter(char letter)
{
	return isalnum((unsigned char)letter) || letter == '_' || letter == '-';
}

static bool is_in_capitals(struct script_span name)
{
	for (const char *at = name.start; at < name.end; at++)
		if (islower((unsigned char)*at) || *at == '-')
			return false;
	return true;
}

static bool line_starts_with(const struct script_word *word, const char *start)
{
	return starts_with(word->line + strspn(word->line, INIFILE_BLANKS "#"), start);
}

static bool is_exported(const struct script_word *word)
{
	return span_is(word->lead, "export") || line_starts_with(word, "export ");
}

/* Where a quote closes. Only a variable in capitals, such as a private key, goes on for lines. */
static const char *find_closing_quote(const struct script_word *word, const char *quote)
{
	for (const char *at = quote + 1; *at; at++) {
		if (*at == *quote)
			return at;
		if (*at == '\n' && (!is_in_capitals(word->name) || line_starts_with(word, "echo") ||
				    word->line[strspn(word->line, INIFILE_BLANKS)] == '#'))
			break;
		at += *at == '\\' && *quote == '"' && at[1];
	}
	return NULL;
}

/* The shell's word at `start`, with its quotes. */
static struct script_span value_at(const struct script_word *word, const char *start)
{
	const char *quote = start + (start[0] == '$' && start[1] == '\'');
	const char *end =
		*quote && strchr(SCRIPT_QUOTES, *quote) ? find_closing_quote(word, quote) : NULL;

	for (end = end ? end + 1 : start; *end && !strchr(SCRIPT_WORD_ENDS, *end); end++)
		end += *end == '\\' && end[1];
	return (struct script_span){ start, end };
}

static bool is_written_out(struct script_span value)
{
	const char *first = value.start + (*value.start == '"');

	if (*value.start == '\'' || (first[0] == '$' && first[1] == '\''))
		return span_length(value) > 2;
	return first < value.end && !strchr("$`\"~", *first);
}

static bool is_credential(const struct script_word *word, struct script_span value)
{
	const struct script_span name = word->name;
	const char *first = value.start + strspn(value.start, SCRIPT_QUOTES);

	if (!is_written_out(value))
		return false;
	if (secret_is_name(name.start, span_length(name)) || span_is(name, "MYSQL_PWD"))
		return is_in_capitals(name) || span_length(value) >= VALUE_LENGTH_MIN;
	return is_in_capitals(name) && *first != '/' &&
	       secret_looks_random(value.start, span_length(value));
}

/* Where the word is followed by its value: after '=' or ':', or as a flag or in fish and csh. */
static const char *find_value(const struct script_word *word)
{
	const char *after = word->name.end, *next = after + strspn(after, INIFILE_BLANKS);
	const bool is_flag = *word->name.start == '-';

	/* As in: grep "token=" file */
	if (*after == '=' && after[1] && strchr(SCRIPT_QUOTES, after[1]) &&
	    word->name.start > word->line && word->name.start[-1] == after[1])
		return NULL;
	if (*after == '=')
		return after + 1;
	if (*next == '=' && next[1] != '=')
		return next + 1 + strspn(next + 1, INIFILE_BLANKS);
	if (*after == ':' && after[1] == ' ' &&
	    memchr(word->name.start, '-', span_length(word->name)))
		return after + 2;
	if (next == after || *next == '-')
		return NULL;
	return is_flag || line_starts_with(word, "set ") || line_starts_with(word, "setenv ")
		       ? next
		       : NULL;
}

/* A variable keeps the value that the session gave it, if any. */
static int add_without_value(struct buffer *out, const struct script_word *word,
			     struct script_span value)
{
	const int length = (int)span_length(word->name);
	const char *name = word->name.start;
	const bool assigns = value.start == word->name.end + 1 && *word->name.end == '=';

	if (assigns && is_exported(word))
		return buffer_add(out, name, (size_t)length);
	if (assigns && is_in_capitals(word->name))
		return buffer_printf(out, "%.*s=${%.*s-}", length, name, length, name);
	if (buffer_add(out, name, (size_t)(value.start - name)) < 0)
		return -ENOMEM;
	if (line_starts_with(word, "set "))
		return buffer_printf(out, "$%.*s", length, name);
	return buffer_add_string(out, strchr(SCRIPT_QUOTES, *value.start) ? "\"\"" : "withheld");
}

static bool is_argument_of(const struct script_word *word, const char *program)
{
	const char *start = word->name.start;

	while (start > word->line && !strchr(";|&", start[-1]))
		start--;
	return memmem(start, (size_t)(word->name.start - start), program, strlen(program));
}

/* The password in "mysql -pWORD", "sshpass -p WORD" and "curl -u USER:WORD", or NULL. */
static const char *find_short_flags_password(const struct script_word *word)
{
	const struct script_span name = word->name;
	const char *next = name.end + strspn(name.end, INIFILE_BLANKS SCRIPT_QUOTES);

	if (span_is(name, "-u") || span_is(name, "--user")) {
		const char *colon = memchr(next, ':', strcspn(next, SCRIPT_WORD_ENDS));

		return colon && is_argument_of(word, "curl") ? colon + 1 : NULL;
	}
	if (strncmp(name.start, "-p", 2) != 0)
		return NULL;
	if (span_is(word->lead, "sshpass") && span_length(name) == 2)
		return next;
	if (span_is(word->lead, "sshpass") || is_argument_of(word, "mysql") ||
	    is_argument_of(word, "mariadb"))
		return name.start + 2 +
		       (name.start[2] == '\'' && isalnum((unsigned char)name.start[3]));
	return NULL;
}

/* Adds the word, and its value if that is a credential. Gives what follows them, or NULL. */
static const char *screen_word(struct buffer *out, const struct script_word *word)
{
	const struct script_span name = word->name;
	const char *start = find_value(word);

	if (start && is_credential(word, value_at(word, start)))
		return add_without_value(out, word, value_at(word, start)) < 0
			       ? NULL
			       : value_at(word, start).end;

	const char *password = find_short_flags_password(word);
	if (password && *password != '$' && strcspn(password, SCRIPT_WORD_ENDS) > 0)
		return buffer_printf(out, "%.*swithheld", (int)(password - name.start),
				     name.start) < 0
			       ? NULL
			       : password + strcspn(password, SCRIPT_WORD_ENDS);

	const bool is_login = word->lead.end + 1 == name.start &&
			      strcspn(name.start, SCRIPT_WORD_ENDS) >= VALUE_LENGTH_MIN &&
			      (span_is(word->lead, "bearer") ||
			       (word->lead.start > word->line + 2 && word->lead.start[-2] == ':' &&
				(span_is(word->lead, "basic") || span_is(word->lead, "token"))));
	if (is_login || secret_is_token(name.start, span_length(name)))
		return buffer_add_string(out, "withheld") < 0
			       ? NULL
			       : name.end + strcspn(name.end, SCRIPT_WORD_ENDS "}\\");
	return buffer_add(out, name.start, span_length(name)) < 0 ? NULL : name.end;
}

int screen_script(const char *text, struct buffer *out)
{
	scoped_buffer stripped = { 0 };

	if (secret_screen_urls(&stripped, text) < 0)
		return -ENOMEM;

	const char *at = stripped.data;
	struct script_word word = { { at, at }, { at, at }, at };
	while (at && *at) {
		/* In "${NAME:-value}", the dash is no part of the value. */
		if (!is_name_letter(*at) || (*at == '-' && at > word.line && at[-1] == ':')) {
			if (*at == '\n')
				word = (struct script_word){ { at, at }, { at, at }, at + 1 };
			at = buffer_add(out, at, 1) < 0 ? NULL : at + 1;
			continue;
		}
		word.lead = word.name;
		word.name = (struct script_span){ at, at };
		while (is_name_letter(*word.name.end))
			word.name.end++;
		at = screen_word(out, &word);
	}
	return at ? 0 : -ENOMEM;
}
