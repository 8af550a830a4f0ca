#include "policy/secrets/cargo.h"

#include <ctype.h>
#include <string.h>

#include "base/text.h"
#include "policy/secrets/managers.h"

#define HOME "${CARGO_HOME:-~/.cargo}"
#define FILES HOME "/credentials " HOME "/credentials.toml " HOME "/config " HOME "/config.toml"
#define TABLE "registries"
#define AROUND_KEYS INIFILE_BLANKS "[]{}.,=\"'" BYTE_ORDER_MARK

/* Gives the quoted value of `key`, also within an inline table, or NULL. */
static const char *find_value(const char *line, const char *key, size_t *ret_length)
{
	for (const char *at = line; (at = strstr(at, key)); at++) {
		const char *after = at + strlen(key),
			   *quote = after + strspn(after, INIFILE_BLANKS "=");

		if ((at > line && !strchr(AROUND_KEYS, at[-1])) || !*quote ||
		    !strchr("\"'", *quote))
			continue;
		*ret_length = (size_t)(strchrnul(quote + 1, *quote) - (quote + 1));
		return quote + 1;
	}
	return NULL;
}

/* The second key of the line's whole path, which begins in its heading; NULL in another table. */
static const char *find_registry(const char *heading, const char *line)
{
	const char *key = *heading ? heading : line;

	key += strspn(key, AROUND_KEYS);
	if (!starts_with(key, TABLE))
		return NULL;
	key += strlen(TABLE);
	key += strspn(key, AROUND_KEYS);
	return *key && *key != '#' ? key : line + strspn(line, AROUND_KEYS);
}

/* Adds the setting, if the line has it, as the variable that means the same, with its NUL. */
static int add_setting(struct buffer *variables, const char *registry, const char *line,
		       const char *key)
{
	size_t length;
	const char *value = find_value(line, key, &length);
	const size_t start = variables->size;

	if (!value)
		return 0;
	if (buffer_printf(variables, CARGO_VARIABLE_PREFIX "%.*s_%s",
			  (int)strcspn(registry, AROUND_KEYS), registry, key) < 0)
		return -ENOMEM;
	for (char *at = variables->data + start; *at; at++)
		*at = (char)(*at == '-' ? '_' : toupper((unsigned char)*at));
	return buffer_printf(variables, "=%.*s%c", (int)length, value, '\0');
}

static int add_file(void *variables, maybe_unused const char *path, const struct buffer *content,
		    struct error *err)
{
	scoped_free char *text = strdup(content->data);
	const char *heading = "";

	if (!text)
		return error_no_memory(err);
	for (char *rest = text + byte_order_mark_length(text); rest;) {
		const char *line = strsep(&rest, LINE_ENDS);

		if (line[strspn(line, INIFILE_BLANKS)] == '[')
			heading = line;

		const char *registry =
			manager_is_comment(line) ? NULL : find_registry(heading, line);
		if (registry && (add_setting(variables, registry, line, "index") < 0 ||
				 add_setting(variables, registry, line, "token") < 0))
			return error_no_memory(err);
	}
	return 0;
}

/* The first holds. */
static const char *find_variable(const struct buffer *variables, const char *name, size_t length)
{
	for (const char *at = variables->data; at < variables->data + variables->size;
	     at += strlen(at) + 1)
		if (strncmp(at, name, length) == 0 && at[length] == '=')
			return at + length + 1;
	return NULL;
}

static int visit_registry(const struct buffer *variables, const char *variable,
			  const struct login_walk *walk, struct error *err)
{
	const size_t length = strcspn(variable, "=");
	const char *url = strstr(variable + length, "http");
	char name[NET_SECRET_NAME_MAX];

	if (!url ||
	    strncmp(variable + length - strlen("_INDEX"), "_INDEX", strlen("_INDEX")) != 0 ||
	    find_variable(variables, variable, length) != variable + length + 1)
		return 0;
	(void)snprintf(name, sizeof(name), "%.*s_TOKEN", (int)(length - strlen("_INDEX")),
		       variable);

	struct login login = { .value = find_variable(variables, name, strlen(name)) ?: "" };
	login.value_length = strlen(login.value);
	return login_name(&login, name, url)
		       ? walk->visit(&login, "its settings", walk->context, err)
		       : 0;
}

int cargo_visit_registries(const char *workspace, const struct login_walk *walk, struct error *err)
{
	scoped_buffer variables = { 0 };

	for (char **variable = environ; variable && *variable; variable++)
		if (starts_with(*variable, CARGO_VARIABLE_PREFIX) &&
		    buffer_add(&variables, *variable, strlen(*variable) + 1) < 0)
			return error_no_memory(err);
	if (manager_visit_files(&(struct manager){ .files = FILES }, workspace, add_file,
				&variables, err) < 0)
		return error_result(err);
	for (size_t at = 0; at < variables.size; at += strlen(variables.data + at) + 1)
		if (visit_registry(&variables, variables.data + at, walk, err) < 0)
			return error_result(err);
	return 0;
}
