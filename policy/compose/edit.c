#include "policy/compose/edit.h"

#include <string.h>

#include "base/array.h"
#include "policy/compose/compare.h"
#include "policy/compose/enforce.h"
#include "policy/compose/sources.h"
#include "policy/compose/ssh.h"

void policy_edit_free(struct policy_edit *edit)
{
	settings_free(&edit->added);
	settings_free(&edit->removed);
}

static int refuse_values(const struct policy_request *request, struct error *err)
{
	for (size_t i = 0; i < request->option_count; i++) {
		const struct policy_option *option = &request->options[i];

		if (setting_key_find(option->name) == KEY_ENV && strchr(option->value, '=')) {
			error_because(err, "value_is_not_stored");
			return error_set(err, EINVAL,
					 "a policy stores a variable's name, never its value");
		}
	}
	return 0;
}

static int remove_network_rules(const struct policy *policy, struct policy_edit *edit,
				struct error *err)
{
	settings_each(policy_settings(policy), setting)
		if (setting_opens_network(setting->key) &&
		    settings_add(&edit->removed, setting, err) < 0)
			return error_result(err);
	return 0;
}

int policy_edit_from_options(const struct policy *policy, const struct policy_request *request,
			     struct policy_edit *edit, struct error *err)
{
	if (refuse_values(request, err) < 0 ||
	    source_read(SOURCE_FLAG, request, policy_settings(policy), &edit->added, err) < 0 ||
	    ssh_show_public_files(request->workspace, &edit->added, err) < 0)
		return error_result(err);
	if (source_closes_network(&edit->added) && remove_network_rules(policy, edit, err) < 0)
		return error_result(err);

	settings_each(&edit->added, setting) {
		struct setting opposite = *setting;

		if (setting->key == KEY_MODE && setting->number == MODE_OFF) {
			error_because(err, "session_mode_off");
			return error_set(err, EPERM, "a session cannot be put in mode off");
		}
		opposite.key = setting_displaces(setting->key);
		if (setting->source != SOURCE_FLAG || opposite.key == KEY_COUNT)
			continue;
		if (settings_add(&edit->removed, &opposite, err) < 0)
			return error_result(err);
	}
	return 0;
}

int policy_edit_unpublish(const struct policy *policy, const char *text, struct policy_edit *edit,
			  struct error *err)
{
	const size_t count = edit->removed.count;
	struct net_publication named, ports;

	if (net_publication_parse(text, &named, err) < 0)
		return error_result(err);
	settings_each(policy_settings(policy), setting) {
		if (setting->key != KEY_PUBLISH ||
		    net_publication_parse(setting->value, &ports, err) < 0)
			continue;

		const bool host = ports.host == named.host, inner = ports.inner == named.inner;
		if ((strchr(text, ':') ? host && inner : host || inner) &&
		    settings_add(&edit->removed, setting, err) < 0)
			return error_result(err);
	}
	if (edit->removed.count == count)
		return error_set(err, ENOENT, "port %s is not published", text);
	return 0;
}

static bool is_repeat(const struct settings *list, const struct setting *wanted)
{
	settings_each(list, setting)
		if (setting_equal(setting, wanted) && setting->source == wanted->source)
			return true;
	return false;
}

int policy_edit_apply(const struct policy *policy, const struct policy_edit *edit,
		      struct policy **ret, struct error *err)
{
	scoped_settings list = { 0 };
	scoped_policy *next = NULL;

	settings_each(policy_settings(policy), setting)
		if (!setting->derived && !settings_find(&edit->removed, setting) &&
		    settings_add(&list, setting, err) < 0)
			return error_result(err);
	settings_each(&edit->added, setting)
		if (!is_repeat(&list, setting) && settings_add(&list, setting, err) < 0)
			return error_result(err);
	if (policy_build(&list, &next, err) < 0 || enforce_check(next, &edit->added, err) < 0)
		return error_result(err);
	*ret = take_ptr(next);
	return 0;
}

bool policy_equal(const struct policy *a, const struct policy *b)
{
	const struct settings *first = policy_settings(a), *second = policy_settings(b);

	if (first->count != second->count)
		return false;
	for (size_t i = 0; i < first->count; i++)
		if (strcmp(first->items[i]->text, second->items[i]->text) != 0)
			return false;
	return true;
}

const char *policy_needs_restart(const struct policy *policy, const struct policy *next)
{
	static const enum setting_key fixed[] = {
		KEY_MODE, KEY_ROOT, KEY_REGISTRIES, KEY_MEMORY,
		KEY_PIDS, KEY_CPUS, KEY_DISK,	    KEY_SSH_AGENT
	};

	for (size_t i = 0; i < ARRAY_SIZE(fixed); i++) {
		const struct setting *setting = settings_get(policy_settings(next), fixed[i]);

		if (setting && compare_setting(policy_settings(policy), setting) != COMPARED_SAME)
			return fixed[i] == KEY_REGISTRIES ? "profile install"
							  : setting_key_name(fixed[i]);
	}
	settings_each(policy_settings(next), setting)
		if ((setting->key == KEY_DEVICE || setting->key == KEY_SECRET) &&
		    !settings_find(policy_settings(policy), setting))
			return setting_key_name(setting->key);
	if ((policy_terms(policy)->net.mode == NET_HOST) !=
	    (policy_terms(next)->net.mode == NET_HOST))
		return setting_key_name(KEY_NET);
	if (policy_checks_opens(next) && !policy_checks_opens(policy))
		return setting_key_name(KEY_PROTECT);
	return NULL;
}
