#include "policy/secrets/screen.h"

#include <fnmatch.h>
#include <string.h>

#include "policy/secrets/agents.h"
#include "policy/secrets/environment.h"
#include "policy/secrets/logins.h"
#include "policy/secrets/managers.h"
#include "policy/secrets/secret.h"

/* ---- Lines of INI, TOML, YAML and properties ---- */

struct lines {
	const struct policy *policy;
	enum home_kind syntax;
	struct buffer *out;
	bool found;

	/* What is left of a credential that takes several lines. */
	size_t dropped_indent;
	const char *dropped_until;
	bool dropped_goes_on;
};

static bool names_credential(const struct lines *lines, const char *key, size_t length)
{
	char name[128];

	(void)snprintf(name, sizeof(name), "%.*s", (int)length, key);
	if (lines->syntax == HOME_GIT)
		return secret_is_name(key, length) ||
		       manager_has_word("extraheader smtppass", key, length);
	return secret_is_name(key, length) || strncmp(key, "//", 2) == 0 ||
	       manager_has_word("username keyfile client-cert *pass *pwd", key, length) ||
	       fnmatch("BUNDLE_!(BUILD|MIRROR|LOCAL|GEM)__*", name, FNM_EXTMATCH) == 0;
}

/* These only say where to look for a credential, or whether to. */
static bool names_no_credential(const char *key, size_t length, const char *value)
{
	return manager_has_word("credential-provider global-credential-providers cargo:token "
				"cargo:libsecret signingkey sslkey fetch push merge",
				key, length) ||
	       manager_has_word("true false", value, strcspn(value, INIFILE_BLANKS "\"'"));
}

/* As in "_authToken=${NPM_TOKEN}". Some managers fail on a variable that is not set. */
static bool refers_to_passed_variable(const struct lines *lines, const char *value)
{
	char name[128];

	if (!lines->policy || fnmatch("${+([A-Za-z0-9_])}*([\"' ])", value, FNM_EXTMATCH) != 0)
		return false;
	(void)snprintf(name, sizeof(name), "%.*s=", (int)strcspn(value + 2, "}"), value + 2);
	return policy_names_variable(lines->policy, name);
}

/* 1, 0 or -ENOMEM. A heading is none: without it, its settings would join the table before. */
static int is_credential(const struct lines *lines, const char *line)
{
	scoped_buffer masked = { 0 };
	size_t length;
	const char *key = manager_key_of(line + strspn(line, INIFILE_BLANKS "#;"), &length);
	const char *value = key + length + strspn(key + length, INIFILE_BLANKS "\"'=:");

	if (key[0] == '[' || names_no_credential(key, length, value) ||
	    refers_to_passed_variable(lines, value))
		return 0;
	if (names_credential(lines, key, length) && (*value || !manager_is_comment(line)))
		return 1;
	if (fnmatch("*://*/t/*/*", line, 0) == 0) /* conda's tokens */
		return 1;
	return secret_mask_words(&masked, line) ?: strcmp(masked.data, line) != 0;
}

static void begin_dropping(struct lines *lines, const char *line)
{
	static const char *const quotes[] = { "\"\"\"", "'''", NULL };

	lines->found = true;
	if (manager_is_comment(line))
		return;
	lines->dropped_indent = lines->syntax == HOME_GIT ? SIZE_MAX : strspn(line, INIFILE_BLANKS);
	lines->dropped_until = strchr(line, '[') && !strchr(line, ']') ? "]" : NULL;
	for (const char *const *quote = quotes; *quote; quote++)
		if (strstr(line, *quote) && !strstr(strstr(line, *quote) + 3, *quote))
			lines->dropped_until = *quote;
	lines->dropped_goes_on = line[strlen(line) - 1] == '\\';
}

static bool goes_on_dropping(struct lines *lines, const char *line)
{
	if (!lines->dropped_until && !lines->dropped_goes_on &&
	    strspn(line, INIFILE_BLANKS) <= lines->dropped_indent) {
		lines->dropped_indent = SIZE_MAX;
		return false;
	}
	if (lines->dropped_until && strstr(line, lines->dropped_until))
		lines->dropped_until = NULL;
	lines->dropped_goes_on = line[strlen(line) - 1] == '\\';
	return true;
}

/* Comments go too: beside a credential, they may hold the one before it in any form. */
static int screen_line(struct lines *lines, const struct login_line *place)
{
	const char *line = place->text;
	scoped_buffer stripped = { 0 };

	if (!*line || goes_on_dropping(lines, line))
		return 0;

	int r = lines->syntax == HOME_INI ? login_present(lines->policy, place, lines->out) : 0;
	if (r != 0) {
		lines->found = true;
		return r < 0 ? r : buffer_add_string(lines->out, "\n");
	}
	if (secret_screen_urls(&stripped, line) < 0)
		return -ENOMEM;
	lines->found |= strcmp(stripped.data, line) != 0;

	r = is_credential(lines, stripped.data);
	if (r > 0)
		begin_dropping(lines, line);
	if (r != 0 || manager_is_comment(line))
		return r;
	return buffer_printf(lines->out, "%s\n", stripped.data);
}

static int screen_lines(struct lines *lines, const char *text)
{
	scoped_free char *copy = strdup(text);

	if (!copy)
		return -ENOMEM;
	for (char *rest = copy; rest;) {
		const char *line = strsep(&rest, LINE_ENDS);

		if (screen_line(lines, &(struct login_line){ line, text, (size_t)(line - copy) }) <
		    0)
			return -ENOMEM;
	}
	return lines->found;
}

/* ---- Maven's and NuGet's XML ---- */

static bool starts_credential(const char *tag, size_t name_length, size_t tag_length)
{
	const char *key = memmem(tag, tag_length, "key=", strlen("key="));

	if (key && key + strlen("key=") < tag + tag_length) {
		key += strlen("key=\"");
		return secret_is_name(key, strcspn(key, "\"'>"));
	}
	return secret_is_name(tag + 1, name_length) ||
	       manager_has_word("httpHeaders *pass *pwd", tag + 1, name_length);
}

/* What follows the element that starts at `tag`. One that never ends takes the rest with it. */
static const char *skip_element(const char *tag, size_t name_length, size_t tag_length)
{
	if (tag[tag_length] && tag[tag_length - 1] == '/')
		return tag + tag_length + 1;
	for (const char *end = tag; (end = strstr(end + 1, "</"));)
		if (strncmp(end + 2, tag + 1, name_length) == 0 && strchr(end, '>'))
			return strchr(end, '>') + 1;
	return tag + strlen(tag);
}

static int screen_xml(const char *text, struct buffer *out)
{
	scoped_buffer kept = { 0 };

	for (const char *tag = text; (tag = strchr(tag, '<'));) {
		const size_t name_length = strcspn(tag + 1, INIFILE_BLANKS LINE_ENDS "/<>");
		const size_t tag_length = 1 + strcspn(tag + 1, "<>");

		if (!starts_credential(tag, name_length, tag_length)) {
			tag++;
			continue;
		}
		if (buffer_add(&kept, text, (size_t)(tag - text)) < 0)
			return -ENOMEM;
		text = tag = skip_element(tag, name_length, tag_length);
	}
	return buffer_add_string(&kept, text) ?: secret_screen_urls(out, kept.data);
}

int screen_text(const struct policy *policy, enum home_kind syntax, const struct buffer *text,
		struct buffer *out)
{
	if (text->size == 0)
		return 0;
	if (buffer_add_string(out, "") < 0)
		return -ENOMEM;
	if (syntax == HOME_AGENT)
		return agent_screen(policy ? policy_terms(policy)->workspace : NULL, text->data,
				    out);
	if (strlen(text->data) != text->size)
		return 1;
	if (syntax == HOME_INI || syntax == HOME_GIT)
		return screen_lines(
			&(struct lines){ policy, syntax, out, .dropped_indent = SIZE_MAX },
			text->data);

	int r = syntax == HOME_XML ? screen_xml(text->data, out) : screen_script(text->data, out);
	return r < 0 ? r : strcmp(out->data, text->data) != 0;
}
