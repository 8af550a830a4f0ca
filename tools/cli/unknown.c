#include "tools/cli/unknown.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/array.h"
#include "tools/cli/suggest.h"

/* What other tools call the same thing. These are only suggested, never run. */
static const struct {
	const char *word, *meant;
} synonyms[] = {
	{ "accept", "commit" },	 { "apply", "commit" },	 { "merge", "commit" },
	{ "delete", "discard" }, { "drop", "discard" },	 { "remove", "discard" },
	{ "rm", "discard" },	 { "exec", "run" },	 { "shell", "run" },
	{ "ls", "list" },	 { "ps", "list" },	 { "sessions", "list" },
	{ "revert", "undo" },	 { "kill", "stop" },	 { "branch", "fork" },
	{ "prune", "gc" },	 { "config", "policy" }, { "-V", "--version" },
	{ "-v", "--version" },
};

static const char *find_synonym(const char *word)
{
	for (size_t i = 0; i < ARRAY_SIZE(synonyms); i++)
		if (strcmp(word, synonyms[i].word) == 0)
			return synonyms[i].meant;
	return NULL;
}

static const char *find_nearest(const struct cli_group *groups, const char *word)
{
	struct suggestion suggestion = { .typed = word, .length = strlen(word) };

	for (const struct cli_group *group = groups; group->commands; group++)
		for (const struct cli_command *const *each = group->commands; *each; each++)
			if (!((*each)->traits & CLI_INTERNAL))
				suggestion_consider(&suggestion, (*each)->name);
	suggestion_consider(&suggestion, "help");
	suggestion_consider(&suggestion, "--help");
	suggestion_consider(&suggestion, "--version");
	return suggestion.best;
}

static bool is_program(const char *word)
{
	char path[PATH_MAX];

	if (strchr(word, '/'))
		return access(word, X_OK) == 0;
	for (const char *dirs = getenv("PATH") ?: ""; *word && *dirs; dirs += *dirs == ':') {
		const int length = (int)strcspn(dirs, ":");

		(void)snprintf(path, sizeof(path), "%.*s/%s", length, dirs, word);
		if (access(path, X_OK) == 0)
			return true;
		dirs += length;
	}
	return false;
}

int refuse_unknown_command(const struct cli_group *groups, const char *word, struct error *err)
{
	const char *meant = find_synonym(word) ?: find_nearest(groups, word);

	if (strcmp(word, "--") == 0)
		return cli_usage_error(err, "a command is missing; to run a program in a session: "
					    "scratchfs run -- PROGRAM");
	if (meant)
		return cli_usage_error(err, "there is no command '%s'; did you mean '%s'?", word,
				       meant);
	if (word[0] == '-')
		return cli_usage_error(err,
				       "the command's name comes before '%s'; 'scratchfs --help' "
				       "lists them",
				       word);
	if (is_program(word))
		return cli_usage_error(
			err,
			"there is no command '%s'; to run that program in a session: "
			"scratchfs run -- %s",
			word, word);
	return cli_usage_error(err, "there is no command '%s'; 'scratchfs --help' lists them",
			       word);
}
