#include "tools/cli/exchange/destination.h"

#include <fcntl.h>
#include <libgen.h>
#include <string.h>
#include <sys/stat.h>

static mode_t default_mode(void)
{
	const mode_t mask = umask(0);

	(void)umask(mask);
	return DEFFILEMODE & ~mask;
}

/* Returns a descriptor, or -1 with errno set. */
static int open_draft(const char *path, mode_t mode, struct destination *destination)
{
	destination->path = realpath(path, NULL) ?: strdup(path);

	scoped_free char *copy = destination->path ? strdup(destination->path) : NULL;
	char *draft = NULL;
	if (!copy || asprintf(&draft, "%s/.scratchfs-export-XXXXXX", dirname(copy)) < 0)
		return -1;

	scoped_fd fd = mkostemp(draft, O_CLOEXEC);
	if (fd < 0) {
		free(draft);
		return -1;
	}
	destination->draft = draft;
	(void)fchmod(fd, mode); /* some filesystems have no modes */
	return take_fd(&fd);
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
	if (fsync(destination->fd) < 0 || rename(destination->draft, destination->path) < 0)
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
