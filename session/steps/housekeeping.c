#include "session/steps/housekeeping.h"

#include <string.h>

#include "base/path.h"

/* What follows `dir` in a path beneath it, from the slash on; or NULL. */
static const char *beneath(const char *path, const char *dir)
{
	return dir && dir[1] && path_is_within(path, dir) ? path + strlen(dir) : NULL;
}

static const char *beneath_temp(const struct policy_terms *terms, const char *path)
{
	const char *rest = NULL;

	for (size_t i = 0; !rest && i < terms->temp_dirs.count; i++)
		rest = beneath(path, terms->temp_dirs.items[i]);
	return rest;
}

static bool is_named_after_agent(const char *rest)
{
	for (; rest && *rest; rest = strchr(rest + 1, '/'))
		if (origin_names_agent(rest + 1, strcspn(rest + 1, "/")))
			return true;
	return false;
}

static enum housekeeping judge_state(enum origin_kind writer, const char *rest)
{
	if (writer == ORIGIN_AGENT || is_named_after_agent(rest))
		return HOUSEKEEPING_YES;
	return writer == ORIGIN_COMMAND ? HOUSEKEEPING_IF_AGENT : HOUSEKEEPING_NO;
}

static enum housekeeping judge_home(enum origin_kind writer, const char *rest, bool is_directory)
{
	if (strncmp(rest, "/.", 2) != 0)
		return HOUSEKEEPING_NO;
	if (path_is_within(rest, "/.cache") || path_is_within(rest, "/.npm"))
		return HOUSEKEEPING_YES;

	/* An agent that edits ~/.bashrc was asked to. */
	if (writer == ORIGIN_AGENT && !is_directory && !strchr(rest + 1, '/'))
		writer = ORIGIN_CALL;
	return judge_state(writer, rest);
}

enum housekeeping housekeeping_judge(const struct policy_terms *terms, const char *home,
				     enum origin_kind writer, const char *path, bool is_directory)
{
	const char *in_workspace = beneath(path, terms->workspace), *in_home = beneath(path, home);

	if (in_workspace && in_workspace != in_home) {
		const char *in_git = beneath(in_workspace, "/.git");

		return writer == ORIGIN_AGENT && in_git ? HOUSEKEEPING_YES : HOUSEKEEPING_NO;
	}
	if (in_home)
		return judge_home(writer, in_home, is_directory);

	const char *in_temp = beneath_temp(terms, path);
	return in_temp ? judge_state(writer, in_temp) : HOUSEKEEPING_NO;
}
