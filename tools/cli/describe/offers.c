#include "tools/cli/describe/offers.h"

#include <ctype.h>
#include <dirent.h>
#include <string.h>

#include "base/text.h"
#include "policy/load/profiles.h"
#include "policy/load/resolve.h"
#include "session/client/snapshots.h"
#include "session/state/names.h"
#include "tools/cli/helper.h"
#include "tools/cli/output.h"
#include "tools/cli/parse.h"
#include "tools/cli/select.h"

#define IGNORED (&(struct error){ 0 })

bool offer(const char *typed, const char *word, const char *description)
{
	if (!starts_with(word, typed))
		return false;
	printf("%s\t", word);
	cli_print(stdout, "%s\n", description);
	return true;
}

/* For names from the disk, which need not be scratchfs's own work. */
static bool offer_name(const char *typed, const char *name, const char *description)
{
	return name_check(name, "name", IGNORED) == 0 && offer(typed, name, description);
}

void offer_commands(const char *typed)
{
	for (const struct cli_group *group = helper_groups; group->commands; group++)
		for (const struct cli_command *const *each = group->commands; *each; each++)
			if (!((*each)->traits & CLI_INTERNAL))
				offer(typed, (*each)->name, (*each)->summary);
}

void offer_flags(const char *typed, const struct cli_command *command)
{
	const struct cli_flag *flag;
	char word[64];

	for (size_t i = 0; (flag = cli_flag_at(command, i)); i++) {
		(void)snprintf(word, sizeof(word), "--%s", flag->name);
		offer(typed, word, flag->help);
		if (flag->letter && strlen(typed) > 1)
			offer(typed, (char[]){ '-', flag->letter, '\0' }, flag->help);
	}
}

static void offer_own_profiles(const char *typed)
{
	scoped_buffer path = { 0 };
	scoped_dir *dir =
		resolve_config("profiles", &path, IGNORED) < 0 ? NULL : opendir(path.data);

	for (struct dirent *entry; dir && (entry = readdir(dir));) {
		char *suffix = strrchr(entry->d_name, '.');

		if (suffix && strcmp(suffix, ".ini") == 0) {
			*suffix = '\0';
			offer_name(typed, entry->d_name, "your own");
		}
	}
}

void offer_profiles(const char *typed)
{
	offer_own_profiles(typed);
	for (const struct shipped_profile *profile = shipped_profiles; profile->name; profile++)
		offer(typed, profile->name, "built in");
}

static bool offer_sessions_of(const char *typed, const char *workspace, enum session_shelf shelf)
{
	scoped_session_list list = { 0 };
	bool any = false;

	(void)session_list(shelf, workspace, &list, IGNORED);
	for (size_t i = 0; i < list.count; i++)
		any |= offer_name(typed, list.items[i]->name, list.items[i]->workspace);
	return any;
}

void offer_sessions(const char *typed, const struct cli_args *args, enum session_shelf shelf)
{
	scoped_free char *workspace = NULL;

	if (cli_workspace(args, &workspace, IGNORED) < 0 ||
	    !offer_sessions_of(typed, workspace, shelf))
		offer_sessions_of(typed, NULL, shelf);
}

static int open_layer(const struct cli_args *args, struct session **session, struct layer **layer)
{
	return cli_find_session(args, SESSION_READ, session, IGNORED)
		       ?: session_try_attach(*session, SESSION_READ, IGNORED)
		       ?: layer_open(*session, SESSION_READ, layer, IGNORED);
}

void offer_snapshots(const char *typed, const struct cli_args *args)
{
	scoped_session *session = NULL;
	scoped_layer *layer = NULL;
	scoped_snapshot_list list = { 0 };

	if (open_layer(args, &session, &layer) < 0 || snapshots_of(layer, &list, IGNORED) < 0)
		return;
	for (size_t i = 0; i < list.count; i++)
		offer_name(typed, list.items[i].name, list.items[i].label);
}

/* The session chose these names. One must pass neither for shell syntax nor for a flag. */
static bool is_plain_path(const char *path)
{
	for (const char *c = path; *c; c++)
		if (!isalnum((unsigned char)*c) && !strchr("/._+@,-", *c))
			return false;
	return path[0] != '-';
}

/* Fills `word` with `path` up to the end of the name being typed. As in a shell, dot files hide. */
static bool next_step(const char *typed, const char *path, mode_t mode, struct buffer *word)
{
	const size_t known = strlen(typed);

	if (strncmp(path, typed, known) != 0 ||
	    (path[known] == '.' && (known == 0 || typed[known - 1] == '/')))
		return false;

	const size_t length = known + strcspn(path + known, "/");
	buffer_truncate(word, 0);
	return buffer_printf(word, "%.*s%s", (int)length, path,
			     path[length] || S_ISDIR(mode) ? "/" : "") == 0 &&
	       is_plain_path(word->data);
}

void offer_changes(const char *typed, const struct cli_args *args)
{
	scoped_free char *here = typed[0] == '/' ? strdup("") : getcwd(NULL, 0);
	scoped_session *session = NULL;
	scoped_layer *layer = NULL;
	scoped_changes *list = NULL;
	scoped_buffer word = { 0 }, last = { 0 };

	if (!here || open_layer(args, &session, &layer) < 0 ||
	    layer_load_changes(layer, &list, IGNORED) < 0)
		return;

	const size_t skip = strlen(here);
	for (size_t i = 0; i < list->count; i++) {
		const struct change *change = list->records[i];

		if (change->kind == CHANGE_NONE || strncmp(change->path, here, skip) != 0 ||
		    change->path[skip] != '/' ||
		    !next_step(typed, change->path + skip + (skip > 0), change_mode(change),
			       &word) ||
		    buffer_equal(&word, &last))
			continue;
		offer(typed, word.data, "");
		buffer_truncate(&last, 0);
		(void)buffer_add(&last, word.data, word.size);
	}
}
