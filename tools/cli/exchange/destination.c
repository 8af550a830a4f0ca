#include "tools/cli/exchange/destination.h"

#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>

#include "base/path.h"

static mode_t default_mode(void)
{
	const mode_t mask = umask(0);

	(void)umask(mask);
	return DEFFILEMODE & ~mask;
}

static int name_draft(struct destination *destination, const char *dir)
{
	uint64_t token;

	if (getrandom(&token, sizeof(token), 0) < 0)
		return -1;
	if (asprintf(&destination->draft, "%s/.scratchfs-export-%016" PRIx64, dir, token) >= 0)
		return 0;
	destination->draft = NULL;
	return -1;
}

/*
 * Returns a descriptor, or -1 with errno set. Where the filesystem allows it, the draft has no name
 * until it is whole, so an export that is killed leaves nothing.
 */
static int open_draft(const char *path, mode_t mode, struct destination *destination)
{
	destination->path = realpath(path, NULL) ?: strdup(path);

	scoped_free char *copy = destination->path ? strdup(destination->path) : NULL;
	const char *dir = copy ? dirname(copy) : NULL;
	if (!dir || name_draft(destination, dir) < 0)
		return -1;

	int fd = open(dir, O_WRONLY | O_TMPFILE | O_CLOEXEC, 0600);
	destination->nameless = fd >= 0;
	if (fd < 0)
		fd = open(destination->draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (fd >= 0)
		(void)fchmod(fd, mode); /* some filesystems have no modes */
	return fd;
}

int destination_open(const char *path, struct destination *destination, struct error *err)
{
	struct stat st;

	if (!path)
		destination->fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
	else if (stat(path, &st) < 0)
		destination->fd = open_draft(path, default_mode(), destination);
	else if (S_ISREG(st.st_mode))
		destination->fd = open_draft(path, st.st_mode & ACCESSPERMS, destination);
	else
		destination->fd = open(path, O_WRONLY | O_NOCTTY | O_CLOEXEC);
	if (destination->fd < 0)
		return error_set(err, errno, "write '%s': %m", path ?: "stdout");
	return 0;
}

int destination_finish(struct destination *destination, struct error *err)
{
	if (!destination->draft)
		return 0;
	if (fsync(destination->fd) < 0 ||
	    (destination->nameless && linkat(AT_FDCWD, path_of_fd(destination->fd).text, AT_FDCWD,
					     destination->draft, AT_SYMLINK_FOLLOW) < 0) ||
	    rename(destination->draft, destination->path) < 0)
		return error_set(err, errno, "write '%s': %m", destination->path);
	free(take_ptr(destination->draft));
	return 0;
}

void destination_close(struct destination *destination)
{
	if (destination->draft)
		(void)unlink(destination->draft);
	close_fd_at(&destination->fd);
	free(destination->draft);
	free(destination->path);
}
