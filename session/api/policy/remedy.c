#include "session/api/policy/remedy.h"

#include <fnmatch.h>
#include <string.h>
#include <sys/stat.h>

#include "base/array.h"
#include "base/path.h"
#include "base/relative.h"
#include "policy/load/resolve.h"
#include "policy/secrets/real.h"

const char *remedy_name(enum remedy_kind kind)
{
	static const char *const names[] = { NULL,    "write",	   "show", "host",
					     "layer", "ssh-agent", "mode", "ask" };

	return names[kind];
}

static int advise(struct remedy *remedy, enum remedy_kind kind, const char *target)
{
	remedy->kind = kind;
	return target ? buffer_add_string(&remedy->target, target) : 0;
}

/* A time, a hash or a temporary name, which the next run will not use again. */
static bool is_made_up(const char *name)
{
	static const char *const shapes[] = {
		"*[0-9]*[0-9]*[0-9]*[0-9]*[0-9]*[0-9]*",
		"sed??????",
		"?(.)tmp??????*",
		"*.tmp.*",
	};

	for (size_t i = 0; i < ARRAY_SIZE(shapes); i++)
		if (fnmatch(shapes[i], name, FNM_EXTMATCH) == 0)
			return true;
	return false;
}

/* Cuts a path in one program's cache, which is full of such names, down to that cache. */
static bool cut_to_cache(struct buffer *path, const char *home)
{
	const char *rest = path_is_within(path->data, home) ? path_beneath(path->data, home) : "";

	if (path_is_within(rest, ".cache") && strchr(rest, '/'))
		rest = strchr(rest, '/') + 1;
	else if (!path_is_within(rest, ".npm"))
		return false;
	buffer_truncate(path, (size_t)(strchrnul(rest, '/') - path->data));
	return true;
}

/* What to grant so that the next run can write too. */
static int advise_grant(const struct policy *policy, const char *path, struct remedy *remedy)
{
	scoped_buffer home = { 0 }, place = { 0 };

	if (resolve_path(resolve_home() ?: "/", RESOLVE_ALL, &home) < 0 ||
	    buffer_add_string(&place, path) < 0)
		return advise(remedy, REMEDY_WRITE, path);
	if (!cut_to_cache(&place, home.data) && is_made_up(basename(path)))
		path_go_up(&place);

	const bool is_too_wide = path_is_within(home.data, place.data) ||
				 path_is_within(policy_terms(policy)->workspace, place.data);
	return advise(remedy, REMEDY_WRITE, is_too_wide ? path : place.data);
}

/* By default never a directory, which may hold a login, a private key or a browser's profile. */
static int advise_show(const struct verdict *verdict, const char *path, struct remedy *remedy)
{
	struct stat st;
	const bool is_file = stat(path, &st) == 0 && !S_ISDIR(st.st_mode);

	remedy->shows_secret = verdict->rule->source == SOURCE_DEFAULT;
	if (!remedy->shows_secret)
		return advise(remedy, REMEDY_SHOW, path);
	if (fnmatch("*/.ssh?(/*)", path, FNM_EXTMATCH) == 0)
		return is_file && fnmatch("*/@(*.pub|known_hosts*|config|allowed_signers)", path,
					  FNM_EXTMATCH) == 0
			       ? advise(remedy, REMEDY_SHOW, path)
			       : advise(remedy, REMEDY_SSH_AGENT, NULL);
	if (!is_file || private_list_has(path))
		return 0;
	return advise(remedy, REMEDY_SHOW, path);
}

int remedy_find(const struct policy *policy, const struct audit_event *refusal,
		struct remedy *remedy)
{
	const char *path = refusal->target;
	struct stat st;

	if (strcmp(refusal->detail, "connect") == 0)
		return advise(remedy, REMEDY_HOST, path);
	if (path[0] != '/')
		return 0;

	const bool reads = strcmp(refusal->detail, "read") == 0;
	const struct verdict verdict = (reads ? policy_judge : policy_judge_own)(policy, path);
	remedy->changed_nothing = reads && lstat(path, &st) < 0;
	if (verdict.route == ROUTE_HIDDEN && verdict.rule->key != KEY_STORE) {
		int r = advise_show(&verdict, path, remedy);

		if (remedy->kind == REMEDY_SSH_AGENT && policy_terms(policy)->ssh_agent)
			remedy->kind = REMEDY_NONE;
		return r;
	}
	if (reads)
		return 0;
	if (verdict.rule->key == KEY_PROTECT)
		return verdict.route == ROUTE_ASK ? 0 : advise(remedy, REMEDY_ASK, NULL);
	if (verdict.rule->key != KEY_MODE || verdict.route <= ROUTE_LAYER)
		return 0;
	if (policy_terms(policy)->mode == MODE_READ_ONLY)
		return advise(remedy, REMEDY_MODE, "scratch");

	/* A grant would also show what the host has there. */
	if (real_is_kept_out(policy, path) || policy_judge(policy, path).kind == HOME_SECRET)
		return advise(remedy, REMEDY_LAYER, path);
	return advise_grant(policy, path, remedy);
}
