#include "session/api/run/window.h"

#include <limits.h>
#include <string.h>

#include "base/array.h"
#include "base/path.h"
#include "base/relative.h"
#include "policy/load/resolve.h"

static int left_out(const char *path, struct error *err)
{
	return error_set(err, ENOENT, "a mount does not show '%s'", path);
}

bool window_excludes(const char *root, const char *path)
{
	if (!path_is_within(path, root) ||
	    (resolve_is_kernel_path(path) && !resolve_is_kernel_path(root)))
		return true;

	for (const char *name = path_beneath(path, root); *name;) {
		size_t length = strcspn(name, "/");

		if (length == strlen(".git") && strncasecmp(name, ".git", length) == 0)
			return true;
		name += length + (name[length] == '/');
	}
	return false;
}

/* WINDOW1: git also takes any directory for a repository that has HEAD beside one of these. */
static int check_head(const struct window *window, const char *path, struct error *err)
{
	static const char *const companions[] = { "refs", "commondir" };
	const char *name = strrchr(path, '/') + 1;

	for (size_t i = 0; strcmp(name, "HEAD") == 0 && i < ARRAY_SIZE(companions); i++) {
		scoped_buffer other = { 0 };
		struct stat st;

		if (buffer_printf(&other, "%.*s%s", (int)(name - path), path, companions[i]) < 0)
			return error_no_memory(err);

		int r = view_stat(window->view, other.data, &st, err);
		if (r != -ENOENT)
			return r < 0 ? r : left_out(path, err);
	}
	return 0;
}

int window_read_link(const struct window *window, const char *path, struct buffer *target,
		     struct error *err)
{
	scoped_buffer end = { 0 }, dir = { 0 };

	int r = view_resolve(window->view, path, &end, err);
	if (r < 0 && r != -ELOOP)
		return r;
	if (r < 0 || window_excludes(window->root, end.data))
		return left_out(path, err);

	if (buffer_add_string(&dir, path) < 0)
		return error_no_memory(err);
	path_go_up(&dir);
	if (path_add_relative(target, end.data, dir.data) < 0)
		return error_no_memory(err);
	return target->size < PATH_MAX ? 0 : left_out(path, err);
}

/* Turns the session's attributes of a file into the window's. */
static int admit(const struct window *window, const char *path, struct stat *st, struct error *err)
{
	scoped_buffer target = { 0 };

	if (window_excludes(window->root, path) ||
	    !(S_ISREG(st->st_mode) || S_ISDIR(st->st_mode) || S_ISLNK(st->st_mode)))
		return left_out(path, err);
	st->st_mode &= ~(mode_t)(S_ISUID | S_ISGID);

	int r = check_head(window, path, err);
	if (r < 0 || !S_ISLNK(st->st_mode))
		return r;
	r = window_read_link(window, path, &target, err);
	st->st_size = (off_t)target.size;
	return r;
}

int window_stat(const struct window *window, const char *path, struct stat *ret, struct error *err)
{
	int r = view_stat(window->view, path, ret, err);

	return r < 0 ? r : admit(window, path, ret, err);
}

struct window_listing {
	const struct window *window;
	const char *dir;
	int (*visit)(void *context, const char *name, const struct stat *st);
	void *context;
};

static int list_entry(void *context, const char *name, const struct stat *st)
{
	const struct window_listing *listing = context;
	scoped_buffer path = { 0 };
	struct stat shown = *st;

	if (buffer_add_string(&path, listing->dir) < 0 || path_append(&path, name) < 0)
		return -ENOMEM;

	int r = admit(listing->window, path.data, &shown, &(struct error){ 0 });
	if (r < 0)
		return r == -ENOENT ? 0 : r;
	return listing->visit(listing->context, name, &shown);
}

int window_list(const struct window *window, const char *path,
		int (*visit)(void *context, const char *name, const struct stat *st), void *context,
		struct error *err)
{
	struct window_listing listing = { window, path, visit, context };

	return view_list(window->view, path, list_entry, &listing, err);
}
