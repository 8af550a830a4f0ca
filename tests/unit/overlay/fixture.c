#include "tests/unit/overlay/fixture.h"

#include <string.h>

#include "base/io.h"
#include "base/path.h"
#include "base/tree.h"

#define TEXT_BYTES_MAX 256

static void open_overlay(struct fixture *fx)
{
	struct error err = { 0 };

	assert_int_equal(store_open(fx->layer_fd, STORE_WRITE, &fx->store, &err), 0);

	const struct overlay_config config = {
		.store = fx->store,
		.workspace = fx->workspace,
		.uid = getuid(),
		.gid = getgid(),
	};
	assert_int_equal(overlay_open(&config, &fx->overlay, &err), 0);
}

static int make_directory(const char *path)
{
	assert_int_equal(mkdir(path, 0700), 0);

	int fd = path_open(AT_FDCWD, path, O_RDONLY | O_DIRECTORY, 0);
	assert_true(fd >= 0);
	return fd;
}

int fixture_setup(void **state)
{
	struct fixture *fx = calloc(1, sizeof(*fx));
	char layer[sizeof(fx->workspace)];

	if (!fx || !mkdtemp(strcpy(fx->top, "/tmp/scratchfs-overlay-XXXXXX"))) {
		free(fx);
		return -1;
	}
	*state = fx;
	(void)snprintf(fx->workspace, sizeof(fx->workspace), "%s/work", fx->top);
	(void)snprintf(layer, sizeof(layer), "%s/layer", fx->top);
	fx->workspace_fd = make_directory(fx->workspace);
	fx->layer_fd = make_directory(layer);
	open_overlay(fx);
	return 0;
}

int fixture_teardown(void **state)
{
	scoped_free struct fixture *fx = *state;

	overlay_close(fx->overlay);
	store_close(fx->store);
	close_fd_at(&fx->workspace_fd);
	close_fd_at(&fx->layer_fd);
	buffer_free(&fx->text);
	return tree_remove(AT_FDCWD, fx->top);
}

void fixture_resume(struct fixture *fx)
{
	struct error err = { 0 };

	assert_int_equal(overlay_sync(fx->overlay, &err), 0);
	overlay_close(take_ptr(fx->overlay));
	store_close(take_ptr(fx->store));
	open_overlay(fx);
}

void host_put(const struct fixture *fx, const char *path, const char *text)
{
	if (!text) {
		assert_int_equal(mkdirat(fx->workspace_fd, path, 0755), 0);
		return;
	}

	scoped_fd fd = path_open(fx->workspace_fd, "new", O_WRONLY | O_CREAT | O_EXCL, 0644);
	assert_int_equal(io_write(fd, text, strlen(text)), 0);
	assert_int_equal(renameat(fx->workspace_fd, "new", fx->workspace_fd, path), 0);
}

struct fingerprint host_version(const struct fixture *fx, const char *path)
{
	struct stat st;

	if (fstatat(fx->workspace_fd, path, &st, AT_SYMLINK_NOFOLLOW) < 0)
		return (struct fingerprint){ 0 };
	return fingerprint_of(&st);
}

struct lookup_result inside_find(const struct fixture *fx, const char *path)
{
	char full[PATH_MAX];
	struct lookup_result found;

	(void)snprintf(full, sizeof(full), "%s/%s", fx->workspace, path);

	assert_int_equal(overlay_getattr(fx->overlay, overlay_root(fx->overlay), &found), 0);
	for (char *rest, *name = strtok_r(full, "/", &rest); name && found.node;
	     name = strtok_r(NULL, "/", &rest)) {
		struct node *dir = found.node;

		assert_int_equal(overlay_lookup(fx->overlay, dir, name, &found), 0);
		overlay_forget(fx->overlay, dir, 1);
	}
	return found;
}

static struct node *find_parent(const struct fixture *fx, const char *path, const char **ret_name)
{
	const char *slash = strrchr(path, '/');
	char parent[PATH_MAX];

	(void)snprintf(parent, sizeof(parent), "%.*s", slash ? (int)(slash - path) : 0, path);
	*ret_name = slash ? slash + 1 : path;

	struct node *dir = inside_find(fx, parent).node;
	assert_non_null(dir);
	return dir;
}

void inside_put(const struct fixture *fx, const char *path, const char *text)
{
	const struct maker maker = { getuid(), getgid(), 022 };
	const struct stat empty = { 0 };
	struct lookup_result file = inside_find(fx, path);
	const char *name;
	struct node *dir = find_parent(fx, path, &name);

	if (file.node)
		assert_int_equal(overlay_setattr(fx->overlay, file.node, SET_SIZE, &empty, &file),
				 0);
	else
		assert_int_equal(overlay_make(fx->overlay, dir, name,
					      text ? S_IFREG | 0666 : S_IFDIR | 0777, NULL, &maker,
					      &file),
				 0);
	if (text && *text)
		assert_int_equal(overlay_write(fx->overlay, file.node, text, strlen(text), 0, 0),
				 0);
}

const char *inside_read(struct fixture *fx, const char *path)
{
	struct node *node = inside_find(fx, path).node;

	if (!node)
		return "(absent)";
	buffer_free(&fx->text);

	ssize_t count = overlay_read(fx->overlay, node, buffer_extend(&fx->text, TEXT_BYTES_MAX),
				     TEXT_BYTES_MAX, 0);
	assert_in_range(count, 0, TEXT_BYTES_MAX);
	buffer_truncate(&fx->text, (size_t)count);
	return fx->text.data;
}

int inside_unlink(const struct fixture *fx, const char *path)
{
	const char *name;
	struct node *dir = find_parent(fx, path, &name);

	return overlay_unlink(fx->overlay, dir, name);
}

int inside_rename(const struct fixture *fx, const char *from, const char *to, unsigned flags)
{
	const char *from_name, *to_name;
	struct node *from_dir = find_parent(fx, from, &from_name);
	struct node *to_dir = find_parent(fx, to, &to_name);
	struct moves moved;

	return overlay_rename(fx->overlay, from_dir, from_name, to_dir, to_name, flags, &moved);
}
