/*
 * What PATH, the toolchains' variables and settings lead into. A tool's directory often holds its
 * login beside its programs, as ~/.fly/config.yml is beside ~/.fly/bin, so PATH opens no such
 * directory whole.
 */
#include "policy/compose/toolchains.h"

#include <string.h>
#include <sys/stat.h>

#include "base/array.h"
#include "base/path.h"
#include "base/relative.h"
#include "policy/compose/defaults.h"
#include "policy/compose/homes.h"
#include "policy/lists/lists.h"
#include "policy/load/resolve.h"
#include "policy/secrets/managers.h"

/* Settings that name other files, and the keys by which they do. */
#define SETTINGS_FILES \
	"${GIT_CONFIG_GLOBAL:-~/.gitconfig} ${XDG_CONFIG_HOME:-~/.config}/git/config ~/.npmrc"
#define PATH_KEYS                                                                             \
	"excludesFile attributesFile hooksPath template templateDir sslCAInfo cafile prefix " \
	"cache store-dir"

/* For one commit. Every lookup in a home is compared with the rules there. */
#define COMMITTED_RULES_MAX 128

/* What an installer puts beside its programs. */
static const char *const parts[] = {
	"bin",	 "sbin",     "lib",	 "lib64",      "libexec", "share",	  "include",
	"shims", "versions", "installs", "toolchains", "venv",	  "node_modules", "pyvenv.cfg",
};

struct toolchain_search {
	const struct settings *list;
	struct settings *added; /* may be the same */
	const char *workspace;
	const char *variable; /* or file */
	struct error *err;
};

/* The length of the start of `path` that is withheld for being unknown, or 0. */
static size_t unknown_length(const struct settings *list, const char *path)
{
	size_t longest = 0;

	settings_each(list, home) {
		if (home->key != KEY_HOME || home->glob || !path_is_within(path, home->value))
			continue;

		const size_t length = strlen(home->value);
		const struct home_finding found = home_list_find(home->role, path + length);
		if (found.kind == HOME_UNKNOWN && length + found.length > longest)
			longest = length + found.length;
	}
	return longest;
}

static int add_toolchain(const struct toolchain_search *search, const char *path)
{
	const struct setting toolchain = { KEY_TOOLCHAIN, SOURCE_DEFAULT, path,
					   .origin = search->variable };

	if (settings_find(search->list, &toolchain) || settings_find(search->added, &toolchain) ||
	    access(path, F_OK) < 0)
		return 0;
	return settings_add(search->added, &toolchain, search->err);
}

static int add_parts_of_prefix(const struct toolchain_search *search, struct buffer *prefix)
{
	const size_t size = prefix->size;

	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		buffer_truncate(prefix, size);
		if (path_append(prefix, parts[i]) < 0)
			return error_no_memory(search->err);
		if (add_toolchain(search, prefix->data) < 0)
			return error_result(search->err);
	}
	return 0;
}

/* Adds a canonical directory of programs, with the libraries that lie beside it. */
static int add_programs(const struct toolchain_search *search, struct buffer *dir)
{
	const size_t unknown = unknown_length(search->list, dir->data);

	if (unknown == 0)
		return 0;
	if (add_toolchain(search, dir->data) < 0)
		return error_result(search->err);
	if (dir->size == unknown)
		return 0;
	path_go_up(dir);
	return dir->size > unknown ? add_toolchain(search, dir->data)
				   : add_parts_of_prefix(search, dir);
}

/* Installers link a program into a directory such as ~/.local/bin. */
static int add_linked_program(const struct toolchain_search *search, const char *dir,
			      const char *name)
{
	scoped_buffer link = { 0 }, target = { 0 };
	struct stat st;

	if (buffer_printf(&link, "%s/%s", dir, name) < 0)
		return error_no_memory(search->err);

	const bool runs = stat(link.data, &st) == 0 && S_ISREG(st.st_mode) && st.st_mode & S_IXUSR;
	if (runs && defaults_resolve(link.data, &target, search->err) < 0)
		return error_result(search->err);

	const size_t unknown = target.data ? unknown_length(search->list, target.data) : 0;
	if (unknown == 0)
		return 0;
	if ((size_t)(strrchr(target.data, '/') - target.data) <= unknown)
		return add_toolchain(search, target.data);
	path_go_up(&target);
	return add_programs(search, &target);
}

static int add_path_entry(const struct toolchain_search *search, struct buffer *dir)
{
	const char *home = resolve_home();
	const bool is_users = home && path_is_within(dir->data, home) &&
			      (!path_is_within(dir->data, search->workspace) ||
			       path_is_within(home, search->workspace));
	scoped_dir *stream = is_users ? opendir(dir->data) : NULL;

	for (const struct dirent *entry; stream && (entry = readdir(stream));)
		if ((entry->d_type == DT_LNK || entry->d_type == DT_UNKNOWN) &&
		    add_linked_program(search, dir->data, entry->d_name) < 0)
			return error_result(search->err);
	return add_programs(search, dir);
}

/* A file of certificates may have a name that suggests a key. */
static int add_named(const struct toolchain_search *search, struct buffer *path)
{
	const char *name = strrchr(path->data, '/') + 1;

	if (unknown_length(search->list, path->data) == 0 &&
	    name_list_find(name, strlen(name)) != NAME_SECRET)
		return 0;
	return add_toolchain(search, path->data);
}

static int add_each(const struct toolchain_search *search,
		    int (*add)(const struct toolchain_search *search, struct buffer *path))
{
	scoped_free char *paths = strdup(getenv(search->variable) ?: "");

	if (!paths)
		return error_no_memory(search->err);
	for (char *rest = paths; rest;) {
		scoped_buffer path = { 0 };

		if (defaults_resolve(strsep(&rest, ":"), &path, search->err) < 0 ||
		    (path.data && add(search, &path) < 0))
			return error_result(search->err);
	}
	return 0;
}

/* Git passes over a missing include or list of ignores, and would silently act otherwise inside. */
static int add_setting(const struct toolchain_search *search, const char *line)
{
	size_t length;
	const char *key = manager_key_of(line, &length);
	const char *value = key + length + strspn(key + length, INIFILE_BLANKS "=\"");
	const bool includes = manager_has_word("path", key, length);
	scoped_buffer text = { 0 }, absolute = { 0 }, path = { 0 };

	if (!includes && !manager_has_word(PATH_KEYS, key, length))
		return 0;
	if (buffer_add(&text, value, strcspn(value, INIFILE_BLANKS "\"")) < 0)
		return error_no_memory(search->err);
	if (resolve_absolute(text.data ?: "", resolve_home(), &absolute, &(struct error){ 0 }) < 0)
		return 0;
	if (defaults_resolve(absolute.data, &path, search->err) < 0)
		return error_result(search->err);
	if (!path.data || homes_is_shared(search->list, path.data))
		return 0;
	if (!includes)
		return add_named(search, &path);

	const struct setting included = { KEY_HOME, SOURCE_DEFAULT, path.data,
					  .origin = search->variable, .role = ".gitconfig" };
	return settings_add(search->added, &included, search->err);
}

static int add_settings(void *context, const char *path, const struct buffer *content,
			struct error *err)
{
	struct toolchain_search search = *(const struct toolchain_search *)context;
	scoped_free char *text = strdup(content->data);

	if (!text)
		return error_no_memory(err);
	search.variable = path;
	for (char *rest = text; rest;)
		if (add_setting(&search, strsep(&rest, LINE_ENDS)) < 0)
			return error_result(err);
	return 0;
}

int toolchains_follow(const char *workspace, const struct settings *list, struct settings *added,
		      struct error *err)
{
	struct toolchain_search search = { list, added, workspace, "PATH", err };

	if (add_each(&search, add_path_entry) < 0)
		return error_result(err);
	list_each(variable_list, variable)
	{
		search.variable = variable->text;
		if (variable->kind == VARIABLE_TOOLCHAIN && add_each(&search, add_named) < 0)
			return error_result(err);
	}
	return 0;
}

/* Where the workspace is a home, these are unknown dotfiles. */
static int add_repository(const char *workspace, struct settings *list, struct error *err)
{
	static const char *const names[] = { ".git", ".gitmodules" };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		scoped_buffer path = { 0 };

		if (buffer_add_string(&path, workspace) < 0 || path_append(&path, names[i]) < 0)
			return error_no_memory(err);
		if (unknown_length(list, path.data) == path.size &&
		    defaults_set(list, KEY_TOOLCHAIN, path.data, NULL, err) < 0)
			return error_result(err);
	}
	return 0;
}

int toolchains_add(const char *workspace, struct settings *list, struct error *err)
{
	struct toolchain_search search = { list, list, workspace, .err = err };

	if (add_repository(workspace, list, err) < 0 ||
	    toolchains_follow(workspace, list, list, err) < 0)
		return error_result(err);
	return manager_visit_files(&(struct manager){ .files = SETTINGS_FILES }, workspace,
				   add_settings, &search, err);
}

static bool is_part_of_prefix(const char *name, size_t length)
{
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
		if (strlen(parts[i]) == length && strncmp(parts[i], name, length) == 0)
			return true;
	return false;
}

int toolchains_keep_committed(const struct policy *policy, const char *path, mode_t mode,
			      struct settings *added, struct error *err)
{
	const struct toolchain_search search = { policy_settings(policy), added,
						 .variable = "committed", err };
	const struct verdict verdict = policy_judge(policy, path);

	if (S_ISDIR(mode) || verdict.withheld_length == 0 || verdict.kind != HOME_UNKNOWN ||
	    added->count >= COMMITTED_RULES_MAX)
		return 0;

	const char *name = path + verdict.withheld_length + (path[verdict.withheld_length] == '/');
	const size_t length = strcspn(name, "/");
	if (mode & S_IXUSR || is_part_of_prefix(name, length)) {
		scoped_free char *part = strndup(path, (size_t)(name - path) + length);

		return part ? add_toolchain(&search, part) : error_no_memory(err);
	}

	/* The tool may later put a login into such a file, on the host. */
	const struct setting screened = { KEY_HOME, SOURCE_DEFAULT, path, .origin = search.variable,
					  .role = ".npmrc" };
	const char *last = strrchr(path, '/') + 1;
	if (login_list_has(last, strlen(last)) || added->count >= COMMITTED_RULES_MAX / 2)
		return 0;
	return settings_add(added, &screened, err);
}
