#include "session/api/run/mount.h"

#include <string.h>

#include "base/path.h"
#include "base/relative.h"
#include "policy/load/resolve.h"
#include "policy/policy.h"
#include "session/api/run/mount_server.h"
#include "session/api/run/window.h"

static int find_directory(const char *text, struct buffer *dir, struct error *err)
{
	scoped_buffer absolute = { 0 };

	if (resolve_absolute(text, NULL, &absolute, err) < 0)
		return error_result(err);

	int r = resolve_path(absolute.data, RESOLVE_ALL, dir);
	return r < 0 ? error_set(err, r, "resolve '%s': %m", text) : 0;
}

/* The session could take the directory away, and put files of its own where the mount was. */
static int check_not_granted(const struct session *session, const char *dir, struct error *err)
{
	scoped_policy *policy = NULL;

	if (session_load_policy(session, &policy, err) < 0)
		return error_result(err);
	if (policy_route(policy, dir) != ROUTE_HOST)
		return 0;
	error_because(err, "mount_in_grant");
	return error_set(err, EINVAL, "session '%s' can write to '%s'", session->name, dir);
}

/* So that a session that cannot be read fails here, with its reason. */
static int try_view(struct session *session, const char *root, struct error *err)
{
	scoped_view *view = NULL;
	struct stat st;

	return view_open(session, VIEW_WAITS, &view, err) ?: view_stat(view, root, &st, err);
}

static int check_unmounted(const char *dir, struct error *err)
{
	scoped_mountinfo mounts = { 0 };

	if (view_mounts_load(&mounts, err) < 0)
		return error_result(err);

	const struct mount_entry *mount = view_mounts_find(&mounts, dir);
	if (!mount)
		return 0;
	if (view_mount_is_stale(mount))
		return view_mount_remove(mount, err);
	error_because(err, "mounted_already");
	return error_set(err, EEXIST, "a session is mounted on '%s' already", dir);
}

static int make_empty_directory(const char *path, struct error *err)
{
	if (mkdir(path, 0700) < 0 && errno != EEXIST)
		return error_set(err, errno, "make '%s': %m", path);

	scoped_dir *dir = opendir(path);
	if (!dir)
		return error_set(err, errno, "open '%s': %m", path);
	for (const struct dirent *entry; (entry = readdir(dir));)
		if (path_is_name(entry->d_name))
			return error_set(err, ENOTEMPTY,
					 "'%s' is not empty, and a mount would cover its files",
					 path);
	return 0;
}

int api_mount(struct session *session, const struct mount_request *request, struct buffer *dir,
	      struct error *err)
{
	if (find_directory(request->directory, dir, err) < 0 ||
	    check_not_granted(session, dir->data, err) < 0 ||
	    try_view(session, view_scope_root(request->scope, session), err) < 0 ||
	    check_unmounted(dir->data, err) < 0 || make_empty_directory(dir->data, err) < 0)
		return error_result(err);
	return view_server_start(session, request->scope, dir->data, err);
}

int api_unmount(const char *directory, struct buffer *dir, struct error *err)
{
	scoped_mountinfo mounts = { 0 };

	if (find_directory(directory, dir, err) < 0 || view_mounts_load(&mounts, err) < 0)
		return error_result(err);

	const struct mount_entry *mount = view_mounts_find(&mounts, dir->data);
	if (!mount)
		return error_set(err, ENOENT, "no session of yours is mounted on '%s'", dir->data);
	return view_mount_remove(mount, err);
}

/* The latest that is still served, or NULL. */
static const char *find_mount(const struct mountinfo *mounts, const struct session *session,
			      enum view_scope scope)
{
	const struct view_source source = view_source_of(session, scope);

	for (size_t i = mounts->count; i-- > 0;)
		if (strcmp(mounts->entries[i].source, source.text) == 0 &&
		    !view_mount_is_stale(&mounts->entries[i]))
			return mounts->entries[i].point;
	return NULL;
}

static int map_path(const struct session *session, const char *path, struct buffer *mapped,
		    struct error *err)
{
	scoped_mountinfo mounts = { 0 };

	if (view_mounts_load(&mounts, err) < 0)
		return error_result(err);

	for (enum view_scope scope = 0; scope < VIEW_SCOPES; scope++) {
		const char *root = view_scope_root(scope, session);
		const char *dir = find_mount(&mounts, session, scope);

		if (!dir || window_excludes(root, path))
			continue;

		const char *rest = path_beneath(path, root);
		if (buffer_add_string(mapped, dir) < 0 || (*rest && path_append(mapped, rest) < 0))
			return error_no_memory(err);
		return 0;
	}

	if (window_excludes("/", path))
		error_because(err, "never_mounted");
	else
		error_because(err, path_is_within(path, session->workspace)
					   ? "not_mounted"
					   : "outside_not_mounted");
	return error_set(err, ENOENT, "no mount of session '%s' shows '%s'", session->name, path);
}

int api_path(struct session *session, const char *path, struct buffer *mapped, struct error *err)
{
	scoped_buffer absolute = { 0 }, resolved = { 0 };
	scoped_view *view = NULL;

	if (resolve_absolute(path, NULL, &absolute, err) < 0 ||
	    view_open(session, VIEW_WAITS, &view, err) < 0 ||
	    view_resolve(view, absolute.data, &resolved, err) < 0)
		return error_result(err);
	return map_path(session, resolved.data, mapped, err);
}
