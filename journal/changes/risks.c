#include "journal/changes/risks.h"

#include <fnmatch.h>
#include <string.h>

#include "base/array.h"
#include "base/path.h"
#include "journal/changes/content.h"
#include "journal/changes/git_hooks.h"
#include "journal/changes/moved.h"
#include "journal/changes/symlinks.h"
#include "policy/secrets/agents.h"
#include "policy/secrets/real.h"

static const struct {
	const char *name, *description;
} risk_words[RISK_COUNT] = {
	{ "git-hook", "git hook" },
	{ "git-command", "git configuration that runs commands" },
	{ "setuid", "setuid or setgid" },
	{ "git-config", "git configuration" },
	{ "git-attributes", "git attributes" },
	{ "shell-startup", "shell start-up file" },
	{ "envrc", "direnv script" },
	{ "editor-tasks", "editor tasks or settings" },
	{ "agent-settings", "agent settings" },
	{ "autostart", "started by the system or the desktop" },
	{ "ssh", "SSH access or configuration" },
	{ "symlink-escape", "symlink that leaves the workspace" },
};

/*
 * Each pattern is the end of a path, in any directory: a home may be a workspace, and dotfiles are
 * often kept in one and linked. One that ends in a slash stands for all beneath it too.
 */
static const struct {
	enum risk risk;
	const char *const *patterns;
} risky_paths[] = {
#define PATTERNS(...) ((const char *const[]){ __VA_ARGS__, NULL })
	{ RISK_GIT_ATTRIBUTES,
	  PATTERNS(".gitattributes", "info/attributes", "git/attributes", "etc/gitattributes") },
	{ RISK_GIT_CONFIG, PATTERNS(".gitmodules", ".pre-commit-config.yaml", "lefthook.yml",
				    ".husky/", ".githooks/") },
	{ RISK_SHELL_STARTUP,
	  PATTERNS(".profile", ".bashrc", ".bashrc.d/", ".bash_profile", ".bash_login",
		   ".bash_logout", ".bash_aliases", ".bash_completion", ".zshenv", ".zprofile",
		   ".zshrc", ".zlogin", ".zlogout", ".oh-my-zsh/", ".kshrc", ".mkshrc", ".cshrc",
		   ".tcshrc", ".login", ".xonshrc", ".config/fish/", ".config/nushell/",
		   ".pam_environment", ".tmux.conf", "etc/profile", "etc/profile.d/",
		   "etc/bash.bashrc", "etc/bashrc", "etc/zsh/", "etc/fish/", "etc/environment") },
	{ RISK_ENVRC, PATTERNS(".envrc", ".config/direnv/", ".direnvrc", "direnv/allow/") },
	{ RISK_EDITOR_TASKS,
	  PATTERNS(".vscode/tasks.json", ".vscode/launch.json", ".vscode/settings.json",
		   "*.code-workspace", "User/settings.json", "User/tasks.json", ".devcontainer/",
		   ".devcontainer.json", ".idea/runConfigurations/", ".idea/workspace.xml",
		   ".idea/watcherTasks.xml", ".zed/", ".config/zed/", ".vimrc", ".exrc", ".vim/",
		   ".nvim.lua", ".nvimrc", ".config/nvim/", ".dir-locals.el", ".emacs",
		   ".emacs.d/init.el", ".config/emacs/") },
	{ RISK_AGENT_SETTINGS,
	  PATTERNS(".claude.json", ".claude/settings*.json", ".claude/hooks/", ".claude/commands/",
		   ".claude/agents/", ".claude/skills/", ".claude/plugins/", ".mcp.json",
		   ".vscode/mcp.json", ".codex/*.toml", ".codex/hooks.json", ".codex/rules/",
		   ".gemini/settings.json", ".gemini/.env", ".gemini/commands/",
		   ".gemini/extensions/", ".aider.conf.yml", ".cursor/mcp.json",
		   ".cursor/hooks.json", "opencode.json", "opencode.jsonc", "opencode/plugin*/",
		   ".opencode/", ".copilot/*.json", ".copilot/hooks/", ".github/hooks/",
		   ".gemini/trusted*.json", ".scratchfs.ini", ".config/scratchfs/") },
	{ RISK_AUTOSTART,
	  PATTERNS(".config/autostart/", "xdg/autostart/", ".config/systemd/", "etc/systemd/",
		   "systemd/user/", "systemd/system/", ".config/environment.d/", ".xinitrc",
		   ".xprofile", ".xsession", ".xsessionrc", "etc/crontab", "etc/cron.*/",
		   "spool/cron/", "etc/init.d/", "etc/rc.local", "etc/ld.so.preload") },
	{ RISK_SSH, PATTERNS("authorized_keys", "authorized_keys2", ".ssh/config", ".ssh/rc",
			     ".ssh/environment", "etc/ssh/") },
#undef PATTERNS
};

/* No pattern has more names than this. */
#define PATTERN_NAMES_MAX 2

const char *risk_name(enum risk risk)
{
	return risk_words[__builtin_ctz(risk)].name;
}

const char *risk_description(enum risk risk)
{
	return risk_words[__builtin_ctz(risk)].description;
}

/* How the end of one path matches the table. */
struct path_risks {
	unsigned itself;  /* as a file */
	unsigned beneath; /* for all that it holds */
	unsigned leading; /* were it a link to a directory, for what that might hold */
};

static bool glob_matches(const char *pattern, size_t length, const char *tail)
{
	char glob[64];

	if (!memchr(pattern, '*', length))
		return strncmp(pattern, tail, length) == 0 && tail[length] == '\0';
	*(char *)mempcpy(glob, pattern, length) = '\0';
	return fnmatch(glob, tail, FNM_PATHNAME) == 0;
}

static void judge_tail(const char *tail, enum risk risk, const char *pattern,
		       struct path_risks *verdict)
{
	if (pattern[0] != tail[0] && pattern[0] != '*')
		return;

	size_t length = strlen(pattern), first_name = strcspn(pattern, "/");
	bool is_tree = pattern[length - 1] == '/';

	if (glob_matches(pattern, length - is_tree, tail)) {
		verdict->itself |= risk;
		verdict->beneath |= is_tree ? risk : 0;
	} else if (pattern[0] == '.' && glob_matches(pattern, first_name, tail)) {
		verdict->leading |= risk;
	}
}

static struct path_risks judge_path(const char *path)
{
	struct path_risks verdict = { 0 };
	const char *slash = path + strlen(path);

	for (int names = 0; names < PATTERN_NAMES_MAX && slash > path; names++) {
		slash = memrchr(path, '/', (size_t)(slash - path));
		for (size_t i = 0; i < ARRAY_SIZE(risky_paths); i++)
			for (const char *const *p = risky_paths[i].patterns; *p; p++)
				judge_tail(slash + 1, risky_paths[i].risk, *p, &verdict);
	}
	return verdict;
}

bool risks_lie_within(const char *path)
{
	const struct path_risks verdict = judge_path(path);

	return verdict.beneath || (verdict.leading && strcmp(strrchr(path, '/'), "/.config") != 0);
}

static int assess_file(const struct change_list *list, const char *path,
		       const struct change_side *side, unsigned *risks)
{
	scoped_buffer target = { 0 };
	struct path_risks verdict = judge_path(path);

	*risks |= verdict.itself;
	if (S_ISREG(side->mode) && (side->mode & (S_ISUID | S_ISGID)))
		*risks |= RISK_SETUID;
	if (!S_ISLNK(side->mode))
		return 0;
	*risks |= verdict.leading;
	if (!path_is_within(path, list->source.workspace))
		return 0;

	int r = content_read(list, side, PATH_MAX, &target);
	if (r == 0)
		r = symlink_leaves_workspace(list, path, target.data);
	if (r > 0 || r == -ESTALE || r == -EACCES)
		*risks |= RISK_SYMLINK_ESCAPE;
	else if (r < 0)
		return r;
	return 0;
}

struct moved_risks {
	const struct change_list *list;
	unsigned risks;
};

static int assess_moved_file(const struct moved_file *file, void *context)
{
	struct moved_risks *moved = context;
	struct change_side side = content_of_host(file->from, &file->st);

	if (S_ISDIR(side.mode)) {
		moved->risks |= judge_path(file->path).beneath;
		return 0;
	}
	side.mode &= ~(uint32_t)(S_ISUID | S_ISGID); /* it had them before */
	return assess_file(moved->list, file->path, &side, &moved->risks);
}

static struct change *enclosing_rename(struct change *change)
{
	while (change && change->kind != CHANGE_RENAMED)
		change = change->parent;
	return change;
}

/* What a rename took along is put down to that rename. */
static int assess_moved(const struct change_list *list, struct change *change, unsigned inherited,
			struct error *err)
{
	struct moved_risks moved = { list, inherited };
	struct change *rename = enclosing_rename(change);

	if (!rename)
		return 0;
	if (moved_is_directory(change)) {
		int r = moved_walk(list, change, assess_moved_file, &moved, err);
		if (r < 0)
			return r;
	} else if (!S_ISDIR(change->after.mode)) {
		int r = assess_file(list, change->path, &change->after, &moved.risks);
		if (r < 0)
			return error_set(err, r, "read '%s': %m", change->path);
	}
	rename->risks |= moved.risks;
	return 0;
}

/* Agents note their counters and the user's preferences in files that can also name commands. */
static bool is_housekeeping(const struct change_list *list, const struct change *change)
{
	const struct policy *policy = list->source.policy;
	scoped_buffer before = { 0 }, after = { 0 };

	/* An edited copy of settings counts as added, and began as what is presented. */
	return change->place != PLACE_WORKSPACE && change->kind != CHANGE_RENAMED &&
	       S_ISREG(change->after.mode) &&
	       (policy && !change->before->mode
			? real_read_screened(policy, change->path, &(struct stat){ 0 }, &before)
			: content_read(list, change->before, AGENT_FILE_BYTES_MAX, &before)) >= 0 &&
	       content_read(list, &change->after, AGENT_FILE_BYTES_MAX, &after) == 0 &&
	       strlen(after.data ?: "") == after.size &&
	       agent_change_is_housekeeping(list->source.workspace, change->path, before.data ?: "",
					    after.data ?: "");
}

/* Deleting a file runs nothing. */
static int assess_change(const struct change_list *list, struct change *change, unsigned inherited,
			 struct error *err)
{
	if (!change->after.mode)
		return 0;
	if (moved_is_directory(change) ||
	    (change->kind == CHANGE_NONE && change->host_path != change->path))
		return assess_moved(list, change, inherited, err);
	if (change->kind == CHANGE_NONE || S_ISDIR(change->after.mode))
		return 0;

	int r = assess_file(list, change->path, &change->after, &inherited);
	change->risks |= inherited;
	if (r < 0)
		return error_set(err, r, "read '%s': %m", change->path);
	if (change->risks == RISK_AGENT_SETTINGS && is_housekeeping(list, change))
		change->risks = 0;
	return 0;
}

/* Dotfiles are often links into a directory where they have other names. */
static int follow_link(const struct change_list *list, const char *dir, const char *pattern,
		       enum risk risk, unsigned *beneath)
{
	scoped_buffer path = { 0 };

	if (!dir || pattern[0] != '.')
		return 0;
	if (buffer_printf(&path, "%s/%s", dir, pattern) < 0)
		return -ENOMEM;

	scoped_free char *target = access(path.data, F_OK) == 0 ? realpath(path.data, NULL) : NULL;
	const struct change *change = target ? changes_find(list, target) : NULL;
	if (change)
		beneath[change->index] |= risk;
	return 0;
}

static int follow_links(const struct change_list *list, unsigned *beneath)
{
	for (size_t i = 0; i < ARRAY_SIZE(risky_paths); i++) {
		enum risk risk = risky_paths[i].risk;

		for (const char *const *p = risky_paths[i].patterns; *p; p++)
			if (follow_link(list, list->home, *p, risk, beneath) < 0 ||
			    follow_link(list, list->source.workspace, *p, risk, beneath) < 0)
				return -ENOMEM;
	}
	return 0;
}

int risks_assess(struct change_list *list, struct error *err)
{
	scoped_free unsigned *beneath = calloc(list->count + 1, sizeof(unsigned));

	if (!beneath || follow_links(list, beneath) < 0)
		return error_no_memory(err);
	for (size_t i = 1; i < list->count; i++) {
		struct change *change = list->records[i];

		beneath[i] |= beneath[change->parent->index];
		if (S_ISDIR(change->after.mode))
			beneath[i] |= judge_path(change->path).beneath;

		int r = assess_change(list, change, beneath[i], err);
		if (r < 0)
			return r;
	}
	if (journal_git.assess_risks(list, err) < 0)
		return error_result(err);
	for (size_t i = 1; i < list->count; i++) {
		struct change *change = list->records[i];

		if (change->risks && change->place == PLACE_OUTSIDE &&
		    agent_keeps_state_in(change->path))
			change->risks &= RISK_SETUID;
	}
	return 0;
}
