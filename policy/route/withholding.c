#include "policy/route/withholding.h"

#include <string.h>
#include <sys/param.h>

#include "base/array.h"
#include "base/path.h"

/* Deeper than this lie packages, whose code has such names too. */
#define LOGIN_LEVELS 2

static const struct setting secret_name = {
	KEY_HIDE,
	.value = "/",
	.origin = "default",
	.operand = "/",
	.text = "a secret's name, outside the workspace (default)",
};

/* Homes may lie within each other. The strictest finding of each holds, and else the deepest. */
static void note_home(struct withholding *walk, const struct setting *home, size_t at)
{
	const struct home_finding found = home_list_find(home->role, walk->path + at);
	const struct listed_place listed = { found.kind, at + found.length, home };

	walk->home_at = at;
	walk->entry = found.entry ?: walk->entry;
	if (found.kind == HOME_SECRET)
		walk->secret = listed;
	else if (home_kind_is_settings(found.kind))
		walk->settings = listed;
	if (listed.at > walk->deepest.at ||
	    (listed.at == walk->deepest.at && listed.kind >= walk->deepest.kind))
		walk->deepest = listed;
}

void withholding_note(struct withholding *walk, const struct setting *rule, size_t at)
{
	switch (rule->key) {
	case KEY_HOME:
		note_home(walk, rule, at);
		break;
	case KEY_SHOW:
	case KEY_SOCKET:
		walk->shown_at = at;
		walk->user_shown_at = rule->source > SOURCE_PROFILE ? at : walk->user_shown_at;
		break;
	case KEY_WORKSPACE:
		walk->workspace_at = at;
		break;
	case KEY_WRITE:
		walk->granted_at = at;
		if (rule->passage != PASSAGE_ALL)
			walk->shown_at = at;
		if (rule->passage == PASSAGE_TRANSCRIPTS)
			walk->transcripts_at = at;
		break;
	case KEY_TOOLCHAIN:
		walk->toolchain_at = at;
		break;
	default:
		break;
	}
}

/* These hold what packages installed, certificates among it, and no user's projects. */
static bool is_of_the_system(const char *path)
{
	static const char *const dirs[] = { "/usr", "/etc",  "/opt", "/nix",	 "/gnu",  "/snap",
					    "/lib", "/boot", "/run", "/var/lib", "/lib64" };

	for (size_t i = 0; i < ARRAY_SIZE(dirs); i++)
		if (path[1] == dirs[i][1] && path_is_within(path, dirs[i]))
			return true;
	return false;
}

static void judge_logins(const struct withholding *walk, struct verdict *verdict)
{
	const char *at = walk->path + walk->deepest.at;

	for (int level = 0; *at && level < LOGIN_LEVELS; level++) {
		const char *name = at + 1;

		at = strchrnul(name, '/');
		if (at > walk->path + walk->shown_at && login_list_has(name, (size_t)(at - name))) {
			verdict->kind = HOME_SECRET;
			verdict->withheld_length = (size_t)(at - walk->path);
			return;
		}
	}
}

/* A project, or a copy of a home, keeps its logins and settings under a home's names. */
static bool judge_dotfile(const struct withholding *walk, size_t at, struct verdict *verdict)
{
	const struct home_finding found = home_list_find("", walk->path + at);

	if (found.kind == HOME_SECRET)
		verdict->withheld_length = at + found.length;
	else if (home_kind_is_settings(found.kind))
		verdict->screened = true;
	else
		return false;
	verdict->kind = found.kind;
	return true;
}

static void judge_names(const struct withholding *walk, struct verdict *verdict)
{
	const char *at = walk->path + MAX(MAX(walk->shown_at, walk->toolchain_at), walk->home_at);

	while (*at) {
		const char *name = at + 1;

		at = strchrnul(name, '/');

		const enum name_kind kind = name_list_find(name, (size_t)(at - name));
		if (kind == NAME_SECRET) {
			verdict->kind = HOME_SECRET;
			verdict->withheld_length = (size_t)(at - walk->path);
		}
		if (kind != NAME_PUBLIC ||
		    (name[0] == '.' &&
		     judge_dotfile(walk, (size_t)(name - 1 - walk->path), verdict)))
			return;
	}
}

/* Of a repository, a bare one, a submodule or a worktree. */
static bool is_git_config(const char *path)
{
	const char *name = strrchr(path, '/');

	if (strcmp(name, "/config") != 0 && strcmp(name, "/config.worktree") != 0)
		return false;
	return strstr(path, ".git/");
}

static const struct setting *withhold(const struct listed_place *listed, struct verdict *verdict)
{
	verdict->kind = listed->kind;
	verdict->withheld_length = listed->at;
	return listed->home;
}

const struct setting *withholding_decide(const struct withholding *walk, struct verdict *verdict)
{
	const size_t opened_at = MAX(MAX(walk->workspace_at, walk->granted_at), walk->toolchain_at);
	const struct listed_place *secret = &walk->secret, *deepest = &walk->deepest;

	if (walk->user_shown_at < walk->transcripts_at)
		verdict->transcripts_length = walk->transcripts_at;
	if (secret->home && walk->shown_at < secret->at && walk->workspace_at <= secret->at)
		return withhold(secret, verdict);
	if (deepest->kind == HOME_UNKNOWN && !walk->shown_at && opened_at < deepest->at)
		return withhold(deepest, verdict);

	if (walk->settings.home && walk->workspace_at <= walk->settings.at) {
		verdict->kind = walk->settings.kind;
		verdict->screened = walk->shown_at < walk->settings.at;
		return NULL;
	}

	const bool is_opened = MAX(walk->workspace_at, walk->granted_at) > walk->home_at;
	if (!is_opened && deepest->kind == HOME_SAFE)
		judge_logins(walk, verdict);
	if (!is_opened && deepest->kind == HOME_DOCUMENT &&
	    (deepest->home || !is_of_the_system(walk->path)))
		judge_names(walk, verdict);
	if (verdict->withheld_length)
		return &secret_name;

	enum home_kind kind = is_git_config(walk->path) ? HOME_GIT : HOME_DOCUMENT;
	if (kind == HOME_DOCUMENT && !is_opened)
		kind = ending_list_find(walk->path);
	if (kind == HOME_DOCUMENT)
		return NULL;

	/* An agent's profile shows its file, and only the user shows the other projects in it. */
	const size_t length = strlen(walk->path);
	const bool is_shown = (kind == HOME_AGENT ? walk->user_shown_at : walk->shown_at) == length;
	verdict->kind = kind;
	if (kind != HOME_SECRET) {
		verdict->screened = !is_shown;
		return NULL;
	}
	verdict->withheld_length = is_shown ? 0 : length;
	return is_shown ? NULL : &secret_name;
}
