#include "overlay/store/files/packs.h"

#include <fcntl.h>

#include "base/error.h"
#include "base/fault.h"
#include "base/io.h"

/* Small enough to compact on a nearly full disk; large enough that a gigabyte is 128 files. */
#define PACK_BYTES ((uint64_t)8 << 20)

void packs_rotate(struct packs *packs)
{
	packs->current++;
	packs->measured = false;
}

static int acquire_current(struct packs *packs, struct lent_file *file)
{
	struct stat st;

	int r = file_acquire(packs->files, (struct file_id){ FILE_PACK, packs->current },
			     packs->measured ? 0 : O_CREAT, file);
	if (r < 0 || packs->measured)
		return r;
	if (fstat(file->fd, &st) < 0)
		return negative_errno();

	packs->length = (uint64_t)st.st_size;
	packs->measured = true;
	return 0;
}

int packs_append(struct packs *packs, const void *data, size_t size, struct pack_place *ret)
{
	scoped_lent_file file = { 0 };

	int r = acquire_current(packs, &file);
	while (r == 0 && packs->length >= PACK_BYTES) {
		file_release(&file);
		packs_rotate(packs);
		r = acquire_current(packs, &file);
	}
	if (r < 0)
		return r;

	r = fault_point("store.append") < 0 ? negative_errno()
					    : io_write_at(file.fd, data, size, packs->length);
	if (r < 0)
		return r;

	*ret = (struct pack_place){ packs->current, (uint32_t)packs->length };
	packs->length += size;
	packs->space->pack_bytes += size;
	if (packs->first_unsynced == 0)
		packs->first_unsynced = packs->current;
	return 0;
}

int packs_read(struct packs *packs, struct pack_place place, uint64_t size, void *data)
{
	scoped_lent_file file = { 0 };

	int r = file_acquire(packs->files, (struct file_id){ FILE_PACK, place.pack }, 0, &file);
	if (r < 0)
		return r;

	ssize_t n = io_read_at(file.fd, data, packed_bytes(size), place.offset);
	if (n < 0)
		return (int)n;
	return (size_t)n == packed_bytes(size) ? 0 : -EBADMSG;
}

struct pack_range packs_take_unsynced(struct packs *packs)
{
	struct pack_range range = { packs->first_unsynced, packs->current };

	packs->first_unsynced = 0;
	return range;
}

void packs_return_unsynced(struct packs *packs, struct pack_range range)
{
	if (range.first != 0)
		packs->first_unsynced = range.first;
}

int packs_sync(struct packs *packs, struct pack_range range)
{
	for (uint32_t pack = range.first; pack != 0 && pack <= range.last; pack++) {
		int r = file_sync(packs->files, (struct file_id){ FILE_PACK, pack });
		if (r < 0 && r != -ENOENT) /* rotation skips numbers */
			return r;
	}
	return 0;
}
