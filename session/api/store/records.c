#include "session/api/store/records.h"

#include <string.h>

#include "base/io.h"
#include "base/path.h"
#include "base/replace.h"
#include "base/tree.h"
#include "session/state/files.h"

#define RECORD_BYTES_MAX (PATH_MAX + 1024)

struct record_search {
	const char *workspace, *name;
	bool repair, has_found;
};

static bool is_wanted(const struct record_search *search, const struct fields *record)
{
	const char *workspace = fields_string(record, "workspace") ?: "";
	const char *name = fields_string(record, "name") ?: "";

	return strcmp(workspace, search->workspace) == 0 ||
	       (search->name && strcmp(name, search->name) == 0);
}

static int examine_record(const struct tree_entry *entry, void *context)
{
	struct record_search *search = context;
	scoped_fd dir_fd = path_open(entry->dir_fd, entry->name, O_RDONLY | O_DIRECTORY, 0);
	scoped_fd fd = dir_fd < 0 ? dir_fd : path_open(dir_fd, METADATA_FILE, O_RDONLY, 0);
	scoped_fields record = { 0 };

	if (fd < 0 || io_read_all(fd, RECORD_BYTES_MAX, &record.bytes) < 0 ||
	    !fields_mend_one_byte(&record) || !is_wanted(search, &record))
		return TREE_SKIP;
	search->has_found = true;
	if (!search->repair)
		return TREE_SKIP;
	return replace_file(dir_fd, METADATA_FILE, record.bytes.data, record.bytes.size)
		       ?: TREE_SKIP;
}

int records_examine(int home_fd, const char *workspace, const char *name, bool repair,
		    struct error *err)
{
	struct record_search search = { workspace, name, repair };

	int r = tree_walk(home_fd, LIVE_DIR, examine_record, &search);
	if (r == 0 || r == -ENOENT)
		r = tree_walk(home_fd, DISCARDED_DIR, examine_record, &search);
	if (r < 0 && r != -ENOENT)
		return error_set(err, r, "check the sessions' records: %m");
	return search.has_found;
}
