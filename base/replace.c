#include "base/replace.h"

#include "base/error.h"
#include "base/io.h"
#include "base/path.h"

int replace_file(int dir_fd, const char *name, const void *data, size_t size)
{
	scoped_buffer draft = { 0 };

	if (buffer_printf(&draft, "%s.new", name) < 0)
		return -ENOMEM;

	scoped_fd fd = path_open(dir_fd, draft.data, O_WRONLY | O_CREAT | O_TRUNC, 0600);
	if (fd < 0)
		return fd;

	int r = io_write(fd, data, size);
	if (r == 0 && (fsync(fd) < 0 || renameat(dir_fd, draft.data, dir_fd, name) < 0))
		r = negative_errno();
	if (r < 0) {
		(void)unlinkat(dir_fd, draft.data, 0);
		return r;
	}
	return fsync(dir_fd) < 0 ? negative_errno() : 0;
}
