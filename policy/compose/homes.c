#include "policy/compose/homes.h"

#include <string.h>
#include <sys/stat.h>

#include "base/path.h"
#include "policy/compose/defaults.h"
#include "policy/lists/lists.h"
#include "policy/load/resolve.h"

/* Where WSL shows the Windows homes: every drive's Users, in any letter case. */
#define WINDOWS_DRIVES "/mnt"
#define WINDOWS_HOMES "?/users/*"
#define WINDOWS_SIGN "/mnt/c/Users"

/* Its links lead to programs and sockets, not to dotfiles. */
#define RUNTIME_ROLE ".runtime"

/* A directory of secrets with more entries than this is no set of linked dotfiles. */
#define INNER_NAMES_MAX 1024

bool homes_is_shared(const struct settings *list, const char *path)
{
	settings_each(list, setting) {
		const bool is_temp = setting->key == KEY_LAYER && setting->source == SOURCE_DEFAULT;
		const bool is_home = setting->key == KEY_HOME && !*setting->role;

		if ((is_temp || is_home) && path_is_within(setting->value, path))
			return true;
	}
	return resolve_is_kernel_path(path);
}

static int add_home(struct settings *list, const char *path, const char *role, struct error *err)
{
	scoped_buffer resolved = { 0 };

	if (defaults_resolve(path, &resolved, err) < 0)
		return error_result(err);
	if (!resolved.data || (*role && homes_is_shared(list, resolved.data)))
		return 0;

	const struct setting home = { KEY_HOME, SOURCE_DEFAULT, resolved.data, .origin = "default",
				      .role = role };
	return settings_find(list, &home) ? 0 : settings_add(list, &home, err);
}

/* `move` is NAME=ROLE. Some of these variables hold a list. */
static int add_moved(struct settings *list, const char *move, struct error *err)
{
	char name[64];

	(void)snprintf(name, sizeof(name), "%.*s", (int)strcspn(move, "="), move);
	if (!getenv(name))
		return 0;

	scoped_free char *paths = strdup(getenv(name));
	if (!paths)
		return error_no_memory(err);
	for (char *rest = paths; rest;)
		if (add_home(list, strsep(&rest, ":"), strchr(move, '=') + 1, err) < 0)
			return error_result(err);
	return 0;
}

int homes_add(struct settings *list, struct error *err)
{
	char runtime_dir[sizeof("/run/user/4294967295")];

	(void)snprintf(runtime_dir, sizeof(runtime_dir), "/run/user/%u", getuid());
	if (add_home(list, getenv("HOME"), "", err) < 0 ||
	    add_home(list, runtime_dir, RUNTIME_ROLE, err) < 0 ||
	    add_home(list, resolve_account_home(), "", err) < 0)
		return error_result(err);
	list_each(variable_list,
		  variable) if (variable->kind == VARIABLE_MOVES &&
				add_moved(list, variable->text, err) < 0) return error_result(err);
	if (access(WINDOWS_SIGN, F_OK) < 0)
		return 0;
	return defaults_set(list, KEY_HOME, WINDOWS_DRIVES, WINDOWS_HOMES, err);
}

/* ---- Symlinks, as dotfile managers make them ---- */

struct scan {
	struct settings *list;
	const char *dir, *role;
	enum home_kind kind; /* of the directory */
};

/* A rule that names the link itself has named its target too. */
static bool is_shown(const struct settings *list, const char *dir, const char *path)
{
	settings_each(list, setting)
		if (setting->key == KEY_SHOW && !setting->glob &&
		    path_is_within(setting->value, dir) && path_is_within(path, setting->value) &&
		    strcmp(path, setting->value) != 0)
			return true;
	return false;
}

/* A link to a program, or to a directory that is open to all, leads to no secret. */
static bool may_be_secret(const char *path)
{
	struct stat st;

	return stat(path, &st) == 0 && (S_ISREG(st.st_mode) || S_ISDIR(st.st_mode)) &&
	       !(st.st_mode & S_IXOTH);
}

static int follow_link(const struct scan *scan, const char *link, const char *role,
		       struct error *err)
{
	scoped_buffer target = { 0 }, origin = { 0 };

	if (defaults_resolve(link, &target, err) < 0)
		return error_result(err);
	if (!target.data || strcmp(target.data, link) == 0 ||
	    homes_is_shared(scan->list, target.data))
		return 0;
	if (scan->kind == HOME_SECRET && !may_be_secret(target.data))
		return 0;
	if ((scan->kind == HOME_SECRET || home_list_find(role, "").kind == HOME_UNKNOWN) &&
	    is_shown(scan->list, scan->dir, link))
		return 0;
	if (buffer_printf(&origin, "from the link %s", link) < 0)
		return error_no_memory(err);

	const struct setting home = { KEY_HOME,	       SOURCE_DEFAULT,
				      target.data,     .origin = origin.data,
				      .derived = true, .role = role };
	return settings_find(scan->list, &home) ? 0 : settings_add(scan->list, &home, err);
}

/* Whether the list has anything to say of what lies directly in such a directory. */
static bool is_worth_scanning(const char *role)
{
	const struct home_finding found = home_list_find(role, "");

	return !*role || (found.entry && (found.entry->has_children || found.kind > HOME_SAFE));
}

/* NOLINTNEXTLINE(misc-no-recursion): no deeper than the list's longest entry */
static int scan_dir(struct settings *list, const char *dir, const char *role, struct error *err)
{
	const struct scan scan = { list, dir, role, home_list_find(role, "").kind };
	scoped_dir *stream = is_worth_scanning(role) ? opendir(dir) : NULL;
	size_t left = scan.kind == HOME_WAY ? SIZE_MAX : INNER_NAMES_MAX;

	for (const struct dirent *entry; stream && left-- > 0 && (entry = readdir(stream));) {
		const bool unsure = entry->d_type == DT_UNKNOWN;
		scoped_buffer path = { 0 }, inner = { 0 };

		if ((entry->d_type != DT_LNK && entry->d_type != DT_DIR && !unsure) ||
		    !path_is_name(entry->d_name))
			continue;
		if (buffer_add_string(&path, dir) < 0 || path_append(&path, entry->d_name) < 0 ||
		    buffer_add_string(&inner, role) < 0 || path_append(&inner, entry->d_name) < 0)
			return error_no_memory(err);

		/* What a session could have put in a safe directory must open nothing. */
		const struct home_finding found = home_list_find(inner.data, "");
		if (found.kind == HOME_DOCUMENT || (found.kind == HOME_SAFE && !found.entry))
			continue;
		if (entry->d_type != DT_DIR && follow_link(&scan, path.data, inner.data, err) < 0)
			return error_result(err);
		if (entry->d_type != DT_LNK && scan_dir(list, path.data, inner.data, err) < 0)
			return error_result(err);
	}
	return 0;
}

int homes_follow_links(struct settings *list, const struct setting *home, struct error *err)
{
	const struct scan scan = { list, home->value, home->role, HOME_WAY };

	if (home->glob || strcmp(home->role, RUNTIME_ROLE) == 0)
		return 0;
	if (!home->derived && follow_link(&scan, home->value, home->role, err) < 0)
		return error_result(err);
	return scan_dir(list, home->value, home->role, err);
}
