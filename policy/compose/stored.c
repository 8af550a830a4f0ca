/*
 * The stored form: a heading with the version, a line (line.h) for each setting, and "end" with a
 * checksum of all before it. Version 1 ends in "end" alone, so damage to the heading cannot turn
 * the checksum off.
 */
#include <inttypes.h>
#include <string.h>
#include <xxhash.h>

#include "base/text.h"
#include "policy/compose/homes.h"
#include "policy/line.h"
#include "policy/policy.h"

#define HEADING "scratchfs-policy "
#define VERSION "2"

struct ending {
	char text[sizeof("end 0123456789abcdef\n")];
};

static struct ending ending_for(const char *text, size_t size)
{
	struct ending ending;

	(void)snprintf(ending.text, sizeof(ending.text), "end %016" PRIx64 "\n",
		       (uint64_t)XXH3_64bits(text, size));
	return ending;
}

enum setting_field {
	FIELD_KEY,
	FIELD_VALUE,
	FIELD_GLOB,
	FIELD_SOURCE,
	FIELD_ORIGIN,
	FIELD_MARK,
	FIELD_ROLE, /* not in version 1 */
	FIELDS
};

static const char *const sources[SOURCE_COUNT] = {
	[SOURCE_DEFAULT] = "default", [SOURCE_PROFILE] = "profile", [SOURCE_CONFIG] = "config",
	[SOURCE_SAVED] = "standing",  [SOURCE_PROJECT] = "project", [SOURCE_VARIABLE] = "variable",
	[SOURCE_FLAG] = "flag",
};

enum stored_extent {
	WITHOUT_DERIVED,
	WITH_DERIVED
};

static int save_setting(const struct setting *setting, struct buffer *text)
{
	const char *fields[FIELDS] = {
		[FIELD_KEY] = setting_name(setting),
		[FIELD_VALUE] = setting->value,
		[FIELD_GLOB] = setting->glob,
		[FIELD_SOURCE] = sources[setting->source],
		[FIELD_ORIGIN] = setting->origin,
		[FIELD_ROLE] = setting->role,
		[FIELD_MARK] = setting->derived	    ? "derived"
			       : setting->makes_dir ? "directory"
						    : "",
	};

	return line_add(text, fields, FIELDS);
}

static int save(const struct settings *list, enum stored_extent extent, struct buffer *text,
		struct error *err)
{
	const size_t start = text->size;

	if (buffer_add_string(text, HEADING VERSION "\n") < 0)
		return error_no_memory(err);
	settings_each(list, setting)
		if ((!setting->derived || extent == WITH_DERIVED) &&
		    save_setting(setting, text) < 0)
			return error_no_memory(err);

	const struct ending ending = ending_for(text->data + start, text->size - start);
	return buffer_add_string(text, ending.text) < 0 ? error_no_memory(err) : 0;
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

static int load_setting(char *line, size_t field_count, struct settings *list, struct error *err)
{
	const char *fields[FIELDS] = { 0 };

	if (line_split(line, fields, field_count) < 0)
		return error_set(err, EBADMSG, "it is not a setting");

	struct setting draft = {
		.value = fields[FIELD_VALUE],
		.glob = *fields[FIELD_GLOB] ? fields[FIELD_GLOB] : NULL,
		.origin = fields[FIELD_ORIGIN],
		.role = fields[FIELD_ROLE],
		.makes_dir = strcmp(fields[FIELD_MARK], "directory") == 0,
		.derived = strcmp(fields[FIELD_MARK], "derived") == 0,
	};
	while (draft.source < SOURCE_COUNT &&
	       strcmp(sources[draft.source], fields[FIELD_SOURCE]) != 0)
		draft.source++;
	if (!setting_take_name(&draft, fields[FIELD_KEY]) || draft.source == SOURCE_COUNT)
		return error_set(err, EBADMSG, "unknown setting '%s' from '%s'", fields[FIELD_KEY],
				 fields[FIELD_SOURCE]);
	return settings_add(list, &draft, err);
}

static int refuse_damaged(const char *why, struct error *err)
{
	error_because(err, "policy_damaged");
	return error_set(err, EBADMSG, "the stored policy is damaged: %s", why);
}

/* Checks the heading and the last line, and cuts that line off. */
/* Whether it is no number, or the checksum in the line `last` is that of the present version. */
static bool has_changed_version(char *text, const char *last)
{
	char *version = text + strlen(HEADING);
	const char found = *version;

	*version = VERSION[0];
	const bool matches = strcmp(last, ending_for(text, (size_t)(last - text)).text) == 0;
	*version = found;
	return matches || version[strspn(version, "0123456789")] != '\n';
}

static int check_frame(char *text, size_t size, struct error *err)
{
	if (!starts_with(text, HEADING))
		return refuse_damaged("it has no heading", err);

	const char *version = text + strlen(HEADING);
	const bool is_first = starts_with(version, "1\n");
	char *last = memrchr(text, '\n', strlen(text) - 1);
	if (!last++ || strlen(text) != size || !starts_with(last, "end"))
		return refuse_damaged("its end is missing", err);
	if (!is_first && !starts_with(version, VERSION "\n")) {
		if (has_changed_version(text, last))
			return refuse_damaged("its version has changed", err);
		error_because(err, "policy_or_log_newer");
		return error_set(err, EPROTONOSUPPORT,
				 "the stored policy has format %.*s, not " VERSION,
				 (int)strcspn(version, "\n"), version);
	}
	if (strcmp(last, is_first ? "end\n" : ending_for(text, (size_t)(last - text)).text) != 0)
		return refuse_damaged("its checksum does not match", err);
	*last = '\0';
	return 0;
}

int settings_load(const char *text, size_t size, struct settings *list, struct error *err)
{
	scoped_free char *copy = strndup(text ?: "", size);

	if (!copy)
		return error_no_memory(err);
	if (check_frame(copy, size, err) < 0)
		return error_result(err);

	const bool is_first = starts_with(copy, HEADING "1\n");
	char *rest = strchr(copy, '\n') + 1;
	for (unsigned line = 2; *rest; line++)
		if (load_setting(strsep(&rest, "\n"), is_first ? FIELD_ROLE : FIELDS, list, err) <
		    0)
			return error_wrap(err, "the stored policy is damaged at line %u", line);
	return is_first ? settings_upgrade(list, err) : 0;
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
