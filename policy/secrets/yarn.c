#include "policy/secrets/yarn.h"

#include <string.h>

#include "base/text.h"
#include "policy/secrets/managers.h"

#define SERVER_KEY "npmRegistryServer:"

static const char *next_line(const char *line)
{
	line += strcspn(line, LINE_ENDS);
	return line + strspn(line, LINE_ENDS);
}

static size_t indent_of(const char *line)
{
	return strspn(line, INIFILE_BLANKS);
}

static bool is_setting(const char *line)
{
	return !strchr("#" LINE_ENDS, line[indent_of(line)]);
}

const char *yarn_find_parent(const char *file, const char *line)
{
	const char *parent = "";

	for (const char *at = file; at < line; at = next_line(at))
		if (is_setting(at) && indent_of(at) < indent_of(line))
			parent = at;
	return parent;
}

/* Among the lines from `first` on that have this indent, as far as their block goes. */
static const char *find_server(const char *first, size_t indent)
{
	for (const char *at = first; *at && (!is_setting(at) || indent_of(at) >= indent);
	     at = next_line(at)) {
		if (indent_of(at) != indent || !starts_with(at + indent, SERVER_KEY))
			continue;
		at += indent + strlen(SERVER_KEY);
		return at + strspn(at, INIFILE_BLANKS "\"'");
	}
	return NULL;
}

const char *yarn_find_registry(const char *file, const char *line)
{
	const char *parent = yarn_find_parent(file, line);
	const char *name = parent + strspn(parent, INIFILE_BLANKS "\"'");

	/* A block under npmRegistries is named by its URL, and one under npmScopes by a scope. */
	if (starts_with(name, "//"))
		return name + strlen("//");
	if (starts_with(name, "http://") || starts_with(name, "https://"))
		return name;
	return (*parent ? find_server(next_line(parent), indent_of(line)) : NULL)
		       ?: getenv("YARN_NPM_REGISTRY_SERVER")
		       ?: find_server(file + byte_order_mark_length(file), 0)
		       ?: "registry.yarnpkg.com";
}
