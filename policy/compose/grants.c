#include "policy/compose/grants.h"

#include <string.h>

#include "base/path.h"
#include "policy/load/resolve.h"
#include "policy/secrets/real.h"

const char *grant_kind_name(enum grant_kind kind)
{
	static const char *const names[] = {
		[GRANT_BIND] = "bind",
		[GRANT_ROUTED] = "routed",
		[GRANT_INERT] = "inert",
	};

	return names[kind];
}

static bool is_grant(const struct policy *policy, const struct setting *setting)
{
	if (setting->key == KEY_WORKSPACE)
		return policy_terms(policy)->mode == MODE_DIRECT;

	const struct setting as_grant = { KEY_WRITE, .value = setting->value };
	if (setting->key == KEY_APPROVED && settings_find(policy_settings(policy), &as_grant))
		return false;
	return (setting->key == KEY_WRITE || setting->key == KEY_APPROVED) &&
	       settings_find(policy_settings(policy), setting) == setting;
}

static bool has_secret_at(const struct policy *policy, const char *dir, const char *rest)
{
	scoped_buffer path = { 0 };

	return buffer_printf(&path, "%s%s", dir, rest) < 0 || real_is_kept_out(policy, path.data);
}

/* The lists stand in the way of a bind only where the host really has a secret beneath it. */
static bool can_bind(const struct policy *policy, const struct setting *grant)
{
	const struct list_entry *top;

	if (grant->key == KEY_APPROVED || !policy_is_uniform_but_for(policy, grant->value, &top))
		return false;
	if (grant->key == KEY_WORKSPACE && has_secret_at(policy, grant->value, "/.git/config"))
		return false;
	list_each(home_list,
		  entry) if (top && entry != top && path_is_within(entry->text, top->text) &&
			     has_secret_at(policy, grant->value,
					   entry->text + strlen(top->text))) return false;
	return true;
}

static enum grant_kind kind_of(const struct policy *policy, const struct setting *grant)
{
	enum route route = policy_route(policy, grant->value);

	if (policy_terms(policy)->mode == MODE_READ_ONLY || route == ROUTE_HIDDEN)
		return GRANT_INERT;
	if (grant->glob)
		return GRANT_ROUTED;
	if (route != ROUTE_HOST)
		return GRANT_INERT;
	if (!can_bind(policy, grant))
		return GRANT_ROUTED;

	scoped_fd fd = path_open(AT_FDCWD, grant->value, O_PATH | O_DIRECTORY, 0);
	return fd >= 0 ? GRANT_BIND : GRANT_ROUTED;
}

static int compare_grants(const void *a, const void *b)
{
	return strcmp(((const struct grant *)a)->path, ((const struct grant *)b)->path);
}

int policy_grants(const struct policy *policy, struct grant **ret, size_t *ret_count,
		  struct error *err)
{
	const struct settings *list = policy_settings(policy);
	struct grant *grants = calloc(list->count, sizeof(*grants));
	size_t count = 0;

	if (!grants)
		return error_no_memory(err);
	settings_each(list, setting)
		if (is_grant(policy, setting))
			grants[count++] = (struct grant){ setting->operand,
							  kind_of(policy, setting), setting };
	qsort(grants, count, sizeof(*grants), compare_grants);
	*ret = grants;
	*ret_count = count;
	return 0;
}

int policy_prepare_grants(const struct policy *policy, struct error *err)
{
	settings_each(policy_settings(policy), setting) {
		if (!setting->makes_dir || policy_route(policy, setting->value) != ROUTE_HOST)
			continue;

		int r = resolve_make_dirs(setting->value);
		if (r < 0)
			return error_set(err, r, "make the directory for '%s': %m", setting->text);
	}
	return 0;
}
