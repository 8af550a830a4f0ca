/* Version 1 of the stored policy named each secret that it knew, and no home directory. */
#include <string.h>

#include "base/array.h"
#include "base/path.h"
#include "base/text.h"
#include "policy/compose/homes.h"
#include "policy/compose/sources.h"
#include "policy/compose/toolchains.h"
#include "policy/lists/lists.h"

static bool is_default_hide(const struct setting *setting)
{
	return setting->key == KEY_HIDE && setting->source == SOURCE_DEFAULT;
}

static int add_home_of(struct settings *list, const struct setting *hide, const char *sign,
		       const char *role, struct error *err)
{
	const char *text = hide->glob ?: hide->value;
	const size_t length = strlen(text), sign_length = strlen(sign);

	if (length <= sign_length || strcmp(text + length - sign_length, sign) != 0)
		return 0;

	scoped_free char *start = strndup(text, length - sign_length);
	if (!start)
		return error_no_memory(err);

	const struct setting home = {
		KEY_HOME,
		SOURCE_DEFAULT,
		hide->glob ? hide->value : start,
		hide->glob ? start : NULL,
		"default",
		.role = role,
	};
	return settings_find(list, &home) ? 0 : settings_add(list, &home, err);
}

static bool is_in_the_list(const struct settings *list, const char *path)
{
	settings_each(list, home)
		if (home->key == KEY_HOME && !home->glob && path_is_within(path, home->value) &&
		    home_list_find(home->role, path + strlen(home->value)).kind > HOME_SAFE)
			return true;
	return false;
}

/* The shipped profiles showed all of an agent's directory, and granted all its transcripts. */
static int renew_profile(struct settings *list, const struct setting *mention,
			 const char *workspace, struct error *err)
{
	char origin[sizeof("profile :") + 64];
	const size_t count = list->count;

	(void)snprintf(origin, sizeof(origin), "profile %s:", mention->value);
	for (size_t i = count; i-- > 0;)
		if (setting_is_path(list->items[i]->key) &&
		    starts_with(list->items[i]->origin, origin))
			settings_remove(list, list->items[i]);
	if (list->count == count)
		return 0;

	/* If it cannot be read, or is the user's own by now, the session opens with less. */
	scoped_settings said = { 0 };
	if (source_read_profile(mention, workspace, &said, &(struct error){ 0 }) < 0)
		return 0;
	settings_each(&said, setting)
		if (setting_is_path(setting->key) && starts_with(setting->origin, origin) &&
		    settings_add(list, setting, err) < 0)
			return error_result(err);
	return 0;
}

static int renew_profiles(struct settings *list, const char *workspace, struct error *err)
{
	scoped_settings before = { 0 };

	if (settings_copy(&before, list, err) < 0)
		return error_result(err);
	settings_each(&before, setting)
		if (setting->key == KEY_PROFILE && renew_profile(list, setting, workspace, err) < 0)
			return error_result(err);
	return 0;
}

int settings_upgrade(struct settings *list, struct error *err)
{
	/* What every home, or part of one that a variable had moved, had a rule for. */
	static const char *const signs[][2] = {
		{ "/.ssh", "" },
		{ "/.aider/oauth-keys.env", "" },
		{ "/glab-cli", ".config" },
		{ "/kwalletd", ".local/share" },
	};
	const struct setting *workspace = settings_get(list, KEY_WORKSPACE);
	const size_t count = list->count;

	for (size_t i = 0; i < count; i++)
		for (size_t j = 0; is_default_hide(list->items[i]) && j < ARRAY_SIZE(signs); j++)
			if (add_home_of(list, list->items[i], signs[j][0], signs[j][1], err) < 0)
				return error_result(err);
	for (size_t i = count; i-- > 0;)
		if (is_default_hide(list->items[i]) && is_in_the_list(list, list->items[i]->value))
			settings_remove(list, list->items[i]);
	if (!workspace)
		return 0;
	return toolchains_add(workspace->value, list, err)
		       ?: renew_profiles(list, workspace->value, err);
}
