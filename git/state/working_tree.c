#include "git/state/working_tree.h"

#include <string.h>

#include "base/path.h"
#include "base/relative.h"
#include "git/config/config.h"
#include "git/format/host.h"

bool git_is_tree_of(const char *repository, const char *prefix, const char *tree)
{
	scoped_buffer git_dir = { 0 };

	return git_workspace_git_dir(tree, &git_dir) > 0 && buffer_add_string(&git_dir, "/") == 0 &&
	       path_is_within(git_dir.data, repository) &&
	       strcmp(git_dir.data + strlen(repository) + 1, prefix) == 0;
}

/* A linked worktree's directory says where its ".git" is, and a submodule's settings do. */
static int guess_tree(const char *repository, const char *prefix, struct buffer *tree)
{
	scoped_git_settings settings = { 0 };
	scoped_buffer path = { 0 }, link = { 0 };

	if (buffer_printf(tree, "%s/%s", repository, prefix) < 0 ||
	    buffer_printf(&path, "%s%s", tree->data, prefix[0] ? "gitdir" : "config") < 0)
		return -ENOMEM;
	if (prefix[0] && git_host_read(AT_FDCWD, path.data, &link) == 0 && link.size > 0) {
		buffer_truncate(tree, link.data[0] == '/' ? 0 : tree->size);
		if (buffer_add_string(tree, link.data) < 0)
			return -ENOMEM;
		path_go_up(tree);
		return 0;
	}
	if (!prefix[0] && strstr(repository, "/modules/"))
		(void)git_settings_read(path.data, &settings, &(struct error){ 0 });

	const char *set = git_settings_get(&settings, "core.worktree") ?: "..";
	buffer_truncate(tree, set[0] == '/' ? 0 : tree->size);
	return buffer_add_string(tree, set);
}

int git_find_tree(const char *repository, const char *prefix, char **ret)
{
	scoped_buffer guess = { 0 };

	if (guess_tree(repository, prefix, &guess) < 0)
		return -ENOMEM;

	scoped_free char *tree = realpath(guess.data, NULL);
	*ret = tree && git_is_tree_of(repository, prefix, tree) ? take_ptr(tree) : NULL;
	return 0;
}
