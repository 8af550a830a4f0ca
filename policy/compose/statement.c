#include "policy/compose/statement.h"

#include <ctype.h>
#include <fnmatch.h>
#include <glob.h>
#include <string.h>
#include <sys/stat.h>

#include "base/array.h"
#include "base/path.h"
#include "policy/load/resolve.h"
#include "policy/load/value.h"
#include "policy/net/net.h"
#include "policy/secrets/logins.h"

#define WILDCARDS "*?["

/* A path as it was written, cut before the first name that has a wildcard. */
struct written {
	struct buffer path; /* absolute */
	const char *glob;   /* or NULL */
	bool ends_in_slash;
};

int statement_set_key(struct statement *statement, const char *name, struct error *err)
{
	struct setting named = { 0 };

	if (!setting_take_name(&named, name) || setting_effect(named.key) == EFFECT_INTERNAL) {
		error_because(err, "unknown_key");
		return error_set(err, EINVAL, "unknown key '%s'", name);
	}
	statement->key = named.key;
	statement->passage = named.passage;
	return 0;
}

bool statement_reads_as_list(const char *text)
{
	static const char *const shapes[] = { "*[: ][~/$.*]*", "*[,;|]*", "[[(][\"'~/ ]*", "{*" };
	const char *rest = strncmp(text, "${", 2) == 0 ? strchrnul(text, '}') : text;

	for (size_t i = 0; i < ARRAY_SIZE(shapes); i++)
		if (fnmatch(shapes[i], rest, 0) == 0)
			return true;
	return false;
}

static bool is_from_file(const struct statement *statement)
{
	return statement->source < SOURCE_VARIABLE;
}

static bool is_escape(const char *at)
{
	return at[0] == '\\' && at[1] && strchr(WILDCARDS, at[1]);
}

/* The length of the names before the first with a wildcard. */
static size_t literal_length(const char *text)
{
	const char *name = text;

	for (const char *at = text; *at; at++) {
		if (is_escape(at))
			at++;
		else if (*at == '/')
			name = at + 1;
		else if (strchr(WILDCARDS, *at))
			return (size_t)(name - text);
	}
	return strlen(text);
}

/* Makes the first `length` bytes of `text` an absolute path. */
static int expand(const struct statement *statement, const char *text, size_t length,
		  struct buffer *path, struct error *err)
{
	const char *base = is_from_file(statement) ? statement->workspace : NULL;
	scoped_buffer plain = { 0 }, expanded = { 0 };

	for (const char *at = text; at < text + length; at++)
		if (!is_escape(at) && buffer_add(&plain, at, 1) < 0)
			return error_no_memory(err);
	if (!plain.data || !is_from_file(statement))
		return resolve_absolute(plain.data ?: ".", base, path, err);
	if (resolve_variable(plain.data, &expanded, err) < 0)
		return error_result(err);
	return resolve_absolute(expanded.data, base, path, err);
}

static int add_path(const struct statement *statement, const struct written *pattern,
		    const char *path, struct settings *list, struct error *err)
{
	struct setting draft = {
		statement->key,
		statement->source,
		path,
		pattern->glob,
		statement->origin,
		.makes_dir =
			statement->key == KEY_WRITE && pattern->ends_in_slash && !pattern->glob,
		.passage = statement->passage,
	};

	return settings_add(list, &draft, err);
}

/* The symlinks of a workspace that holds the home are the user's own dotfiles. */
static bool may_be_steered(const struct statement *statement)
{
	if (setting_effect(statement->key) != EFFECT_WIDENS || !statement->workspace)
		return false;
	return (is_from_file(statement) && !strchr("/~$", statement->text[0])) ||
	       !path_is_within(resolve_home() ?: "/", statement->workspace);
}

/* Returns 1 if the first `length` bytes of `path` name a symlink in the workspace. */
static int is_project_symlink(const char *path, size_t length, const char *workspace)
{
	scoped_free char *start = strndup(path, length);
	scoped_buffer link = { 0 };
	struct stat st;

	int r = start ? resolve_path(start, RESOLVE_PARENT, &link) : -ENOMEM;
	if (r < 0)
		return r;
	return path_is_within(link.data, workspace) && lstat(link.data, &st) == 0 &&
	       S_ISLNK(st.st_mode);
}

/* The project's author, or an earlier session, must not choose what a rule opens. */
static int check_not_steered(const struct statement *statement, const char *written,
			     struct error *err)
{
	int r = 0;

	if (!may_be_steered(statement))
		return 0;
	for (const char *end = written; r == 0 && *end;) {
		end = strchrnul(end + 1, '/');
		r = is_project_symlink(written, (size_t)(end - written), statement->workspace);
	}
	if (r <= 0)
		return r < 0 ? error_set(err, r, "resolve '%s': %m", written) : 0;
	error_because(err, "rule_through_symlink");
	return error_set(err, ELOOP, "'%s' leads through a symlink in the workspace", written);
}

struct way {
	const struct statement *statement;
	struct settings *list;
	struct error *err;
};

/* A link such as ~/.claude would be withheld, and the path beneath it out of reach. */
static int open_link_on_the_way(void *context, const char *path, struct buffer *target)
{
	const struct way *way = context;
	const struct setting rule = { way->statement->key == KEY_SHOW ? KEY_SHOW : KEY_TOOLCHAIN,
				      way->statement->source, path,
				      .origin = way->statement->origin };

	int r = resolve_read_host_link(NULL, path, target);
	if (r < 0 || target->size == 0 || !strstr(path, "/.") || settings_find(way->list, &rule))
		return r;
	return settings_add(way->list, &rule, way->err);
}

static int open_the_way(const struct statement *statement, const char *path, struct settings *list,
			struct error *err)
{
	struct way way = { statement, list, err };
	scoped_buffer resolved = { 0 };

	if (!statement->workspace || (statement->key != KEY_SHOW && statement->key != KEY_WRITE))
		return 0;

	int r = resolve_with(&(struct link_reader){ open_link_on_the_way, &way }, path, &resolved);
	return r == -ENOMEM ? error_no_memory(err) : r;
}

static int add_resolved(const struct statement *statement, const struct written *pattern,
			struct settings *list, struct error *err)
{
	const char *path = pattern->path.data;
	scoped_buffer link = { 0 }, target = { 0 };
	bool covers_link = statement->key != KEY_WRITE;

	int r = resolve_path(path, RESOLVE_PARENT, &link);
	if (r == 0)
		r = resolve_path(path, RESOLVE_ALL, &target);
	if (r == -ELOOP && target.data && setting_effect(statement->key) == EFFECT_TIGHTENS)
		return add_path(statement, pattern, link.data, list, err);
	if (r < 0)
		return error_set(err, r, "resolve '%s': %m", path);
	if (strcmp(path, target.data) != 0 && (check_not_steered(statement, path, err) < 0 ||
					       open_the_way(statement, path, list, err) < 0))
		return error_result(err);
	if (!covers_link || strcmp(link.data, target.data) == 0)
		return add_path(statement, pattern, target.data, list, err);

	if (add_path(statement, pattern, link.data, list, err) < 0)
		return error_result(err);
	if (statement->key != KEY_SOCKET && resolve_is_kernel_path(target.data))
		return 0;
	return add_path(statement, pattern, target.data, list, err);
}

/* Adds `text`, with all from `length` on as a glob. */
static int add_pattern(const struct statement *statement, const char *text, size_t length,
		       struct settings *list, struct error *err)
{
	struct written pattern = {
		.glob = text[length] ? text + length : NULL,
		.ends_in_slash = statement->text[strlen(statement->text) - 1] == '/',
	};
	bool everywhere = length == 0 && setting_effect(statement->key) == EFFECT_TIGHTENS &&
			  strncmp(statement->text, "**/", 3) == 0;

	int r = everywhere ? expand(statement, "/", 1, &pattern.path, err)
			   : expand(statement, text, length, &pattern.path, err);
	/* A standing grant was canonical when made, and follows no symlink put there since. */
	if (r == 0 && statement->source == SOURCE_SAVED && text[0] == '/') {
		if (pattern.glob && pattern.path.size > 1)
			buffer_truncate(&pattern.path, pattern.path.size - 1);
		r = add_path(statement, &pattern, pattern.path.data, list, err);
	} else if (r == 0) {
		r = add_resolved(statement, &pattern, list, err);
	}
	buffer_free(&pattern.path);
	return r;
}

/* Each socket is a mount of its own, so a glob stands for those that it matches now. */
static int add_matching_sockets(const struct statement *statement, const char *text, size_t length,
				struct settings *list, struct error *err)
{
	struct written pattern = { 0 };
	scoped_buffer wanted = { 0 };
	scoped(globfree) glob_t found = { 0 };
	size_t count = list->count;
	struct stat st;

	if (expand(statement, text, length, &wanted, err) < 0)
		return error_result(err);
	if (path_append(&wanted, text + length) < 0 ||
	    glob(wanted.data, 0, NULL, &found) == GLOB_NOSPACE)
		return error_no_memory(err);
	for (size_t i = 0; i < found.gl_pathc; i++) {
		pattern.path.data = found.gl_pathv[i];
		if (stat(pattern.path.data, &st) == 0 && S_ISSOCK(st.st_mode) &&
		    add_resolved(statement, &pattern, list, err) < 0)
			return error_result(err);
	}
	return list->count > count ? 0 : error_set(err, ENOENT, "no socket matches '%s'", text);
}

static bool exists_as_written(const struct statement *statement, const char *text)
{
	scoped_buffer path = { 0 };
	struct error ignored = { 0 };
	struct stat st;

	return expand(statement, text, strlen(text), &path, &ignored) == 0 &&
	       lstat(path.data, &st) == 0;
}

/* A rule that names nothing would seem to hold, and hide or grant nothing. */
static int check_meaning(const struct statement *statement, const char *text, struct error *err)
{
	const bool tightens = setting_effect(statement->key) == EFFECT_TIGHTENS;
	const bool is_list = tightens && statement_reads_as_list(text);
	const bool negates = tightens && text[0] == '!';
	const bool has_blank =
		isspace((unsigned char)text[0]) || isspace((unsigned char)text[strlen(text) - 1]);

	if (statement->is_quoted || !(is_list || negates || has_blank) ||
	    exists_as_written(statement, text))
		return 0;
	if (has_blank)
		return error_set(err, EINVAL, "'%s' has a space at one end, and does not exist",
				 text);
	error_because(err, is_list ? "rule_is_list" : "rule_negates");
	return error_set(err, EINVAL, "'%s' looks like %s", text,
			 is_list ? "a list" : "an exception");
}

/* As in .gitignore, a name with no slash matches at any depth. */
static int add_at_any_depth(const struct statement *statement, const char *name,
			    struct settings *list, struct error *err)
{
	scoped_buffer glob = { 0 };

	if (statement->key != KEY_HIDE || strchr(name, '/') || strchr("~$", name[0]) ||
	    !path_is_name(name))
		return 0;
	if (buffer_printf(&glob, "**/%s", name) < 0)
		return error_no_memory(err);
	return add_pattern(statement, glob.data, 0, list, err);
}

static int interpret_path(const struct statement *statement, struct settings *list,
			  struct error *err)
{
	size_t length = strlen(statement->text);

	if (length == 0)
		return error_set(err, EINVAL, "the path is empty");
	while (length > 1 && statement->text[length - 1] == '/')
		length--;

	scoped_free char *text = strndup(statement->text, length);
	if (!text)
		return error_no_memory(err);
	if (check_meaning(statement, text, err) < 0 ||
	    add_at_any_depth(statement, text, list, err) < 0)
		return error_result(err);

	/* A name such as "[id]" may be meant as it stands. Where in doubt, take the stricter. */
	size_t literal = literal_length(text);
	bool tightens = setting_effect(statement->key) == EFFECT_TIGHTENS;
	if (literal < length && !tightens && exists_as_written(statement, text))
		literal = length;
	if (literal < length && statement->key == KEY_SOCKET)
		return add_matching_sockets(statement, text, literal, list, err);
	if (literal < length && tightens && !strpbrk(text, "*?") &&
	    add_pattern(statement, text, length, list, err) < 0)
		return error_result(err);
	return add_pattern(statement, text, literal, list, err);
}

static int add_value(const struct statement *statement, enum setting_key key, const char *value,
		     struct settings *list, struct error *err)
{
	struct setting draft = { key, statement->source, value, .origin = statement->origin };

	return settings_add(list, &draft, err);
}

static int interpret_publication(const struct statement *statement, struct settings *list,
				 struct error *err)
{
	struct net_publication ports;
	char text[sizeof("65535:65535")];

	if (net_publication_parse(statement->text, &ports, err) < 0)
		return error_result(err);
	(void)snprintf(text, sizeof(text), ports.host == ports.inner ? "%u" : "%u:%u", ports.host,
		       ports.inner);
	return add_value(statement, KEY_PUBLISH, text, list, err);
}

/* In a file, the host may be given as a variable that holds a URL. */
static int parse_secret(const struct statement *statement, struct net_secret *ret,
			struct error *err)
{
	const char *host = strchr(statement->text, '@');
	scoped_buffer expanded = { 0 }, text = { 0 };
	struct net_target target;

	if (!host++ || !is_from_file(statement) || host[0] != '$')
		return net_secret_parse(statement->text, ret, err);
	if (resolve_variable(host, &expanded, err) < 0)
		return error_result(err);
	if (url_target(expanded.data, &target) < 0)
		return error_set(err, EINVAL, "%s is neither a host nor a URL", host);

	const struct net_rule rule = net_target_rule(&target);
	if (buffer_printf(&text, "%.*s%s", (int)(host - statement->text), statement->text,
			  net_rule_format(&rule).text) < 0)
		return error_no_memory(err);
	return net_secret_parse(text.data, ret, err);
}

/* A secret is of no use unless its host can be reached. Loopback is reached by a host port. */
static int interpret_secret(const struct statement *statement, struct settings *list,
			    struct error *err)
{
	scoped_buffer text = { 0 };
	struct net_secret secret;

	if (parse_secret(statement, &secret, err) < 0)
		return error_result(err);

	const struct net_rule rule = net_target_rule(&secret.target);
	const struct net_rule_text host = net_rule_format(&rule);
	if (buffer_printf(&text, "%s@%s", secret.name, host.text) < 0)
		return error_no_memory(err);
	if (add_value(statement, KEY_SECRET, text.data, list, err) < 0)
		return error_result(err);
	if (net_rule_is_loopback(&rule))
		return add_value(statement, KEY_HOST_PORT, strrchr(host.text, ':') + 1, list, err);
	if (settings_find(list, &(struct setting){ KEY_ALLOW, .value = host.text }))
		return 0;
	return add_value(statement, KEY_ALLOW, host.text, list, err);
}

/* Each device is a mount of its own, so a directory or a glob stands for those that it has now. */
static int interpret_device(const struct statement *statement, struct settings *list,
			    struct error *err)
{
	scoped(globfree) glob_t found = { 0 };
	scoped_buffer pattern = { 0 };
	const size_t count = list->count;
	struct stat st;

	if (value_device(statement->text, NULL, err) < 0)
		return error_result(err);

	const bool is_dir = stat(statement->text, &st) == 0 && S_ISDIR(st.st_mode);
	if (buffer_printf(&pattern, "%s%s", statement->text, is_dir ? "/*" : "") < 0 ||
	    glob(pattern.data, 0, NULL, &found) == GLOB_NOSPACE)
		return error_no_memory(err);
	for (size_t i = 0; i < found.gl_pathc; i++) {
		scoped_free char *path = realpath(found.gl_pathv[i], NULL);

		if (!path || stat(path, &st) < 0)
			continue;
		if (S_ISBLK(st.st_mode))
			return error_set(err, EPERM,
					 "'%s' is a disk: writes to it would pass the layer by",
					 path);
		if (S_ISCHR(st.st_mode) && add_value(statement, KEY_DEVICE, path, list, err) < 0)
			return error_result(err);
	}
	if (list->count == count)
		return error_set(err, ENOENT, "no device matches '%s'", statement->text);
	return 0;
}

/* "NAME@${URL:-}" is for a provider that may not be set up. */
static bool names_unset_variable(const struct statement *statement)
{
	const char *host = strstr(statement->text, "@${");
	scoped_buffer expanded = { 0 };

	return host && is_from_file(statement) &&
	       resolve_variable(host + 1, &expanded, &(struct error){ 0 }) == 0 &&
	       expanded.size == 0;
}

int statement_interpret(const struct statement *statement, struct settings *list, struct error *err)
{
	struct net_rule rule;

	if (statement->key == KEY_SECRET && names_unset_variable(statement))
		return 0;
	if (setting_is_path(statement->key))
		return interpret_path(statement, list, err);

	switch (statement->key) {
	case KEY_PUBLISH:
		return interpret_publication(statement, list, err);
	case KEY_SECRET:
		return interpret_secret(statement, list, err);
	case KEY_DEVICE:
		return interpret_device(statement, list, err);
	case KEY_ALLOW:
		if (net_rule_parse(statement->text, &rule, err) < 0)
			return error_result(err);
		return add_value(statement, KEY_ALLOW, net_rule_format(&rule).text, list, err);
	case KEY_MODE:
		if (statement->source == SOURCE_FLAG || strcasecmp(statement->text, "off") != 0)
			break;
		error_because(err, "mode_off_preset");
		return error_set(err, EPERM,
				 "mode 'off' removes all isolation, and cannot be preset");
	default:
		break;
	}
	return add_value(statement, statement->key, statement->text, list, err);
}
