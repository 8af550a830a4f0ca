#include "tools/cli/history/entries.h"

#include <inttypes.h>
#include <string.h>

#include "base/path.h"
#include "tools/cli/select.h"

int entries_find_workspace(const struct cli_args *args, const char *session, char **ret,
			   struct error *err)
{
	scoped_session *live = NULL;

	if (!session || session_open(session, &live, &(struct error){ 0 }) < 0)
		return cli_workspace(args, ret, err);
	*ret = strdup(live->workspace);
	return *ret ? 0 : error_no_memory(err);
}

const char *entry_shorten(const char *workspace, const char *path)
{
	const size_t length = strlen(workspace);

	return path_is_within(path, workspace) && path[length] == '/' ? path + length + 1 : path;
}

json_t *entry_paths_json(const struct string_list *paths)
{
	json_t *array = json_array();

	for (size_t i = 0; i < paths->count; i++) {
		json_t *object = json_object();

		cli_json_set_path(object, "path", paths->items[i]);
		json_array_append_new(array, object);
	}
	return array;
}

json_t *entry_json(const struct history_entry *entry)
{
	return json_pack("{so ss so so so so sb sI so}", "id", json_sprintf("%" PRIu64, entry->id),
			 "action", history_action_name(entry->action), "session",
			 cli_json_text(entry->session_name), "session_id",
			 cli_json_text(entry->session_id), "time", cli_json_time(entry->time_ns),
			 "label", cli_json_text(entry->label), "whole_session",
			 entry->whole_session, "count", (json_int_t)entry->count, "paths",
			 entry_paths_json(&entry->paths));
}
