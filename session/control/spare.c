#include "session/control/spare.h"

#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/codec.h"
#include "base/path.h"
#include "base/text.h"
#include "policy/policy.h"
#include "session/control/context.h"
#include "session/control/socket.h"
#include "session/state/files.h"

#define SPARES_MAX 4

uint64_t spare_key(const struct policy *policy, uint64_t context)
{
	uint64_t key = context_add_identity(context, policy_terms(policy)->workspace);

	settings_each(policy_settings(policy), setting)
		key = checksum(setting->text, strlen(setting->text), key);
	return key;
}

static DIR *list_spares(int home_fd)
{
	scoped_fd fd = path_open(home_fd, SPARE_DIR, O_RDONLY | O_DIRECTORY, 0);

	return take_fd_as_dir(&fd);
}

static const char *next_spare(DIR *dir)
{
	for (const struct dirent *entry; dir && (entry = readdir(dir));)
		if (path_is_name(entry->d_name))
			return entry->d_name;
	return NULL;
}

/* False if there is room already. */
static bool dismiss_earliest(int home_fd)
{
	scoped_dir *dir = list_spares(home_fd);
	int64_t earliest_ns = INT64_MAX;
	char earliest[NAME_MAX + 1] = "";
	size_t count = 0;
	struct stat st;

	for (const char *name; (name = next_spare(dir)); count++) {
		if (fstatat(dirfd(dir), name, &st, AT_SYMLINK_NOFOLLOW) < 0 ||
		    timespec_to_ns(st.st_mtim) >= earliest_ns)
			continue;
		earliest_ns = timespec_to_ns(st.st_mtim);
		strcpy(earliest, name);
	}
	return count > SPARES_MAX && (unlinkat(dirfd(dir), earliest, 0) == 0 || errno == ENOENT) &&
	       *earliest;
}

int spare_listen(const struct session *session, uint64_t key, struct spare_socket *ret,
		 struct error *err)
{
	(void)snprintf(ret->name, sizeof(ret->name), "%016" PRIx64 "%s", key, session->id);
	(void)mkdirat(session->home_fd, SPARE_DIR, 0700);
	ret->dir_fd = path_open(session->home_fd, SPARE_DIR, O_RDONLY | O_DIRECTORY, 0);
	if (ret->dir_fd < 0)
		return error_set(err, ret->dir_fd, "open '" SPARE_DIR "' in the store: %m");
	if (control_listen(ret->dir_fd, ret->name, &ret->fd, err) < 0)
		return error_result(err);
	while (dismiss_earliest(session->home_fd))
		;
	return 0;
}

bool spare_is_dismissed(const struct spare_socket *socket)
{
	return faccessat(socket->dir_fd, socket->name, F_OK, 0) < 0;
}

void spare_socket_close(struct spare_socket *socket)
{
	if (socket->dir_fd >= 0)
		(void)unlinkat(socket->dir_fd, socket->name, 0);
	close_fd_at(&socket->fd);
	close_fd_at(&socket->dir_fd);
}

int spare_connect(int home_fd, uint64_t key, pid_t *ret_pid)
{
	scoped_dir *dir = list_spares(home_fd);
	char prefix[SESSION_ID_LENGTH + 1];
	int fd = -1;

	(void)snprintf(prefix, sizeof(prefix), "%016" PRIx64, key);
	for (const char *name; fd < 0 && (name = next_spare(dir));)
		if (starts_with(name, prefix) &&
		    control_connect(dirfd(dir), name, &fd, ret_pid, &(struct error){ 0 }) < 0)
			(void)unlinkat(dirfd(dir), name, 0); /* its daemon was killed */
	return fd;
}

void spares_dismiss(int home_fd)
{
	scoped_dir *dir = list_spares(home_fd);

	for (const char *name; (name = next_spare(dir));)
		(void)unlinkat(dirfd(dir), name, 0);
}
