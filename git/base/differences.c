/* Where a session that holds is shown something other than what the host has now. */
#include "base/path.h"
#include "base/relative.h"
#include "base/tree.h"
#include "git/base/internal.h"

static int compare_directory(struct git_base *base, struct buffer *path, struct buffer *pairs);

static int add_name(const struct tree_entry *entry, void *names)
{
	return buffer_add(names, entry->name, strlen(entry->name) + 1) ?: TREE_SKIP;
}

static int add_names(const struct buffer *names, struct string_list *list)
{
	for (size_t at = 0; at < names->size; at += strlen(names->data + at) + 1)
		if (!string_list_add(list, names->data + at))
			return -ENOMEM;
	return 0;
}

static int add_difference(struct git_base *base, const char *path, const struct base_file *held,
			  struct buffer *pairs)
{
	scoped_buffer substitute = { 0 };

	int r = held->kind == BASE_IS_FILE || held->kind == BASE_IS_DIRECTORY
			? blobs_provide(base, path_beneath(path, base->tree), held, &substitute)
			: 0;
	return r ?: buffer_printf(pairs, "%s%c%s%c", path, 0, substitute.data ?: "", 0);
}

static int compare_path(struct git_base *base, struct buffer *path, struct buffer *pairs)
{
	struct fingerprint host;
	struct base_file held;

	(void)git_host_stat(AT_FDCWD, path->data, &host);
	const int differs = base_files_compare(base, path->data, &host, &held);
	const int r = differs > 0 ? add_difference(base, path->data, &held, pairs) : differs;
	if (r < 0 || !(differs ? held.kind == BASE_IS_DIRECTORY : S_ISDIR(host.mode)) ||
	    trees_holder_in(base->overlay, path->data) != base ||
	    base_files_follow(base, path->data, S_IFDIR))
		return r;
	return compare_directory(base, path, pairs);
}

static int compare_directory(struct git_base *base, struct buffer *path, struct buffer *pairs)
{
	const size_t length = path->size;
	scoped_string_list both = { 0 };
	scoped_buffer names = { 0 };

	if (length >= PATH_MAX)
		return 0;
	int r = tree_walk(AT_FDCWD, path->data, add_name, &names);
	if (r < 0 && r != -EACCES && !path_leads_nowhere(r))
		return r;
	r = add_names(&names, &both) ?: base_files_list(base, path->data, &names) ?: add_names(&names, &both);
	string_list_sort_unique(&both);
	for (size_t i = 0; r == 0 && i < both.count; i++) {
		r = path_append(path, both.items[i]) ?: compare_path(base, path, pairs);
		buffer_truncate(path, length);
	}
	return r;
}

int git_base_list_substitutes(struct overlay *overlay, struct buffer *pairs, struct error *err)
{
	scoped_atomic_tree(overlay);

	bases_each(base, overlay->git->bases) {
		scoped_buffer path = { 0 };

		int r = base_holds(base) ? buffer_add_string(&path, base->tree)
						   ?: compare_directory(base, &path, pairs)
					 : 0;
		if (r < 0)
			return error_set(err, r, "compare the session's base with '%s': %m",
					 base->tree);
	}
	return trees_are_held(overlay);
}
