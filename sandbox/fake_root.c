#include "sandbox/fake_root.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/path.h"

const struct fake_root_file fake_root_files[] = {
	/* apt checks that it has really become _apt, which is not mapped. */
	{ "/etc/apt/apt.conf.d/00scratchfs", S_IFREG | 0644, "APT::Sandbox::User \"root\";\n" },

	/* What only root may read, and apt, dpkg and debconf cannot do without. */
	{ "/var/cache/apt/archives/lock", S_IFREG | 0640, "" },
	{ "/var/cache/apt/archives/partial", S_IFDIR | 0700, "" },
	{ "/var/cache/debconf/passwords.dat", S_IFREG | 0600, "" },
	{ "/var/cache/ldconfig", S_IFDIR | 0700, "" },
	{ "/var/lib/apt/lists/lock", S_IFREG | 0640, "" },
	{ "/var/lib/apt/lists/partial", S_IFDIR | 0700, "" },
	{ "/var/lib/dpkg/lock", S_IFREG | 0640, "" },
	{ "/var/lib/dpkg/lock-frontend", S_IFREG | 0640, "" },
	{ "/var/lib/dpkg/triggers/Lock", S_IFREG | 0600, "" },
	{ "/var/log/apt/term.log", S_IFREG | 0640, "" },
	{ 0 },
};

bool fake_root_needs(const struct fake_root_file *file)
{
	const char *name;
	scoped_fd dir_fd = path_open_parent(AT_FDCWD, file->path, O_RDONLY, &name);

	return dir_fd >= 0 && faccessat(dir_fd, name, R_OK, 0) < 0;
}
