#include "base/helper.h"

#include <limits.h>
#include <string.h>

#include "base/array.h"

int helper_find(const char *name, struct buffer *path, struct error *err)
{
	/* Relative to the executable, so that an installed tree can be moved. */
	static const char *const places[] = { ".", LIBEXEC_FROM_BIN };
	char self[PATH_MAX] = "";

	/* The directory is right even if an upgrade has replaced the file, and the name with it. */
	char *slash =
		readlink("/proc/self/exe", self, sizeof(self) - 1) < 0 ? NULL : strrchr(self, '/');
	if (!slash)
		return error_set(err, errno, "find %s: read /proc/self/exe: %m", name);
	*slash = '\0';

	for (size_t i = 0; i < ARRAY_SIZE(places); i++) {
		buffer_truncate(path, 0);
		if (buffer_printf(path, "%s/%s/%s", self, places[i], name) < 0)
			return error_no_memory(err);
		if (access(path->data, X_OK) == 0)
			return 0;
	}
	error_because(err, "executable_missing");
	return error_set(err, ENOENT, "%s is neither in '%s' nor in '%s/%s'", name, self, self,
			 LIBEXEC_FROM_BIN);
}
