#include "policy/compose/sources.h"

#include <string.h>
#include <sys/stat.h>

#include "base/array.h"
#include "base/glob.h"
#include "base/path.h"
#include "base/text.h"
#include "policy/compose/statement.h"
#include "policy/load/inifile.h"
#include "policy/load/profiles.h"
#include "policy/load/resolve.h"
#include "policy/load/value.h"
#include "policy/secrets/registries.h"

#define VARIABLE_PREFIX "SCRATCHFS_"
#define WORKSPACE_HEADING "workspace"

/* Far above any real use. Profiles may name each other: each is read once. */
#define PROFILES_MAX 64

struct source_file {
	const char *place;
	enum setting_source source;
	const char *workspace;
	struct settings *list;
	bool skipping; /* in another workspace's section */
};

/* Fills an empty buffer with the canonical path of a [workspace PATH], and none for [policy]. */
static int read_heading(const char *section, struct buffer *canonical, struct error *err)
{
	size_t word = strcspn(section, " \t");
	scoped_buffer absolute = { 0 };

	if (strcasecmp(section, "policy") == 0)
		return 0;
	if (word != strlen(WORKSPACE_HEADING) || !section[word] ||
	    strncasecmp(section, WORKSPACE_HEADING, word) != 0) {
		error_because(err, "unknown_heading");
		return error_set(err, EINVAL, "unknown heading [%s]", section);
	}

	scoped_free char *copy = strdup(section + word + strspn(section + word, " \t"));
	if (!copy)
		return error_no_memory(err);

	const char *path = inifile_unquote(copy, err);
	if (!path)
		return error_result(err);
	if (path[0] != '/' && path[0] != '~')
		return error_set(err, EINVAL, "the workspace '%s' does not start with / or ~",
				 path);
	if (resolve_absolute(path, NULL, &absolute, err) < 0)
		return error_result(err);
	return resolve_path(absolute.data, RESOLVE_ALL, canonical) == -ENOMEM ? error_no_memory(err)
									      : 0;
}

int source_section_applies(const char *section, const char *workspace, struct error *err)
{
	scoped_buffer path = { 0 };

	if (read_heading(section, &path, err) < 0)
		return error_result(err);
	return !path.data || strcmp(path.data, workspace) == 0;
}

static bool is_repository(const char *dir)
{
	scoped_fd fd = open(dir, O_PATH | O_DIRECTORY | O_CLOEXEC);

	return fd >= 0 && faccessat(fd, ".git", F_OK, AT_SYMLINK_NOFOLLOW) == 0;
}

/* Why no workspace can have this path, or NULL. One that is merely missing may yet be made. */
static const char *why_no_workspace(const char *path, const char *workspace)
{
	struct stat st;

	if (stat(path, &st) < 0) {
		if (statement_reads_as_list(path))
			return "it looks like a list";
		return glob_has_wildcard(path) || strchr(path, '$')
			       ? "it takes no wildcard or variable"
			       : NULL;
	}
	if (!S_ISDIR(st.st_mode))
		return "it is not a directory";
	if (path_is_within(path, workspace) && is_repository(workspace) && !is_repository(path) &&
	    !path_is_within(resolve_home() ?: "/", workspace))
		return "a workspace is the top of its repository";
	return NULL;
}

static int enter_section(struct source_file *file, const char *section, struct error *err)
{
	scoped_buffer path = { 0 };

	if (read_heading(section, &path, err) < 0)
		return error_result(err);
	file->skipping = path.data && strcmp(path.data, file->workspace) != 0;
	if (!file->skipping || file->source == SOURCE_SAVED)
		return 0;

	const char *why = why_no_workspace(path.data, file->workspace);
	if (!why)
		return 0;
	error_because(err, "heading_matches_nothing");
	return error_set(err, EINVAL, "[%s] can match no workspace: %s", section, why);
}

static int take_entry(void *context, const struct inifile_entry *entry, struct error *err)
{
	struct source_file *file = context;
	struct statement statement = { .text = entry->value,
				       file->source,
				       .workspace = file->workspace,
				       .is_quoted = entry->is_quoted };
	scoped_buffer origin = { 0 };

	if (!entry->name)
		return enter_section(file, entry->section, err);
	if (statement_set_key(&statement, entry->name, err) < 0)
		return error_result(err);
	if (file->skipping)
		return 0;
	if (buffer_printf(&origin, "%s:%u", file->place, entry->line) < 0)
		return error_no_memory(err);
	statement.origin = origin.data;
	return statement_interpret(&statement, file->list, err);
}

static int read_file(enum setting_source source, const char *workspace, struct settings *list,
		     struct error *err)
{
	const char *name = source == SOURCE_CONFIG ? CONFIG_NAME : SAVED_GRANTS_NAME;
	scoped_buffer path = { 0 }, text = { 0 };
	int r = 0;

	if (source != SOURCE_PROJECT)
		r = resolve_config(name, &path, err);
	else if (buffer_printf(&path, "%s/" PROJECT_NAME, workspace) < 0)
		return error_no_memory(err);
	if (r == 0)
		r = inifile_read(path.data, &text, err);
	if (r == -ENOENT)
		*err = (struct error){ 0 };
	if (r < 0)
		return r == -ENOENT ? 0 : r;

	struct source_file file = { path.data, source, workspace, list };
	return inifile_parse(path.data, &text, take_entry, &file, err);
}

/* Names that scratchfs uses for other things, or leaves to scripts that wrap it. */
static bool is_other_variable(const char *name)
{
	static const char *const others[] = { "SESSION", "WARM", "LINGER", "STEPS",
					      "FAULT",	 "BIN",	 "DIR",	   "VERSION" };

	for (size_t i = 0; i < ARRAY_SIZE(others); i++)
		if (strcmp(name, others[i]) == 0)
			return true;
	return starts_with(name, "TEST");
}

/* A list is paths between colons, as in PATH, or other values between commas. */
static int take_variable(const char *name, char *value, const char *workspace,
			 struct settings *list, struct error *err)
{
	struct statement statement = { .source = SOURCE_VARIABLE,
				       .origin = name,
				       .workspace = workspace };

	if (statement_set_key(&statement, name + strlen(VARIABLE_PREFIX), err) < 0)
		return error_result(err);
	if (statement.key == KEY_ENV && strchr(value, '='))
		return error_set(err, EINVAL, "it takes only names, since it is stored");

	const char *separator = setting_is_path(statement.key) ? ":" : ",";
	if (setting_effect(statement.key) == EFFECT_LEVEL)
		separator = "";
	while ((statement.text = strsep(&value, separator)))
		if (*statement.text && statement_interpret(&statement, list, err) < 0)
			return error_result(err);
	return 0;
}

static int read_variables(const char *workspace, struct settings *list, struct error *err)
{
	for (char **variable = environ; variable && *variable; variable++) {
		if (!starts_with(*variable, VARIABLE_PREFIX))
			continue;

		scoped_free char *name = strdup(*variable);
		char *value = name;
		if (!name)
			return error_no_memory(err);
		strsep(&value, "=");
		if (value && !is_other_variable(name + strlen(VARIABLE_PREFIX)) &&
		    take_variable(name, value, workspace, list, err) < 0)
			return error_wrap(err, "%s", name);
	}
	return 0;
}

static int take_option(const struct policy_option *option, const char *workspace,
		       struct settings *list, struct error *err)
{
	struct statement statement = {
		.text = option->value ?: "yes", SOURCE_FLAG, "command line", workspace
	};

	if (statement_set_key(&statement, option->name, err) < 0)
		return error_result(err);
	if (statement.key == KEY_ENV && strchr(statement.text, '='))
		return value_variable(statement.text, NULL, err);
	return statement_interpret(&statement, list, err);
}

static int read_options(const struct policy_request *request, struct settings *list,
			struct error *err)
{
	for (size_t i = 0; i < request->option_count; i++)
		if (take_option(&request->options[i], request->workspace, list, err) < 0)
			return error_wrap(err, "--%s", request->options[i].name);
	return 0;
}

int source_read_profile(const struct setting *mention, const char *workspace, struct settings *list,
			struct error *err)
{
	scoped_buffer text = { 0 }, place = { 0 };

	if (profile_read(mention->value, &text, &place, err) < 0)
		return error_wrap(err, "%s", mention->origin);

	struct source_file file = { place.data, SOURCE_PROFILE, workspace, list };
	return inifile_parse(place.data, &text, take_entry, &file, err);
}

/* The source's own word beats its profiles', and between profiles the stricter holds. */
static int merge_profile(struct settings *list, const struct settings *profile, struct error *err)
{
	settings_each(profile, setting) {
		const struct setting *other = settings_get(list, setting->key);

		if (setting_effect(setting->key) == EFFECT_LEVEL && other &&
		    (other->source != SOURCE_PROFILE || other->number <= setting->number))
			continue;
		if (settings_add(list, setting, err) < 0)
			return error_result(err);
	}
	return 0;
}

/* The first mention of a profile after `count` others. Mentions keep their order in the list. */
static const struct setting *next_profile(const struct settings *list, size_t count)
{
	settings_each(list, setting)
		if (setting->key == KEY_PROFILE && settings_find(list, setting) == setting &&
		    count-- == 0)
			return setting;
	return NULL;
}

static int spell_out_profiles(const struct settings *known, struct settings *list,
			      const char *workspace, struct error *err)
{
	const struct setting *mention;

	for (size_t count = 0; (mention = next_profile(list, count)); count++) {
		scoped_settings profile = { 0 };

		if (count == PROFILES_MAX)
			return error_set(err, E2BIG, "%s: at most %d profiles combine",
					 mention->origin, PROFILES_MAX);
		if (settings_find(known, mention))
			continue;
		if (source_read_profile(mention, workspace, &profile, err) < 0 ||
		    merge_profile(list, &profile, err) < 0)
			return error_result(err);
	}
	return 0;
}

int source_read(enum setting_source source, const struct policy_request *request,
		const struct settings *known, struct settings *list, struct error *err)
{
	int r;

	if (source == SOURCE_FLAG)
		r = read_options(request, list, err);
	else if (source == SOURCE_VARIABLE)
		r = read_variables(request->workspace, list, err);
	else
		r = read_file(source, request->workspace, list, err);
	if (r < 0 || spell_out_profiles(known, list, request->workspace, err) < 0)
		return error_result(err);

	if (source == SOURCE_PROJECT)
		return 0;

	const struct setting *registries = settings_get(list, KEY_REGISTRIES);
	if (!registries || !registries->number)
		return 0;
	return registries_allow(request->workspace, list, err);
}

bool source_closes_network(const struct settings *said)
{
	const struct setting *net = settings_get(said, KEY_NET);

	return net && net->number == NET_NONE && net->source >= SOURCE_VARIABLE;
}

bool source_cancel_rules(const struct settings *said, struct settings *list)
{
	const size_t count = list->count;

	if (!source_closes_network(said))
		return false;
	for (size_t i = count; i-- > 0;)
		if (setting_opens_network(list->items[i]->key) &&
		    !settings_find(said, list->items[i]))
			settings_remove(list, list->items[i]);
	return list->count < count;
}
