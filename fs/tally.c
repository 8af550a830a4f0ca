#include <linux/fuse.h>
#include <sys/param.h>

#include "base/array.h"
#include "fs/server.h"

#define BUCKET_COUNT 40 /* bucket N counts times under 2^N ns */

struct request_tally {
	_Atomic uint64_t total_ns, max_ns, buckets[BUCKET_COUNT];
};

/* By opcode. Those with no name count as the first. */
static const char *const kinds[] = {
	"other",
	[FUSE_LOOKUP] = "lookup",
	[FUSE_FORGET] = "forget",
	[FUSE_GETATTR] = "getattr",
	[FUSE_SETATTR] = "setattr",
	[FUSE_READLINK] = "readlink",
	[FUSE_SYMLINK] = "symlink",
	[FUSE_MKNOD] = "mknod",
	[FUSE_MKDIR] = "mkdir",
	[FUSE_UNLINK] = "unlink",
	[FUSE_RMDIR] = "rmdir",
	[FUSE_RENAME] = "rename",
	[FUSE_LINK] = "link",
	[FUSE_OPEN] = "open",
	[FUSE_READ] = "read",
	[FUSE_WRITE] = "write",
	[FUSE_STATFS] = "statfs",
	[FUSE_RELEASE] = "release",
	[FUSE_FSYNC] = "fsync",
	[FUSE_SETXATTR] = "setxattr",
	[FUSE_GETXATTR] = "getxattr",
	[FUSE_LISTXATTR] = "listxattr",
	[FUSE_REMOVEXATTR] = "removexattr",
	[FUSE_FSYNCDIR] = "fsyncdir",
	[FUSE_CREATE] = "create",
	[FUSE_BATCH_FORGET] = "batch_forget",
	[FUSE_FALLOCATE] = "fallocate",
	[FUSE_READDIRPLUS] = "readdirplus",
	[FUSE_RENAME2] = "rename2",
	[FUSE_LSEEK] = "lseek",
};

int tally_open(struct fs *fs)
{
	fs->tallies = calloc(ARRAY_SIZE(kinds), sizeof(*fs->tallies));
	return fs->tallies ? 0 : -ENOMEM;
}

void fs_forget_requests(struct fs *fs)
{
	for (struct request_tally *tally = fs->tallies; tally < fs->tallies + ARRAY_SIZE(kinds);
	     tally++) {
		tally->total_ns = tally->max_ns = 0;
		for (size_t i = 0; i < BUCKET_COUNT; i++)
			tally->buckets[i] = 0;
	}
}

void tally_begin(struct fs *fs, uint32_t opcode)
{
	serving.tally = &fs->tallies[opcode < ARRAY_SIZE(kinds) && kinds[opcode] ? opcode : 0];
	serving.began_ns = clock_ns(CLOCK_MONOTONIC);
}

void tally_end(void)
{
	struct request_tally *tally = take_ptr(serving.tally);

	if (!tally)
		return;

	const uint64_t ns = (uint64_t)(clock_ns(CLOCK_MONOTONIC) - serving.began_ns);
	const int bits = 64 - __builtin_clzll(ns | 1);
	tally->buckets[MIN(bits, BUCKET_COUNT - 1)]++;
	tally->total_ns += ns;
	for (uint64_t max = tally->max_ns; ns > max;)
		if (atomic_compare_exchange_weak(&tally->max_ns, &max, ns))
			break;
}

static uint64_t count_of(const struct request_tally *tally)
{
	uint64_t count = 0;

	for (size_t i = 0; i < BUCKET_COUNT; i++)
		count += tally->buckets[i];
	return count;
}

uint64_t fs_count_work(const struct fs *fs)
{
	static const enum fuse_opcode work[] = { FUSE_READ, FUSE_WRITE, FUSE_MKNOD, FUSE_CREATE,
						 FUSE_UNLINK };
	uint64_t count = 0;

	for (size_t i = 0; i < ARRAY_SIZE(work); i++)
		count += count_of(&fs->tallies[work[i]]);
	return count;
}

static uint64_t percentile_ns(const struct request_tally *tally, uint64_t count, unsigned percent)
{
	uint64_t below = 0;
	size_t bucket = 0;

	while (bucket < BUCKET_COUNT - 1 &&
	       (below += tally->buckets[bucket]) * 100 < count * percent)
		bucket++;

	const uint64_t max_ns = tally->max_ns;
	return MIN(UINT64_C(1) << bucket, max_ns);
}

bool fs_next_requests(const struct fs *fs, size_t *position, struct fs_requests *ret)
{
	for (; *position < ARRAY_SIZE(kinds); ++*position) {
		const struct request_tally *tally = &fs->tallies[*position];
		const uint64_t count = count_of(tally);

		if (count == 0)
			continue;
		*ret = (struct fs_requests){
			.kind = kinds[(*position)++],
			.count = count,
			.total_ns = tally->total_ns,
			.median_ns = percentile_ns(tally, count, 50),
			.p99_ns = percentile_ns(tally, count, 99),
			.max_ns = tally->max_ns,
		};
		return true;
	}
	return false;
}
