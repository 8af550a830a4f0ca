/*
 * The kernel is told to cache no name or attribute, so the mount is as live as the view. It keeps a
 * file's pages only while it is open and its size and time stay the same.
 *
 * A session may have the mount's directory in its own tree, and whoever looks at it there may hold
 * what the view is waiting for. So the top directory's attributes never come from the view.
 */
#define FUSE_USE_VERSION 314

#include "session/api/run/mount_server.h"

#include <fuse.h>
#include <fuse_lowlevel.h>
#include <limits.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/uio.h>

#include "base/clock.h"
#include "base/path.h"
#include "fs/quirks.h"
#include "session/api/run/window.h"
#include "session/control/control.h"
#include "session/state/files.h"

/* Enough that one is left for the top directory while the others wait for the view. */
#define THREADS_MAX 1024
#define IDLE_THREADS_MAX 2

struct mount_server {
	struct session *session;
	struct window window;
	int caller_fd; /* told once the mount is served */
};

static const struct mount_server *current_server(void)
{
	return fuse_get_context()->private_data;
}

static int to_session_path(const char *name, struct buffer *path)
{
	if (!name)
		return -ESTALE;

	int r = buffer_add_string(path, current_server()->window.root);
	return r < 0 || !name[1] ? r : path_append(path, name + 1);
}

static int serve_getattr(const char *name, struct stat *st,
			 maybe_unused struct fuse_file_info *file)
{
	const struct mount_server *server = current_server();
	scoped_buffer path = { 0 };

	if (name && !name[1]) {
		const struct timespec created = timespec_from_ns(server->session->created_ns);

		*st = (struct stat){ .st_ino = FUSE_ROOT_ID,
				     .st_mode = S_IFDIR | 0755,
				     .st_nlink = 1,
				     .st_atim = created,
				     .st_mtim = timespec_from_ns(clock_ns(CLOCK_REALTIME)),
				     .st_ctim = created };
		return 0;
	}
	return to_session_path(name, &path)
		       ?: window_stat(&server->window, path.data, st, &(struct error){ 0 });
}

static int serve_readlink(const char *name, char *text, size_t size)
{
	scoped_buffer path = { 0 }, target = { 0 };

	int r = to_session_path(name, &path);
	if (r == 0)
		r = window_read_link(&current_server()->window, path.data, &target,
				     &(struct error){ 0 });
	if (r < 0)
		return r;
	if (target.size >= size)
		return -ENAMETOOLONG;
	memcpy(text, target.data, target.size + 1);
	return 0;
}

static int serve_open(const char *name, struct fuse_file_info *file)
{
	struct stat st;

	int r = serve_getattr(name, &st, NULL);
	if (r == 0)
		file->fh = st.st_ino;
	return r;
}

static int serve_read(const char *name, char *bytes, size_t size, off_t offset,
		      struct fuse_file_info *file)
{
	const struct view_range range = { file->fh, (uint64_t)offset, size };
	scoped_buffer path = { 0 }, data = { 0 };

	int r = to_session_path(name, &path);
	if (r == 0)
		r = view_read(current_server()->window.view, path.data, &range, &data,
			      &(struct error){ 0 });
	if (r < 0)
		return r == -ENOENT ? -ESTALE : r;
	if (data.size > 0)
		memcpy(bytes, data.data, data.size);
	return (int)data.size;
}

struct filler {
	fuse_fill_dir_t fill;
	void *entries;
};

static int fill_entry(void *context, const char *name, const struct stat *st)
{
	const struct filler *filler = context;

	return filler->fill(filler->entries, name, st, 0, 0) == 0 ? 0 : -ENOMEM;
}

static int serve_readdir(const char *name, void *entries, fuse_fill_dir_t fill,
			 maybe_unused off_t offset, maybe_unused struct fuse_file_info *file,
			 maybe_unused enum fuse_readdir_flags flags)
{
	struct filler filler = { fill, entries };
	scoped_buffer path = { 0 };

	if (fill_entry(&filler, ".", NULL) < 0 || fill_entry(&filler, "..", NULL) < 0)
		return -ENOMEM;
	return to_session_path(name, &path)
		       ?: window_list(&current_server()->window, path.data, fill_entry, &filler,
				      &(struct error){ 0 });
}

/* -ESTALE is what view_mount_is_stale() looks for. */
static int serve_statfs(maybe_unused const char *name, struct statvfs *fs)
{
	*fs = (struct statvfs){ .f_bsize = 4096, .f_namemax = NAME_MAX };
	return session_check_present(current_server()->session, &(struct error){ 0 }) == -ENOENT
		       ? -ESTALE
		       : 0;
}

static void *serve_init(struct fuse_conn_info *connection, struct fuse_config *config)
{
	connection->want &= ~(unsigned)FUSE_CAP_READDIRPLUS;
	config->entry_timeout = config->negative_timeout = config->attr_timeout = 0;
	config->use_ino = config->set_uid = config->set_gid = true;
	config->uid = getuid();
	config->gid = getgid();
	(void)message_send(current_server()->caller_fd, &(struct message){ 0 },
			   &(struct error){ 0 });
	return fuse_get_context()->private_data;
}

static const struct fuse_operations operations = {
	.init = serve_init,
	.getattr = serve_getattr,
	.readlink = serve_readlink,
	.open = serve_open,
	.read = serve_read,
	.readdir = serve_readdir,
	.statfs = serve_statfs,
};

static ssize_t read_device(int fd, void *buffer, size_t size, maybe_unused void *context)
{
	const ssize_t got = read(fd, buffer, size);

	if (got >= (ssize_t)sizeof(struct fuse_in_header))
		quirks_mend_request(buffer);
	return got;
}

static ssize_t write_device(int fd, struct iovec *parts, int count, maybe_unused void *context)
{
	return writev(fd, parts, count);
}

static int leave_caller(void)
{
	scoped_fd null_fd = open("/dev/null", O_RDWR | O_CLOEXEC);

	if (null_fd < 0 || setsid() < 0 || chdir("/") < 0)
		return negative_errno();
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (dup2(null_fd, fd) < 0)
			return negative_errno();
	(void)prctl(PR_SET_NAME, "scratchfs-view");
	return 0;
}

static int serve_until_unmounted(struct fuse *fuse, struct mount_server *server, struct error *err)
{
	static const struct fuse_custom_io io = { .writev = write_device, .read = read_device };
	struct fuse_session *device = fuse_get_session(fuse);
	scoped_view *view = NULL;

	int r = fuse_session_custom_io(device, &io, fuse_session_fd(device)) ?: leave_caller();
	if (r < 0 || fuse_set_signal_handlers(device) < 0)
		return error_set(err, r ?: errno, "detach the mount's server: %m");
	if (view_open(server->session, VIEW_GIVES_UP, &view, err) < 0)
		return error_result(err);
	server->window.view = view;

	struct fuse_loop_config *config = fuse_loop_cfg_create();
	if (!config)
		return error_no_memory(err);
	fuse_loop_cfg_set_max_threads(config, THREADS_MAX);
	fuse_loop_cfg_set_idle_threads(config, IDLE_THREADS_MAX);
	r = fuse_loop_mt(fuse, config);
	fuse_loop_cfg_destroy(config);
	fuse_remove_signal_handlers(device);
	return r < 0 ? error_set(err, r, "serve the mount: %m") : 0;
}

static int mount_and_serve(struct mount_server *server, enum view_scope scope, const char *dir,
			   struct error *err)
{
	scoped_buffer options = { 0 };

	if (buffer_printf(&options, "-oro,noexec,nosuid,nodev,subtype=" VIEW_SUBTYPE ",fsname=%s",
			  view_source_of(server->session, scope).text) < 0)
		return error_no_memory(err);

	char *argv[] = { program_invocation_short_name, options.data, NULL };
	struct fuse_args args = FUSE_ARGS_INIT(2, argv);
	struct fuse *fuse = fuse_new(&args, &operations, sizeof(operations), server);
	fuse_opt_free_args(&args);
	if (!fuse)
		return error_no_memory(err);

	int r = fuse_mount(fuse, dir);
	if (r == 0) {
		r = serve_until_unmounted(fuse, server, err);
		fuse_unmount(fuse);
	} else {
		error_because(err, "mount_refused");
		r = error_set(err, EIO, "could not mount on '%s'", dir);
	}
	fuse_destroy(fuse);
	return r;
}

_Noreturn static void become_server(struct session *session, enum view_scope scope, const char *dir,
				    int caller_fd)
{
	struct mount_server server = { session,
				       { .root = view_scope_root(scope, session) },
				       caller_fd };
	struct error err = { 0 };

	if (mount_and_serve(&server, scope, dir, &err) == 0)
		exit(EXIT_SUCCESS);
	(void)message_send_error(caller_fd, &err);
	exit(EXIT_FAILURE);
}

int view_server_start(struct session *session, enum view_scope scope, const char *dir,
		      struct error *err)
{
	scoped_message ready = { 0 };
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return error_set(err, errno, "start the mount's server: %m");

	scoped_fd ours = ends[0];
	scoped_fd theirs = ends[1];

	(void)fflush(NULL);
	pid_t pid = fork();
	if (pid < 0)
		return error_set(err, errno, "start the mount's server: %m");
	if (pid == 0)
		become_server(session, scope, dir, theirs);
	close_fd_at(&theirs);

	int r = message_receive_reply(ours, &ready, err);
	if (r < 0)
		return r == -ECONNRESET ? error_set(err, r, "the mount's server has died") : r;

	/* This gives the kernel the top directory's mode, which sessions take from its cache. */
	if (stat(dir, &(struct stat){ 0 }) < 0)
		return error_set(err, errno, "reach the mount's server on '%s': %m", dir);
	return 0;
}
