#include "git/config/config.h"

#include <fnmatch.h>
#include <string.h>

#include "base/text.h"

#define FILE_ORIGIN "file:"

/* No repository is here, so git reads only what it is given. */
#define NO_REPOSITORY "/dev/null"

static const char *const inert_keys[] = {
	"advice.*",
	"author.email",
	"author.name",
	"branch.*.description",
	"branch.*.merge",
	"branch.*.rebase",
	"branch.*merge-base",
	"color.*",
	"committer.email",
	"committer.name",
	"core.autocrlf",
	"core.eol",
	"core.filemode",
	"core.ignorecase",
	"core.logallrefupdates",
	"core.precomposeunicode",
	"core.repositoryformatversion",
	"core.sparsecheckout",
	"core.sparsecheckoutcone",
	"core.splitindex",
	"core.symlinks",
	"core.untrackedcache",
	"extensions.relativeworktrees",
	"extensions.worktreeconfig",
	"feature.manyfiles",
	"index.sparse",
	"index.version",
	"init.defaultbranch",
	"lfs.*.access",
	"lfs.*.locksverify",
	"lfs.repositoryformatversion",
	"pull.ff",
	"pull.rebase",
	"push.autosetupremote",
	"push.default",
	"remote.*.fetch",
	"remote.*.gh-resolved",
	"remote.*.partialclonefilter",
	"remote.*.promisor",
	"remote.*.prune",
	"remote.*.tagopt",
	"submodule.*.branch",
	"submodule.*active",
	"user.email",
	"user.name",
};

/* Their values are addresses, or the names of remotes. */
static const char *const address_keys[] = {
	"branch.*.pushremote", "branch.*.remote",    "remote.*.pushurl",
	"remote.*.url",	       "remote.pushdefault", "submodule.*.url",
};

static const char *const known_schemes[] = { "https://*", "http://*", "ssh://*", "git://*",
					     "file://*" };

/* With --show-origin and -z, each is "ORIGIN\0KEY\nVALUE\0". */
static int split(struct git_settings *settings, struct error *err)
{
	char *rest = NULL, *origin, *key;

	while ((origin = git_next_field(&settings->text, &rest, '\0')) &&
	       (key = git_next_field(&settings->text, &rest, '\0'))) {
		const bool has_file = starts_with(origin, FILE_ORIGIN);
		char *value = strchr(key, '\n');

		if (value)
			*value++ = '\0';
		if (array_reserve(settings->items, settings->capacity, settings->count + 1) < 0)
			return error_no_memory(err);
		settings->items[settings->count++] =
			(struct git_setting){ has_file ? origin + strlen(FILE_ORIGIN) : NULL, key,
					      value ?: "true" };
	}
	return 0;
}

static int list(const struct git *git, const char *file, const struct buffer *input,
		struct git_settings *settings, struct error *err)
{
	const struct git_io io = { input, .output = &settings->text };

	int r = git_run(git, &io, err, "config", "--list", "-z", "--show-origin",
			file ? "--no-includes" : NULL, file ? "--file" : NULL, file);
	return r < 0 ? r : split(settings, err);
}

int git_settings_load(const char *dir, struct git_settings *settings, struct error *err)
{
	return list(&(struct git){ dir }, NULL, NULL, settings, err);
}

int git_settings_read(const char *path, struct git_settings *settings, struct error *err)
{
	return list(&(struct git){ "/", NO_REPOSITORY }, path, NULL, settings, err);
}

int git_settings_parse(const struct buffer *text, struct git_settings *settings, struct error *err)
{
	const struct git git = { "/", NO_REPOSITORY, .confined = true };

	return list(&git, "-", text, settings, err);
}

void git_settings_free(struct git_settings *settings)
{
	free(settings->items);
	buffer_free(&settings->text);
	*settings = (struct git_settings){ 0 };
}

const char *git_settings_get(const struct git_settings *settings, const char *key)
{
	for (size_t i = settings->count; i-- > 0;)
		if (strcmp(settings->items[i].key, key) == 0)
			return settings->items[i].value;
	return NULL;
}

bool git_value_is_true(const char *value)
{
	return value && value[0] && strcasecmp(value, "false") != 0 &&
	       strcasecmp(value, "no") != 0 && strcasecmp(value, "off") != 0 &&
	       strcmp(value, "0") != 0;
}

bool git_key_matches(const struct git_setting *setting, const char *pattern)
{
	return fnmatch(pattern, setting->key, 0) == 0;
}

static bool matches_any(const char *const *patterns, size_t count, const char *text)
{
	for (size_t i = 0; i < count; i++)
		if (fnmatch(patterns[i], text, 0) == 0)
			return true;
	return false;
}

/* For any other scheme, and for "NAME::", git runs a helper of that name. */
static bool is_plain_address(const char *address)
{
	if (matches_any(known_schemes, ARRAY_SIZE(known_schemes), address))
		return true;
	return address[0] != '-' && !strstr(address, "::") && !strstr(address, "://");
}

bool git_setting_is_inert(const struct git_setting *setting)
{
	if (matches_any(address_keys, ARRAY_SIZE(address_keys), setting->key))
		return is_plain_address(setting->value);
	return matches_any(inert_keys, ARRAY_SIZE(inert_keys), setting->key);
}
