#include "policy/compose/defaults.h"

#include <string.h>
#include <sys/stat.h>

#include "base/array.h"
#include "base/path.h"
#include "policy/compose/homes.h"
#include "policy/compose/sources.h"
#include "policy/compose/toolchains.h"
#include "policy/load/resolve.h"
#include "policy/route/route.h"

int defaults_set(struct settings *list, enum setting_key key, const char *value, const char *glob,
		 struct error *err)
{
	return settings_add(list, &(struct setting){ key, SOURCE_DEFAULT, value, glob, "default" },
			    err);
}

int defaults_resolve(const char *path, struct buffer *resolved, struct error *err)
{
	int r = path && path[0] == '/' ? resolve_path(path, RESOLVE_ALL, resolved) : 0;

	if (r == -ELOOP)
		buffer_free(resolved);
	return r == -ENOMEM ? error_no_memory(err) : 0;
}

static int add_temp_dir(struct settings *list, const char *path, struct error *err)
{
	scoped_buffer dir = { 0 };
	struct stat st;

	if (defaults_resolve(path, &dir, err) < 0)
		return error_result(err);
	if (dir.size <= 1 || (stat(dir.data, &st) == 0 && !S_ISDIR(st.st_mode)))
		return 0;
	return defaults_set(list, KEY_LAYER, dir.data, NULL, err);
}

/* PR3. Each file is named too, since it may be a symlink into a directory of dotfiles. */
static int keep_configuration(struct settings *list, struct error *err)
{
	static const char *const names[] = { "", CONFIG_NAME, SAVED_GRANTS_NAME, "profiles" };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		scoped_buffer path = { 0 };

		if (resolve_config(names[i], &path, err) < 0 ||
		    defaults_set(list, KEY_KEEP, path.data, NULL, err) < 0)
			return error_result(err);
	}

	/* A later run may lack the variable. */
	const char *home = resolve_home();
	if (!home || !getenv("XDG_CONFIG_HOME"))
		return 0;

	scoped_buffer usual = { 0 };
	if (buffer_add_string(&usual, home) < 0 || path_append(&usual, ".config/scratchfs") < 0)
		return error_no_memory(err);
	return defaults_set(list, KEY_KEEP, usual.data, NULL, err);
}

int defaults_add(const struct policy_request *request, struct settings *list, struct error *err)
{
	if (defaults_set(list, KEY_MODE, "scratch", NULL, err) < 0 ||
	    defaults_set(list, KEY_NET, "none", NULL, err) < 0 ||
	    defaults_set(list, KEY_ASK_TIMEOUT, "2m", NULL, err) < 0 ||
	    defaults_set(list, KEY_WORKSPACE, request->workspace, NULL, err) < 0 ||
	    defaults_set(list, KEY_STORE, request->store, NULL, err) < 0 ||
	    defaults_set(list, KEY_HIDE, POLICY_MEMORY_DIR, POLICY_MEMORY_PREFIX "*-*-*", err) <
		    0 ||
	    defaults_set(list, KEY_KEEP, POLICY_INSIDE_DIR, NULL, err) < 0 ||
	    defaults_set(list, KEY_SHOW, POLICY_INSIDE_DIR, NULL, err) < 0 ||
	    keep_configuration(list, err) < 0)
		return error_result(err);
	if (add_temp_dir(list, "/tmp", err) < 0 || add_temp_dir(list, "/var/tmp", err) < 0 ||
	    homes_add(list, err) < 0 || add_temp_dir(list, getenv("TMPDIR"), err) < 0 ||
	    add_temp_dir(list, getenv("XDG_RUNTIME_DIR"), err) < 0)
		return error_result(err);
	return toolchains_add(request->workspace, list, err);
}
