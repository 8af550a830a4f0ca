/* The store's own directory. */
#include <fcntl.h>
#include <pwd.h>
#include <string.h>
#include <sys/stat.h>

#include "base/array.h"
#include "session/state/files.h"

static const char *absolute_variable(const char *name)
{
	const char *value = getenv(name);

	return value && value[0] == '/' ? value : NULL;
}

/* NULL on failure. */
static char *home_path(struct error *err)
{
	const char *state = absolute_variable("XDG_STATE_HOME");
	const char *base = state ? state : absolute_variable("HOME");
	char *path;

	if (!base) {
		const struct passwd *user = getpwuid(geteuid());

		base = user ? user->pw_dir : NULL;
	}
	if (!base || base[0] != '/') {
		error_because(err, "store_unusable");
		error_format(err, EINVAL, "there is no home directory to keep sessions in");
		return NULL;
	}
	if (asprintf(&path, "%s%s/scratchfs", base, state ? "" : "/.local/state") < 0) {
		(void)error_no_memory(err);
		return NULL;
	}
	return path;
}

int session_home_path(char **ret, struct error *err)
{
	*ret = home_path(err);
	return *ret ? 0 : error_result(err);
}

static int make_with_parents(char *path, struct error *err)
{
	for (char *end = path; *end;) {
		end = strchrnul(end + 1, '/');

		char saved = *end;
		*end = '\0';
		if (mkdir(path, 0700) < 0 && errno != EEXIST) {
			error_because(err, "store_unusable");
			return error_set(err, errno, "create the store: make '%s': %m", path);
		}
		*end = saved;
	}
	return 0;
}

static int check_private(const char *path, const struct stat *st, struct error *err)
{
	if (st->st_uid != geteuid()) {
		error_because(err, geteuid() == 0 ? "store_of_sudoer" : "store_of_another");
		return error_set(err, EACCES, "the store '%s' belongs to uid %u, not to you", path,
				 st->st_uid);
	}
	if (st->st_mode & (S_IWGRP | S_IWOTH)) {
		error_because(err, "store_not_private");
		return error_set(err, EACCES, "other users can write to the store '%s'", path);
	}
	if ((st->st_mode & (S_IRWXG | S_IRWXO)) && chmod(path, 0700) < 0)
		return error_set(err, errno, "make the store '%s' private: %m", path);
	return 0;
}

static int open_private(const char *path, int *ret_fd, struct error *err)
{
	scoped_fd fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	int code = errno;
	struct stat st;

	/* The owner is the better explanation of a directory that does not open. */
	if ((fd < 0 ? stat(path, &st) : fstat(fd, &st)) == 0 && S_ISDIR(st.st_mode)) {
		int r = check_private(path, &st, err);
		if (r < 0)
			return r;
	}
	if (fd < 0) {
		error_because(err, "store_unusable");
		return error_set(err, code, "open the store '%s': %m", path);
	}
	*ret_fd = take_fd(&fd);
	return 0;
}

static int make_shelves(int home_fd, const char *path, struct error *err)
{
	static const char *const shelves[] = { LIVE_DIR, DISCARDED_DIR, TMP_DIR };

	for (size_t i = 0; i < ARRAY_SIZE(shelves); i++) {
		if (mkdirat(home_fd, shelves[i], 0700) < 0 && errno != EEXIST) {
			error_because(err, "store_unusable");
			return error_set(err, errno, "write to the store '%s': %m", path);
		}
	}
	return 0;
}

int home_open(enum home_absence absence, int *ret_fd, struct error *err)
{
	scoped_free char *path = home_path(err);
	scoped_fd fd = -1;

	if (!path)
		return error_result(err);
	if (access(path, F_OK) < 0 && errno == ENOENT) {
		if (absence == HOME_MAY_BE_ABSENT) {
			*ret_fd = -1;
			return 0;
		}
		if (make_with_parents(path, err) < 0)
			return error_result(err);
	}
	if (open_private(path, &fd, err) < 0 ||
	    (absence == HOME_CREATE && make_shelves(fd, path, err) < 0))
		return error_result(err);
	*ret_fd = take_fd(&fd);
	return 0;
}

int session_open_home(int *ret_fd, struct error *err)
{
	return home_open(HOME_MAY_BE_ABSENT, ret_fd, err);
}
