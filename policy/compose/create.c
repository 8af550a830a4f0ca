/* A new policy: the defaults, and then each source in turn, the later beating the earlier. */
#include "policy/compose/compare.h"
#include "policy/compose/defaults.h"
#include "policy/compose/enforce.h"
#include "policy/compose/sources.h"
#include "policy/compose/ssh.h"

/* A project may name a default, such as "mode = scratch", that the user has set stricter. */
static int add_from_project(struct settings *list, const struct settings *defaults,
			    const struct setting *setting, struct error *err)
{
	if (compare_setting(list, setting) == COMPARED_STRICTER)
		return settings_add(list, setting, err);
	if (compare_setting(defaults, setting) != COMPARED_WEAKER ||
	    (setting_effect(setting->key) == EFFECT_LEVEL &&
	     compare_setting(list, setting) == COMPARED_SAME))
		return 0;

	error_because(err, "project_widens");
	return error_set(err, EPERM,
			 "%s: a project's " PROJECT_NAME " can only tighten, not '%s = %s'",
			 setting->origin, setting_key_name(setting->key), setting->operand);
}

static int add_source(struct settings *list, enum setting_source source,
		      const struct settings *defaults, const struct policy_request *request,
		      struct error *err)
{
	scoped_settings said = { 0 };

	if (source_read(source, request, defaults, &said, err) < 0)
		return error_result(err);
	(void)source_cancel_rules(&said, list);
	if (source != SOURCE_PROJECT)
		return settings_copy(list, &said, err);

	settings_each(&said, setting)
		if (add_from_project(list, defaults, setting, err) < 0)
			return error_result(err);
	return 0;
}

int policy_create(const struct policy_request *request, struct policy **ret, struct error *err)
{
	scoped_settings defaults = { 0 }, list = { 0 };
	scoped_policy *policy = NULL;

	if (defaults_add(request, &defaults, err) < 0 || settings_copy(&list, &defaults, err) < 0)
		return error_result(err);
	for (enum setting_source source = SOURCE_CONFIG; source < SOURCE_COUNT; source++)
		if (add_source(&list, source, &defaults, request, err) < 0)
			return error_result(err);
	if (ssh_show_public_files(request->workspace, &list, err) < 0 ||
	    policy_build(&list, &policy, err) < 0 ||
	    enforce_check(policy, policy_settings(policy), err) < 0)
		return error_result(err);
	*ret = take_ptr(policy);
	return 0;
}
