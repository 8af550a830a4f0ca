#include "journal/commit/layout/volume.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "base/error.h"

int volume_of(int fd, struct volume *ret)
{
	struct statx st;

	if (statx(fd, "", AT_EMPTY_PATH, STATX_MNT_ID, &st) < 0)
		return negative_errno();
	*ret = (struct volume){ st.stx_mnt_id, makedev(st.stx_dev_major, st.stx_dev_minor) };
	return 0;
}
