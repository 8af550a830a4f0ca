#include "overlay/store/files/space.h"

#include <sys/param.h>

#include "base/error.h"
#include "base/path.h"

#define RESERVE_BYTES ((uint64_t)8 << 20) /* above a full load of drafts and a full log */
#define RESERVE_SHARE 16		  /* of a small disk */

/* Left to the host, and to the rows of deletions, compaction and commits. */
#define HEADROOM_BYTES ((uint64_t)4 << 30)
#define HEADROOM_SHARE 20

#define ALLOWANCE_BYTES ((uint64_t)1 << 20)

/* The first drops the rows of what was removed; only the second finds its bodies closed. */
#define RECLAIMING_CHECKPOINTS 2

static uint64_t less(uint64_t amount, uint64_t taken)
{
	return amount > taken ? amount - taken : 0;
}

static uint64_t owed(const struct space *space)
{
	return space->draft_bytes + space->new_row_bytes;
}

uint64_t space_used(const struct space *space)
{
	return space->file_bytes + space->pack_bytes + space->row_bytes + owed(space);
}

static uint64_t share_of(const struct statvfs *disk, uint64_t bytes, unsigned parts)
{
	return MIN(bytes, disk->f_blocks * disk->f_frsize / parts);
}

uint64_t space_share(const struct space *space, uint64_t bytes, unsigned parts)
{
	struct statvfs disk;

	if (fstatvfs(space->dir_fd, &disk) < 0 || disk.f_blocks == 0)
		return bytes;
	return share_of(&disk, bytes, parts);
}

static uint64_t room_on(const struct space *space, const struct statvfs *disk)
{
	return less(disk->f_bavail * disk->f_frsize,
		    share_of(disk, HEADROOM_BYTES, HEADROOM_SHARE) + owed(space));
}

void space_init(struct space *space, int dir_fd)
{
	space->dir_fd = dir_fd;
	pthread_mutex_init(&space->lock, NULL);
}

void space_free(struct space *space)
{
	(void)space_release_reserve(space);
	pthread_mutex_destroy(&space->lock);
}

/* Where the filesystem cannot allocate ahead, the headroom has to do. */
static void take_reserve(struct space *space, uint64_t bytes)
{
	scoped_fd fd = path_open(space->dir_fd, SPACE_RESERVE_NAME, O_WRONLY | O_CREAT, 0600);

	space->has_reserve = fd >= 0;
	if (fd >= 0)
		(void)fallocate(fd, 0, 0, (off_t)bytes);
}

bool space_release_reserve(struct space *space)
{
	scoped_lock(&space->lock);
	bool released = space->has_reserve && unlinkat(space->dir_fd, SPACE_RESERVE_NAME, 0) == 0;

	space->has_reserve = false;
	space->allowance = 0;
	return released;
}

static bool disk_admits(struct space *space, uint64_t bytes)
{
	scoped_lock(&space->lock);
	struct statvfs disk;

	if (bytes <= space->allowance) {
		space->allowance -= bytes;
		return true;
	}
	if (fstatvfs(space->dir_fd, &disk) < 0 || disk.f_blocks == 0)
		return true; /* it does not say: the write itself will */

	uint64_t reserve = space->has_reserve ? 0 : share_of(&disk, RESERVE_BYTES, RESERVE_SHARE);
	uint64_t room = less(room_on(space, &disk), reserve);
	if (bytes > room)
		return false;
	if (reserve > 0)
		take_reserve(space, reserve);
	space->allowance = MIN(room - bytes, ALLOWANCE_BYTES);
	return true;
}

int space_admit(struct space *space, uint64_t bytes)
{
	uint64_t quota = space->quota;

	if (space->waivers > 0)
		return 0;
	if (quota > 0 && bytes > less(quota, space_used(space)))
		space->quota_hits++;
	else if (disk_admits(space, bytes))
		return 0;
	space->refused = RECLAIMING_CHECKPOINTS;
	return -ENOSPC;
}

int space_statfs(struct space *space, struct statvfs *ret)
{
	uint64_t quota = space->quota;

	if (fstatvfs(space->dir_fd, ret) < 0)
		return negative_errno();

	uint64_t room = room_on(space, ret), block = MAX(ret->f_frsize, 1);
	if (quota > 0) {
		room = MIN(room, less(quota, space_used(space)));
		ret->f_blocks = MIN(ret->f_blocks, quota / block);
	}
	ret->f_bfree = ret->f_bavail = room / block;
	return 0;
}
