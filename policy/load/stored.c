/*
 * The stored form: a heading with the version, a line (line.h) for each setting, and "end", so that
 * a file that was cut short is never taken for a policy with fewer rules.
 */
#include <string.h>

#include "policy/line.h"
#include "policy/route/ruleset.h"

#define HEADING "scratchfs-policy "
#define VERSION "1"
#define ENDING "end\n"

enum field {
	FIELD_KEY,
	FIELD_VALUE,
	FIELD_GLOB,
	FIELD_SOURCE,
	FIELD_ORIGIN,
	FIELD_MARK,
	FIELDS
};

static const char *const sources[SOURCE_COUNT] = {
	[SOURCE_DEFAULT] = "default", [SOURCE_PROFILE] = "profile", [SOURCE_CONFIG] = "config",
	[SOURCE_SAVED] = "standing",  [SOURCE_PROJECT] = "project", [SOURCE_VARIABLE] = "variable",
	[SOURCE_FLAG] = "flag",
};

enum extent {
	WITHOUT_DERIVED,
	WITH_DERIVED
};

static int save_setting(const struct setting *setting, struct buffer *text)
{
	const char *fields[FIELDS] = {
		[FIELD_KEY] = setting_key_name(setting->key),
		[FIELD_VALUE] = setting->value,
		[FIELD_GLOB] = setting->glob,
		[FIELD_SOURCE] = sources[setting->source],
		[FIELD_ORIGIN] = setting->origin,
		[FIELD_MARK] = setting->derived	    ? "derived"
			       : setting->makes_dir ? "directory"
						    : "",
	};

	return line_add(text, fields, FIELDS);
}

static int save(const struct settings *list, enum extent extent, struct buffer *text,
		struct error *err)
{

	if (buffer_add_string(text, HEADING VERSION "\n") < 0)
		return error_no_memory(err);
	settings_each(list, setting)
		if ((!setting->derived || extent == WITH_DERIVED) &&
		    save_setting(setting, text) < 0)
			return error_no_memory(err);
	return buffer_add_string(text, ENDING) < 0 ? error_no_memory(err) : 0;
}

int settings_save(const struct settings *list, struct buffer *text, struct error *err)
{
	return save(list, WITHOUT_DERIVED, text, err);
}

int policy_save(const struct policy *policy, struct buffer *text, struct error *err)
{
	return settings_save(policy_settings(policy), text, err);
}

int policy_export(const struct policy *policy, struct buffer *text, struct error *err)
{
	return save(policy_settings(policy), WITH_DERIVED, text, err);
}

static int load_setting(char *line, struct settings *list, struct error *err)
{
	const char *fields[FIELDS];

	if (line_split(line, fields, FIELDS) < 0)
		return error_set(err, EBADMSG, "it is not a setting");

	struct setting draft = {
		.key = setting_key_find(fields[FIELD_KEY]),
		.value = fields[FIELD_VALUE],
		.glob = *fields[FIELD_GLOB] ? fields[FIELD_GLOB] : NULL,
		.origin = fields[FIELD_ORIGIN],
		.makes_dir = strcmp(fields[FIELD_MARK], "directory") == 0,
		.derived = strcmp(fields[FIELD_MARK], "derived") == 0,
	};
	while (draft.source < SOURCE_COUNT &&
	       strcmp(sources[draft.source], fields[FIELD_SOURCE]) != 0)
		draft.source++;
	if (draft.key == KEY_COUNT || draft.source == SOURCE_COUNT)
		return error_set(err, EBADMSG, "unknown setting '%s' from '%s'", fields[FIELD_KEY],
				 fields[FIELD_SOURCE]);
	return settings_add(list, &draft, err);
}

static int check_heading(const char *line, struct error *err)
{
	if (strncmp(line, HEADING, strlen(HEADING)) != 0)
		return error_set(err, EBADMSG, "the stored policy is damaged: it has no heading");
	if (strcmp(line, HEADING VERSION) != 0) {
		err->hint = "use the release of scratchfs that made the session, or a later one";
		return error_set(err, EPROTONOSUPPORT,
				 "the stored policy has format %s, not " VERSION,
				 line + strlen(HEADING));
	}
	return 0;
}

int settings_load(const char *text, size_t size, struct settings *list, struct error *err)
{
	scoped_free char *copy = strndup(text ?: "", size);
	char *rest = copy;

	if (!copy)
		return error_no_memory(err);
	if (check_heading(strsep(&rest, "\n"), err) < 0)
		return error_result(err);

	for (unsigned line = 2; rest && *rest; line++) {
		if (strcmp(rest, ENDING) == 0)
			return 0;
		if (load_setting(strsep(&rest, "\n"), list, err) < 0)
			return error_wrap(err, "the stored policy is damaged at line %u", line);
	}
	return error_set(err, EBADMSG, "the stored policy is damaged: its end is missing");
}

int policy_load(const char *text, size_t size, struct policy **ret, struct error *err)
{
	scoped_settings list = { 0 };

	return settings_load(text, size, &list, err) ?: policy_build(&list, ret, err);
}

int policy_import(const char *text, size_t size, struct policy **ret, struct error *err)
{
	scoped_settings list = { 0 };

	return settings_load(text, size, &list, err) ?: policy_compile(&list, ret, err);
}
