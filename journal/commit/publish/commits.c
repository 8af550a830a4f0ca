#include "journal/commit/publish/commits.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/path.h"
#include "base/tree.h"

int commits_open(int dir_fd, const char *name, int *ret_fd)
{
	int fd = path_open(dir_fd, name, O_RDONLY | O_DIRECTORY, 0);

	if (fd < 0)
		return fd;
	*ret_fd = fd;
	return 0;
}

int commits_make(int dir_fd, const char *name, int *ret_fd)
{
	if ((mkdirat(dir_fd, name, S_IRWXU) < 0 && errno != EEXIST) || fsync(dir_fd) < 0)
		return negative_errno();
	return commits_open(dir_fd, name, ret_fd);
}

struct kept_name commits_kept_name(void)
{
	struct kept_name name;

	(void)snprintf(name.text, sizeof(name.text), "kept-%" PRId64, clock_ns(CLOCK_REALTIME));
	return name;
}

int commits_remove_away_stashes(int commits_fd, const char *name, enum away_removal which,
				struct error *err)
{
	scoped_fd fd = -1;
	int r = commits_open(commits_fd, name, &fd);

	if (r < 0)
		return r == -ENOENT ? 0 : error_set(err, r, "open the commit's directory: %m");
	return stashes_remove_away(fd, which, err);
}

int commits_remove(int commits_fd, const char *name, struct error *err)
{
	int r = commits_remove_away_stashes(commits_fd, name, AWAY_ALL, err);
	if (r < 0)
		return r;

	r = tree_remove(commits_fd, name);
	if (r == 0 && fsync(commits_fd) < 0)
		r = negative_errno();
	return r < 0 ? error_set(err, r, "remove the commit's directory from the store: %m") : 0;
}

int commits_rename(int commits_fd, const char *from, const char *to, struct error *err)
{
	if (renameat(commits_fd, from, commits_fd, to) < 0 || fsync(commits_fd) < 0)
		return error_set(err, errno, "keep the commit's directory as '%s': %m", to);
	return 0;
}
