#include "policy/compose/enforce.h"

#include <string.h>
#include <sys/stat.h>

#include "base/path.h"
#include "policy/load/resolve.h"

static int refuse_hidden(const char *what, const char *path, const struct verdict *verdict,
			 struct error *err)
{
	scoped_buffer rule = { 0 };

	error_because(err, verdict->rule->key == KEY_STORE ? "path_in_store" : "path_hidden");
	return error_set(err, EPERM, "%s '%s' is hidden by the rule: %s", what, path,
			 verdict_rule(verdict, path, &rule));
}

static int check_workspace(const struct policy *policy, struct error *err)
{
	const char *workspace = policy_terms(policy)->workspace;
	struct verdict verdict = policy_judge(policy, workspace);

	if (verdict.route == ROUTE_HIDDEN)
		return refuse_hidden("the workspace", workspace, &verdict, err);
	return 0;
}

static int check_grant_place(const struct setting *grant, struct error *err)
{
	const char *name;
	scoped_fd fd = grant->glob ? path_open(AT_FDCWD, grant->value, O_PATH | O_DIRECTORY, 0)
				   : path_open_parent(AT_FDCWD, grant->value, O_PATH, &name);

	if (fd >= 0 || (grant->makes_dir && fd == -ENOENT))
		return 0;
	error_because(err, "grant_has_no_parent");
	return error_set(err, fd, "cannot grant '%s': %m", grant->operand);
}

static int check_grant(const struct policy *policy, const struct setting *grant, struct error *err)
{
	const struct policy_terms *terms = policy_terms(policy);
	struct verdict verdict = policy_judge(policy, grant->value);

	if (terms->mode == MODE_SCRATCH && !grant->glob &&
	    strcmp(grant->value, terms->workspace) == 0) {
		error_because(err, "grant_of_workspace");
		return error_set(err, EPERM,
				 "'%s' is the workspace, which only direct mode passes through",
				 grant->value);
	}
	if (verdict.route == ROUTE_HIDDEN)
		return refuse_hidden("the grant", grant->operand, &verdict, err);
	return check_grant_place(grant, err);
}

static int check_socket(const struct policy *policy, const struct setting *socket,
			struct error *err)
{
	struct verdict verdict = policy_judge(policy, socket->value);
	struct stat st;

	if (verdict.route == ROUTE_HIDDEN)
		return refuse_hidden("the socket", socket->value, &verdict, err);
	if (stat(socket->value, &st) < 0)
		return error_set(err, errno, "find the socket '%s': %m", socket->value);
	if (!S_ISSOCK(st.st_mode))
		return error_set(err, ENOTSOCK, "'%s' is not a socket", socket->value);
	return 0;
}

/* What leads to a shown path is visible, so it had better be a directory. */
static int check_show(const struct policy *policy, const struct setting *show, struct error *err)
{
	const struct setting *rule = policy_judge(policy, show->value).rule;
	scoped_buffer path = { 0 };
	struct stat st;

	if (rule->key == KEY_STORE && show->source >= SOURCE_VARIABLE)
		return error_set(err, EPERM, "'%s' is in the store, which no session can see",
				 show->value);
	if (buffer_printf(&path, "%s%s", show->value, show->glob ? "/" : "") < 0)
		return error_no_memory(err);
	if (lstat(path.data, &st) < 0 && errno == ENOTDIR)
		return error_set(err, ENOTDIR, "cannot show '%s': %m", show->operand);
	return 0;
}

static int check_setting(const struct policy *policy, const struct setting *setting,
			 struct error *err)
{
	if (!setting_is_path(setting->key) || setting->source == SOURCE_DEFAULT)
		return 0;
	if (resolve_is_kernel_path(setting->value)) {
		error_because(err, "rule_for_kernel_path");
		return error_set(err, ENOTSUP, "cannot enforce '%s %s'",
				 setting_key_name(setting->key), setting->operand);
	}
	if (setting->key == KEY_SOCKET)
		return check_socket(policy, setting, err);
	if (setting->key == KEY_SHOW)
		return check_show(policy, setting, err);

	/* A file's grants serve many sessions, and are inert in those where they cannot hold. */
	if (setting->key == KEY_WRITE && setting->source >= SOURCE_VARIABLE)
		return check_grant(policy, setting, err);
	return 0;
}

/* Nothing stands between a command and the host's network. A profile's keys are passed there. */
static int check_secrets(const struct policy *policy, struct error *err)
{
	settings_each(policy_settings(policy), setting) {
		if (policy_terms(policy)->net.mode != NET_HOST || setting->key != KEY_SECRET ||
		    setting->source == SOURCE_PROFILE)
			continue;
		error_because(err, "secret_on_host_network");
		return error_set(err, EPERM, "on the host's network, nothing can fill in the %s",
				 setting->text);
	}
	return 0;
}

int enforce_check(const struct policy *policy, const struct settings *asked, struct error *err)
{
	if (policy_terms(policy)->mode == MODE_OFF)
		return 0;
	if (check_workspace(policy, err) < 0 || check_secrets(policy, err) < 0)
		return error_result(err);

	settings_each(asked, setting)
		if (check_setting(policy, setting, err) < 0)
			return setting->source == SOURCE_FLAG
				       ? error_result(err)
				       : error_wrap(err, "%s", setting->origin);
	return 0;
}
