/* entries.h - what the commands that list and take back entries of the history share. */
#pragma once

#include "session/api/history/history.h"
#include "tools/cli/cli.h"
#include "tools/cli/json.h"

/* That of the live session with this name, if there is one; else the command line's. */
int entries_find_workspace(const struct cli_args *args, const char *session, char **ret,
			   struct error *err);

/* Points into `path`: what follows the workspace, if it lies beneath that. */
const char *entry_shorten(const char *workspace, const char *path);

json_t *entry_json(const struct history_entry *entry);

/* An array of objects, each with "path". */
json_t *entry_paths_json(const struct string_list *paths);
