#include "tests/unit/history/world.h"

#include <sched.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/syscall.h>

#include "base/io.h"
#include "base/path.h"
#include "base/tree.h"
#include "overlay/store/fsck/fsck.h"
#include "overlay/store/history.h"

#define TEXT_BYTES_MAX 4096
#define LINES 7

/* Filling each new layer's reserve in memory would take a fifth of the time. */
int fallocate(int fd, int mode, off_t offset, off_t len)
{
	if (mode == 0 && offset == 0 && lseek(fd, 0, SEEK_END) == 0)
		return ftruncate(fd, len);
	return (int)syscall(SYS_fallocate, fd, mode, offset, len);
}

static int amend(void *context, const struct buffer *amendment, struct buffer *findings,
		 struct error *err)
{
	return overlay_amend(((struct world *)context)->overlay, amendment, findings, err);
}

static int set_snapshot(void *context, const char *name, uint64_t revision, struct error *err)
{
	return overlay_set_snapshot(((struct world *)context)->overlay, name, revision, err);
}

static int pause_host(void *context, maybe_unused struct error *err)
{
	overlay_pause_host(((struct world *)context)->overlay);
	return 0;
}

static void resume_host(void *context)
{
	overlay_resume_host(((struct world *)context)->overlay);
}

static void open_layer(struct world *world, uint64_t revision)
{
	struct error err = { 0 };

	must(store_open(world->layer_fd, STORE_WRITE, &world->store, &err) == 0);
	must(revision == 0 || store_rewind(world->store, revision, &err) == 0);

	const struct overlay_config config = { .store = world->store,
					       .workspace = world->workspace,
					       .uid = getuid(),
					       .gid = getgid() };
	must(overlay_open(&config, &world->overlay, &err) == 0);
	world->session.store = world->store;
}

static int make_directory(const struct world *world, const char *name)
{
	char path[sizeof(world->workspace)];

	(void)snprintf(path, sizeof(path), "%s/%s", world->top, name);
	must(mkdir(path, 0700) == 0);
	return path_open(AT_FDCWD, path, O_RDONLY | O_DIRECTORY, 0);
}

static void write_own(const char *path, const char *text)
{
	scoped_fd fd = open(path, O_WRONLY | O_CLOEXEC);

	must(io_write(fd, text, strlen(text)) == 0);
}

void world_enter(void)
{
	char uid_map[32], gid_map[32];

	(void)snprintf(uid_map, sizeof(uid_map), "1000 %u 1", geteuid());
	(void)snprintf(gid_map, sizeof(gid_map), "1000 %u 1", getegid());
	must(unshare(CLONE_NEWUSER | CLONE_NEWNS) == 0);
	write_own("/proc/self/setgroups", "deny");
	write_own("/proc/self/uid_map", uid_map);
	write_own("/proc/self/gid_map", gid_map);
	must(mount("tmpfs", "/tmp", "tmpfs", 0, NULL) == 0);
	(void)umask(022);
}

void world_open(struct world *world, bool keeps_nodes)
{
	*world = (struct world){ "/tmp/scratchfs-model-XXXXXX", .keeps_nodes = keeps_nodes };
	must(mkdtemp(world->top));
	(void)snprintf(world->workspace, sizeof(world->workspace), "%s/work", world->top);
	world->workspace_fd = make_directory(world, "work");
	world->layer_fd = make_directory(world, "layer");
	world->session = (struct commit_session){
		.home_fd = make_directory(world, "store"),
		.dir_fd = make_directory(world, "session"),
		.id = "id",
		.name = "s",
		.workspace = world->workspace,
		.amend = amend,
		.set_snapshot = set_snapshot,
		.pause_host = pause_host,
		.resume_host = resume_host,
		.context = world,
	};
	open_layer(world, 0);
}

void world_close(struct world *world)
{
	overlay_close(world->overlay);
	store_close(world->store);
	close_fd_at(&world->workspace_fd);
	close_fd_at(&world->layer_fd);
	close_fd_at(&world->session.home_fd);
	close_fd_at(&world->session.dir_fd);
	must(tree_remove(AT_FDCWD, world->top) == 0);
}

void world_resume(struct world *world, uint64_t revision)
{
	must(overlay_sync(world->overlay, &(struct error){ 0 }) == 0);
	overlay_close(world->overlay);
	store_close(world->store);
	open_layer(world, revision);
}

uint64_t world_hold(struct world *world)
{
	struct error err = { 0 };
	uint64_t revision;

	must(overlay_freeze(world->overlay, &revision, &err) == 0);
	must(overlay_set_snapshot(world->overlay, amend_snapshot_name(revision).text + 1, revision,
				  &err) == 0);
	store_thaw(world->store, revision);
	return revision;
}

void world_fsck(struct world *world)
{
	scoped_fsck_report report = { 0 };
	struct error err = { 0 };
	uint64_t revision;

	must(overlay_freeze(world->overlay, &revision, &err) == 0);
	must(fsck_check(world->store, revision, &report, &err) == 0);
	store_thaw(world->store, revision);
	for (size_t i = 0; i < report.kept; i++)
		(void)fprintf(stderr, "%s: %s\n", report.problems[i].path, report.problems[i].what);
	must(report.count == 0);
}

/* ---- Files, on either side ---- */

/* A path, and in the session the node of its directory and its own, for as long as it is open. */
struct file {
	struct world *world;
	enum side side;
	const char *path, *name;
	struct node *dir, *node;
	struct stat st; /* its mode is 0 if nothing is there */
	bool has_dir;
};

static void release(const struct world *world, struct node *node)
{
	if (node && !world->keeps_nodes)
		overlay_forget(world->overlay, node, 1);
}

static void file_close(struct file *file)
{
	release(file->world, file->node);
	release(file->world, file->dir);
}
#define scoped_open_path scoped(file_close) struct file

/* As the kernel does, it asks again for attributes that it was not to keep. */
static void look_up(const struct world *world, struct node *dir, const char *name,
		    struct lookup_result *found)
{
	must(overlay_lookup(world->overlay, dir, name, found) == 0);
	if (found->node && found->validity == VALID_NOW)
		must(overlay_getattr(world->overlay, found->node, found) == 0);
}

static void find_inside(struct file *file)
{
	struct world *world = file->world;
	struct lookup_result found = { overlay_root(world->overlay), .st.st_mode = S_IFDIR };
	scoped_buffer full = { 0 };
	char *rest = NULL;

	must(buffer_printf(&full, "%s/%s", world->workspace, file->path) == 0);
	file->node = found.node;
	for (char *name = strtok_r(full.data, "/", &rest); name;
	     name = strtok_r(NULL, "/", &rest)) {
		if (!file->node || !S_ISDIR(found.st.st_mode))
			return;
		release(world, file->dir);
		file->dir = file->node;
		look_up(world, file->dir, name, &found);
		file->node = found.node;
	}
	file->has_dir = true;
	if (found.node)
		file->st = found.st;
}

static struct file file_open(struct world *world, enum side side, const char *path)
{
	const char *slash = strrchr(path, '/');
	struct file file = { world, side, path, slash ? slash + 1 : path };

	if (side == SESSION) {
		find_inside(&file);
		return file;
	}

	scoped_fd dir_fd =
		path_open_parent(world->workspace_fd, *path ? path : ".", O_PATH, &slash);
	file.has_dir = dir_fd >= 0;
	if (dir_fd < 0 || fstatat(dir_fd, slash, &file.st, AT_SYMLINK_NOFOLLOW) < 0)
		file.st.st_mode = 0;
	return file;
}

static void file_read(const struct file *file, struct buffer *text)
{
	const int dir_fd = file->world->workspace_fd;
	char bytes[TEXT_BYTES_MAX];
	ssize_t count;

	if (file->side == SESSION && S_ISLNK(file->st.st_mode)) {
		count = overlay_readlink(file->world->overlay, file->node, text);
	} else if (file->side == SESSION) {
		count = overlay_read(file->world->overlay, file->node, bytes, sizeof(bytes), 0);
	} else if (S_ISLNK(file->st.st_mode)) {
		count = readlinkat(dir_fd, file->path, bytes, sizeof(bytes));
	} else {
		scoped_fd fd = path_open(dir_fd, file->path, O_RDONLY, 0);
		count = io_read(fd, bytes, sizeof(bytes));
	}

	/* The host removed a file of which the session had changed only a name or attribute. */
	if (count == -ESTALE)
		must(buffer_add_string(text, "(lost)") == 0);
	else
		must(count >= 0 && buffer_add(text, bytes, (size_t)count) == 0);
}

static void file_make(struct file *file, mode_t mode, const char *target)
{
	const struct maker maker = { getuid(), getgid(), 022 };
	const int dir_fd = file->world->workspace_fd;
	struct lookup_result made;

	file->st.st_mode = mode;
	if (file->side == SESSION) {
		must(overlay_make(file->world->overlay, file->dir, file->name, mode, target, &maker,
				  &made) == 0);
		file->node = made.node;
	} else if (S_ISDIR(mode)) {
		must(mkdirat(dir_fd, file->path, mode & ALLPERMS) == 0);
	} else {
		must((target ? symlinkat(target, dir_fd, file->path)
			     : mknodat(dir_fd, file->path, mode, 0)) == 0);
	}
}

static void file_write(const struct file *file, const struct buffer *text)
{
	struct overlay *overlay = file->world->overlay;
	struct lookup_result result;

	if (file->side == SESSION) {
		must(overlay_setattr(overlay, file->node, SET_SIZE, &(struct stat){ 0 }, &result) ==
		     0);
		must(overlay_write(overlay, file->node, text->data, text->size, 0, 0) == 0);
		return;
	}

	scoped_fd fd = path_open(file->world->workspace_fd, file->path, O_WRONLY | O_TRUNC, 0);
	must(io_write(fd, text->data, text->size) == 0);
}

/* The names that the tests use are all there can be. */
static const char *const names[] = { "a", "b", "c", NULL };

static void join(struct buffer *path, const char *dir, const char *name)
{
	buffer_truncate(path, 0);
	must(buffer_printf(path, "%s%s%s", dir, *dir ? "/" : "", name) == 0);
}

/* A directory comes before what it holds. */
static void list_tree(struct world *world, enum side side, const char *top,
		      struct string_list *paths)
{
	scoped_buffer path = { 0 };

	must(string_list_add(paths, top));
	for (size_t i = 0; i < paths->count; i++) {
		scoped_open_path dir = file_open(world, side, paths->items[i]);

		for (size_t n = 0; S_ISDIR(dir.st.st_mode) && names[n]; n++) {
			join(&path, paths->items[i], names[n]);

			scoped_open_path file = file_open(world, side, path.data);
			must(!file.st.st_mode || string_list_add(paths, path.data));
		}
	}
}

static void remove_tree(struct world *world, enum side side, const char *top, struct buffer *texts)
{
	scoped_string_list paths = { 0 };

	list_tree(world, side, top, &paths);
	for (size_t i = paths.count; i-- > 0;) {
		scoped_open_path file = file_open(world, side, paths.items[i]);
		const bool is_dir = S_ISDIR(file.st.st_mode);

		if (side == HOST) {
			must(unlinkat(world->workspace_fd, file.path, is_dir ? AT_REMOVEDIR : 0) ==
			     0);
			continue;
		}

		if (texts && !is_dir)
			file_read(&file, texts);

		/* A name of the session's may have been hiding one that the host has made since. */
		const int r = (is_dir ? overlay_rmdir : overlay_unlink)(world->overlay, file.dir,
									file.name);
		must(r == 0 || r == -ENOTEMPTY);
	}
}

static struct file file_open_in(const struct file *dir, const char *path, const char *name)
{
	struct file file = { dir->world, dir->side, path, name };
	struct lookup_result found;

	if (dir->side == HOST) {
		if (fstatat(dir->world->workspace_fd, path, &file.st, AT_SYMLINK_NOFOLLOW) < 0)
			file.st.st_mode = 0;
		return file;
	}
	look_up(dir->world, dir->node, name, &found);
	file.node = found.node;
	if (found.node)
		file.st = found.st;
	return file;
}

/* NOLINTNEXTLINE(misc-no-recursion): a seed's few hundred operations bound the depth */
static void describe_directory(const struct file *dir, struct buffer *tree)
{
	scoped_buffer path = { 0 };

	for (const char *const *name = names; *name; name++) {
		join(&path, dir->path, *name);

		scoped_open_path file = file_open_in(dir, path.data, *name);
		scoped_buffer text = { 0 };

		if (!file.st.st_mode)
			continue;
		if (!S_ISDIR(file.st.st_mode))
			file_read(&file, &text);
		for (char *at = text.data; at && (at = strchr(at, '\n'));)
			*at = ' ';
		must(buffer_printf(tree, "%s %o %s\n", file.path, file.st.st_mode,
				   text.data ?: "") == 0);
		if (S_ISDIR(file.st.st_mode))
			describe_directory(&file, tree);
	}
}

void world_describe(struct world *world, enum side side, struct buffer *tree)
{
	if (side == SESSION)
		overlay_catch_up(world->overlay);

	scoped_open_path top = file_open(world, side, "");
	buffer_truncate(tree, 0);
	must(buffer_add_string(tree, "") == 0);
	describe_directory(&top, tree);
}

/* ---- Operations ---- */

/* Each line is unique, so that edits of different ones merge. */
static void write_new(const struct file *file, unsigned number)
{
	scoped_buffer text = { 0 };

	must(buffer_printf(&text, "<%u>\n", number) == 0);
	for (unsigned line = 1; line < LINES; line++)
		must(buffer_printf(&text, "%u.%u\n", number, line) == 0);
	file_write(file, &text);
}

static void edit_text(const struct file *file, unsigned number, struct buffer *edited)
{
	scoped_buffer text = { 0 };
	size_t at = 0;

	file_read(file, &text);
	for (unsigned skip = number % 3 * LINES / 2; skip > 0 && at < text.size; skip--)
		at += strcspn(text.data + at, "\n") + 1;
	at = at < text.size ? at : text.size;
	must(buffer_printf(edited, "%.*s<%u>\n%s", (int)at, text.data, number, text.data + at) ==
	     0);
}

static void edit(struct file *file, const struct operation *operation)
{
	scoped_buffer edited = { 0 };

	edit_text(file, operation->number, &edited);
	if (strstr(edited.data, "(lost)"))
		return;
	if (operation->kind == SAVE) { /* as an editor does, into a new file */
		remove_tree(file->world, file->side, file->path, NULL);

		scoped_open_path fresh = file_open(file->world, file->side, file->path);
		if (!fresh.st.st_mode) {
			file_make(&fresh, file->st.st_mode, NULL);
			file_write(&fresh, &edited);
		}
		return;
	}
	file_write(file, &edited);
}

static void give_name(const struct file *file, const struct operation *operation)
{
	struct world *world = file->world;
	scoped_open_path other = file_open(world, file->side, operation->other);
	const int fd = world->workspace_fd;
	struct lookup_result linked = { 0 };
	struct moves moves;

	if (!other.has_dir || path_is_within(other.path, file->path) ||
	    path_is_within(file->path, other.path))
		return;
	if (operation->kind == LINK && (other.st.st_mode || !S_ISREG(file->st.st_mode)))
		return;
	if (other.st.st_mode && S_ISDIR(other.st.st_mode) != S_ISDIR(file->st.st_mode))
		return;

	if (file->side == HOST)
		(void)(operation->kind == LINK ? linkat(fd, file->path, fd, other.path, 0)
					       : renameat(fd, file->path, fd, other.path));
	else if (operation->kind == LINK)
		(void)overlay_link(world->overlay, file->node, other.dir, other.name, &linked);
	else
		(void)overlay_rename(world->overlay, file->dir, file->name, other.dir, other.name,
				     0, &moves);
	release(world, linked.node);
}

static void set_attribute(const struct file *file, const struct operation *operation)
{
	const struct stat values = { .st_mode = file->st.st_mode ^ 010,
				     .st_mtim.tv_nsec = UTIME_NOW };
	const int fd = file->world->workspace_fd;
	struct lookup_result result;

	if (file->side == SESSION)
		must(overlay_setattr(file->world->overlay, file->node,
				     operation->kind == CHMOD ? SET_MODE : SET_MTIME, &values,
				     &result) == 0);
	else if (operation->kind == CHMOD)
		must(fchmodat(fd, file->path, values.st_mode & ALLPERMS, 0) == 0);
	else
		must(utimensat(fd, file->path, NULL, 0) == 0);
}

static void create(struct file *file, const struct operation *operation)
{
	char target[sizeof("<4294967295>")];

	(void)snprintf(target, sizeof(target), "<%u>", operation->number);
	if (operation->kind == MKDIR || operation->kind == REMOVE) {
		file_make(file, S_IFDIR | 0755, NULL);
	} else if (operation->kind == SYMLINK) {
		file_make(file, S_IFLNK | 0777, target);
	} else {
		file_make(file, S_IFREG | 0644, NULL);
		write_new(file, operation->number);
	}
}

void world_operate(struct world *world, enum side side, const struct operation *operation)
{
	scoped_open_path file = file_open(world, side, operation->path);
	const mode_t mode = file.st.st_mode;

	if (!file.has_dir)
		return;
	if (mode == 0)
		create(&file, operation);
	else if (operation->kind == REMOVE)
		remove_tree(world, side, file.path, operation->removed);
	else if (operation->kind == RENAME || operation->kind == LINK)
		give_name(&file, operation);
	else if ((operation->kind == CHMOD || operation->kind == TOUCH) && !S_ISLNK(mode))
		set_attribute(&file, operation);
	else if (operation->kind == WRITE && S_ISREG(mode))
		write_new(&file, operation->number);
	else if ((operation->kind == EDIT || operation->kind == SAVE) && S_ISREG(mode))
		edit(&file, operation);
}
