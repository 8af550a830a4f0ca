#include "policy/secrets/agents.h"

#include <fnmatch.h>
#include <jansson.h>
#include <string.h>

#include "base/array.h"
#include "base/path.h"
#include "base/text.h"
#include "policy/secrets/managers.h"

#define TRUSTED_KEY "hasTrustDialogAccepted"
#define TRUSTED_LIST "trustedFolders"
#define TRUSTED_LINE "trust_level = \"trusted\""

/* Which keys the user let Claude Code use. It holds their ends, and so here a placeholder's. */
#define KEY_ANSWERS "customApiKeyResponses"

static const struct agent_file files[] = {
	{ "claude", "/.claude.json", TRUST_IN_PROJECTS },
	{ "codex", "/config.toml", TRUST_IN_TOML },
	{ "copilot", "/config.json", TRUST_IN_LIST },
	{ "gemini", "/trustedFolders.json", TRUST_IN_KEYS },
};

const struct agent_file *agent_file_of_answers(const struct setting *setting)
{
	if (setting->key != KEY_SHOW || setting->source != SOURCE_PROFILE || setting->glob)
		return NULL;
	for (size_t i = 0; i < ARRAY_SIZE(files); i++)
		if (ends_with(setting->value, files[i].name) &&
		    strstr(setting->origin, files[i].agent))
			return &files[i];
	return NULL;
}

/* Copilot CLI starts its file with comments. */
static const char *skip_comments(const char *text)
{
	while (strncmp(text, "//", 2) == 0)
		text += strcspn(text, "\n") + (strchr(text, '\n') != NULL);
	return text;
}

static json_t *load(const char *text)
{
	json_t *object =
		*text ? json_loads(skip_comments(text), JSON_ALLOW_NUL, NULL) : json_object();

	if (json_is_object(object))
		return object;
	json_decref(object);
	return NULL;
}

static bool has_item(const json_t *array, const json_t *item)
{
	for (size_t i = 0; i < json_array_size(array); i++)
		if (json_equal(json_array_get(array, i), item))
			return true;
	return false;
}

/* What the file holds if the workspace is trusted, and no more. */
static json_t *trust_in(const struct agent_file *file, const char *workspace)
{
	if (file->form == TRUST_IN_PROJECTS)
		return json_pack("{s{s{sb}}}", "projects", workspace, TRUSTED_KEY, true);
	if (file->form == TRUST_IN_KEYS)
		return json_pack("{ss}", workspace, "TRUST_FOLDER");
	return json_pack("{s[s]}", TRUSTED_LIST, workspace);
}

/* Puts into an object all that `part` holds. Arrays gain its items. */
/* NOLINTNEXTLINE(misc-no-recursion): as deep as an answer, which jansson has limited */
static void merge(json_t *whole, json_t *part)
{
	const char *key;
	json_t *value;

	json_object_foreach(part, key, value) {
		json_t *old = json_object_get(whole, key);

		if (json_is_object(old) && json_is_object(value))
			merge(old, value);
		else if (!json_is_array(old) || !json_is_array(value))
			json_object_set(whole, key, value);
		else
			for (size_t i = 0; i < json_array_size(value); i++)
				if (!has_item(old, json_array_get(value, i)))
					json_array_append(old, json_array_get(value, i));
	}
}

static bool holds(const json_t *whole, json_t *part)
{
	json_auto_t *merged = json_deep_copy(whole);

	merge(merged, part);
	return part && json_equal(whole, merged);
}

static int add_json(struct buffer *out, const json_t *value)
{
	scoped_free char *text = json_dumps(value, JSON_INDENT(2));

	return text ? buffer_add_string(out, text) : -ENOMEM;
}

static int add_heading(struct buffer *out, const char *workspace)
{
	json_auto_t *name = json_string(workspace);
	scoped_free char *quoted = json_dumps(name, JSON_ENCODE_ANY);

	return quoted ? buffer_printf(out, "[projects.%s]\n", quoted) : -ENOMEM;
}

int agent_find_answers(const struct agent_file *file, const char *workspace, const char *text,
		       struct buffer *answers)
{
	if (file->form == TRUST_IN_TOML) {
		if (add_heading(answers, workspace) < 0 ||
		    buffer_add_string(answers, TRUSTED_LINE "\n") < 0)
			return -ENOMEM;
		if (!strstr(text, answers->data))
			buffer_truncate(answers, 0);
		return 0;
	}

	json_auto_t *settings = load(text);
	json_auto_t *trust = trust_in(file, workspace);
	if (!settings || !holds(settings, trust))
		return 0;
	if (json_object_get(settings, KEY_ANSWERS))
		json_object_set(trust, KEY_ANSWERS, json_object_get(settings, KEY_ANSWERS));
	return add_json(answers, trust);
}

int agent_add_answers(const struct agent_file *file, const char *workspace, const char *text,
		      const char *answers, struct buffer *out)
{
	if (file->form == TRUST_IN_TOML) {
		scoped_buffer heading = { 0 };

		if (add_heading(&heading, workspace) < 0)
			return -ENOMEM;
		buffer_truncate(&heading, heading.size - 1);
		return strstr(text, heading.data) ? 0 : buffer_printf(out, "%s\n%s", text, answers) ?: 1;
	}

	json_auto_t *settings = load(text);
	json_auto_t *added = load(answers);
	if (!settings || !added || holds(settings, added))
		return 0;
	merge(settings, added);
	if (buffer_add(out, text, (size_t)(skip_comments(text) - text)) < 0)
		return -ENOMEM;
	return add_json(out, settings) ?: 1;
}

int agent_screen(const char *workspace, const char *text, struct buffer *out)
{
	json_auto_t *settings = load(text);
	const char *folder;
	json_t *project;

	if (!settings)
		return buffer_add_string(out, "{}") ?: 1;

	/* Trust stays, since a folder inherits it from those above and from its main worktree. */
	bool found = json_object_del(settings, "githubRepoPaths") == 0;
	json_object_foreach(json_object_get(settings, "projects"), folder, project) {
		json_auto_t *trust = json_incref(json_object_get(project, TRUSTED_KEY));

		if ((workspace && path_is_within(folder, workspace)) ||
		    json_object_size(project) == (trust ? 1 : 0))
			continue;
		found = true;
		json_object_clear(project);
		json_object_set(project, TRUSTED_KEY, trust);
	}
	return found ? add_json(out, settings) ?: 1 : 0;
}

/* ---- Housekeeping ---- */

bool agent_keeps_state_in(const char *path)
{
	static const char *const places[] = {
		"*/.claude/plugins/store/*", "*/.claude/backups/*", "*/.codex/.tmp/*",
		"*/.gemini/history/*",	     "*/.cache/copilot/*",  "*/share/opencode/snapshot/*",
	};

	for (size_t i = 0; i < ARRAY_SIZE(places); i++)
		if (fnmatch(places[i], path, 0) == 0)
			return true;
	return false;
}

/* Preferences, at the top of a file of settings. Any other key may make the agent do more. */
#define PREFERENCES                                                                             \
	"$schema model theme ui tui notice effortLevel reasoningEffort model_reasoning_effort " \
	"alwaysThinkingEnabled feedbackSurveyState personality firstLaunchAt banner "           \
	"loggedInUsers lastLoggedInUser askedSetupTerminals hasSeenIdeIntegrationNudge"

/* ~/.claude.json is mostly counters and caches, under ever new keys. These keys act. */
#define ACTING_KEYS                                                                           \
	"mcpServers enabledMcpjsonServers enableAllProjectMcpServers hooks allowedTools env " \
	"permissions apiKeyHelper primaryApiKey statusLine bypassPermissionsModeAccepted "    \
	"hasClaudeMdExternalIncludesApproved " TRUSTED_KEY

static bool is_among(const char *words, const char *key)
{
	return manager_has_word(words, key, strlen(key));
}

static bool says_nothing(const json_t *value)
{
	return json_is_false(value) || json_is_null(value) ||
	       (json_is_object(value) && json_object_size(value) == 0) ||
	       (json_is_array(value) && json_array_size(value) == 0);
}

static void keep_acting_keys(json_t *object)
{
	const char *key;
	json_t *value;
	void *next;

	json_object_foreach_safe(object, next, key,
				 value) if (says_nothing(value) || (!is_among(ACTING_KEYS, key) &&
								    strcmp(key, "projects") != 0))
		json_object_del(object, key);
}

/* Leaves what acts. Trust in the workspace itself is what the user was asked for. */
static json_t *load_what_acts(const char *workspace, const char *path, const char *text)
{
	json_t *settings = load(text), *projects = json_object_get(settings, "projects"), *value;
	const char *key;
	void *next;

	if (ends_with(path, "/.claude.json")) {
		json_object_del(json_object_get(projects, workspace), TRUSTED_KEY);
		json_object_foreach_safe(projects, next, key, value)
		{
			keep_acting_keys(value);
			if (says_nothing(value))
				json_object_del(projects, key);
		}
		keep_acting_keys(settings);
		return settings;
	}

	json_t *trusted = json_object_get(settings, TRUSTED_LIST);
	for (size_t i = json_array_size(trusted); i-- > 0;)
		if (strcmp(json_string_value(json_array_get(trusted, i)) ?: "", workspace) == 0)
			json_array_remove(trusted, i);
	json_object_del(json_object_get(settings, "security"), "auth");
	json_object_foreach_safe(settings, next, key, value) if (says_nothing(value) ||
								 is_among(PREFERENCES, key) ||
								 strcmp(key, workspace) == 0)
		json_object_del(settings, key);
	return settings;
}

/* Adds the lines of Codex's file that act. Text of several lines could pass for anything. */
static int add_acting_lines(const char *workspace, const char *text, struct buffer *out)
{
	scoped_free char *copy = strdup(text);
	scoped_buffer own = { 0 };
	bool at_top = true, is_harmless = false;

	if (!copy || add_heading(&own, workspace) < 0)
		return -ENOMEM;
	buffer_truncate(&own, own.size - 1);
	if (strstr(text, "\"\"\"") || strstr(text, "'''"))
		return buffer_add_string(out, text);
	for (char *rest = copy; rest;) {
		const char *line = strsep(&rest, LINE_ENDS);

		line += strspn(line, INIFILE_BLANKS);
		if (line[0] == '[') {
			at_top = false;
			is_harmless = strcmp(line, own.data) == 0 ||
				      fnmatch("\\[@(notice|tui)?(.*)]", line, FNM_EXTMATCH) == 0;
		}
		if (is_harmless || manager_is_comment(line) ||
		    (at_top &&
		     manager_has_word(PREFERENCES, line, strcspn(line, INIFILE_BLANKS "="))))
			continue;
		if (buffer_printf(out, "%s\n", line) < 0)
			return -ENOMEM;
	}
	return 0;
}

bool agent_change_is_housekeeping(const char *workspace, const char *path, const char *before,
				  const char *after)
{
	if (ends_with(path, ".toml")) {
		scoped_buffer old = { 0 }, new = { 0 };

		return add_acting_lines(workspace, before, &old) == 0 &&
		       add_acting_lines(workspace, after, &new) == 0 &&
		       strcmp(old.data ?: "", new.data ?: "") == 0;
	}
	if (!ends_with(path, ".json") && !ends_with(path, ".jsonc"))
		return false;

	json_auto_t *old = load_what_acts(workspace, path, before);
	json_auto_t *new = load_what_acts(workspace, path, after);
	return json_equal(old, new);
}
