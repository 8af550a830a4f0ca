#include "journal/changes/private.h"

#include <fnmatch.h>
#include <string.h>

#include "base/array.h"
#include "base/text.h"
#include "journal/changes/content.h"
#include "journal/changes/git_hooks.h"
#include "policy/route/route.h"
#include "policy/secrets/real.h"
#include "policy/secrets/screen.h"

bool private_is_ignored(const struct change_list *list, const char *path, uint32_t mode)
{
	return changes_place_of(list, path) == PLACE_WORKSPACE && !changes_git_length(list, path) &&
	       journal_git.is_ignored(list, path, mode);
}

bool private_is_disowned(const struct change_list *list, const char *path,
			 const struct change_side *side)
{
	return side->mode && changes_place_of(list, path) == PLACE_WORKSPACE &&
	       !changes_git_length(list, path) && journal_git.is_disowned(list, path, side);
}

static bool is_git_configuration(const struct change_list *list, const char *path)
{
	static const char *const anywhere[] = { "*/.gitconfig*",  "*/.git-credentials",
						"*/git/config",	  "*/git/credentials",
						"/etc/gitconfig", "*.git/config" };
	const char *name = strrchr(path, '/') + 1;

	if (changes_git_length(list, path) > 0)
		return strcmp(name, "config") == 0 || starts_with(name, "config.");
	for (size_t i = 0; i < ARRAY_SIZE(anywhere); i++)
		if (fnmatch(anywhere[i], path, 0) == 0)
			return true;
	return false;
}

static enum home_kind syntax_of(const struct change_list *list, const char *path)
{
	if (is_git_configuration(list, path))
		return HOME_GIT;
	if (!list->source.policy)
		return HOME_UNKNOWN;

	const struct verdict verdict = policy_judge(list->source.policy, path);
	return verdict.screened ? verdict.kind : HOME_UNKNOWN;
}

bool private_has_credential(const struct change_list *list, const char *path,
			    const struct change_side *side)
{
	scoped_buffer text = { 0 };
	scoped_buffer screened = { 0 };

	const enum home_kind syntax = S_ISREG(side->mode) ? syntax_of(list, path) : HOME_UNKNOWN;
	if (!home_kind_is_settings(syntax))
		return false;

	/* Without its credentials, a session's copy is of no use elsewhere. */
	if (list->source.policy && real_is_kept_out(list->source.policy, path))
		return true;
	return strstr(strrchr(path, '/'), "credentials") ||
	       content_read(list, side, SCREEN_BYTES_MAX, &text) < 0 ||
	       screen_text(NULL, syntax, &text, &screened) != 0;
}
