#include "journal/changes/linked.h"

#include <ar.h>
#include <elf.h>
#include <string.h>

#include "base/clock.h"
#include "base/io.h"
#include "base/path.h"
#include "base/tree.h"
#include "journal/changes/makefile.h"
#include "journal/changes/regenerable.h"

struct linked_search {
	int64_t since_ns;
	bool has_build_file;
	struct string_list written, targets;
};

static void linked_search_free(struct linked_search *search)
{
	string_list_free(&search->written);
	string_list_free(&search->targets);
}

static int visit(const struct tree_entry *entry, void *context)
{
	struct linked_search *search = context;

	if (S_ISDIR(entry->st.st_mode)) {
		if (strcmp(entry->name, ".git") == 0 ||
		    provenance_of(entry->path, PROVENANCE_UNKNOWN, true) == PROVENANCE_TOOL)
			return TREE_SKIP;
		return tree_skip_unreadable(entry);
	}
	if (!S_ISREG(entry->st.st_mode) || entry->name[0] == '.')
		return 0;
	if (timespec_to_ns(entry->st.st_mtim) > search->since_ns &&
	    !string_list_add(&search->written, entry->path))
		return -ENOMEM;
	if (!makefile_is_named(entry->name))
		return 0;
	search->has_build_file = true;
	return makefile_add_targets(entry, TARGETS_OF_LISTS, &search->targets);
}

static bool is_program_or_library(const char *path)
{
	scoped_fd fd = path_open(AT_FDCWD, path, O_RDONLY | O_NONBLOCK, 0);
	char start[SARMAG];

	return fd >= 0 && io_read(fd, start, sizeof(start)) == sizeof(start) &&
	       !name_is_one_of(path, NAMES("*.o")) &&
	       (memcmp(start, ELFMAG, SELFMAG) == 0 || memcmp(start, ARMAG, SARMAG) == 0);
}

int linked_list(const char *workspace, int64_t since_ns, struct string_list *paths)
{
	scoped(linked_search_free) struct linked_search search = { since_ns };

	int r = tree_walk(AT_FDCWD, workspace, visit, &search);
	if (r < 0 || !search.has_build_file)
		return path_leads_nowhere(r) ? 0 : r;

	string_list_sort_unique(&search.targets);
	for (size_t i = 0; i < search.written.count; i++) {
		const char *path = search.written.items[i];

		if ((string_list_has_sorted(&search.targets, strrchr(path, '/') + 1) ||
		     is_program_or_library(path)) &&
		    !string_list_add(paths, path))
			return -ENOMEM;
	}
	return 0;
}
