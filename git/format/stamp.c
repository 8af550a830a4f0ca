#include "git/format/stamp.h"

#include <xxhash.h>

#include "base/path.h"
#include "git/format/host.h"
#include "git/format/index.h"

struct stamping {
	uint32_t passed_over; /* index entries with one of these flags do not count */
	struct git_stamp stamp;
};

/* Adds what an index stages. One that cannot be parsed counts by its bytes. */
static int describe_index(const struct git_host_file *file, uint32_t passed_over,
			  struct buffer *text)
{
	int dir_fd = file->dir_fd;
	scoped_index index = { 0 };

	int r = index_load(&(struct git_reader){ git_host_read_in, &dir_fd }, file->name, &index);
	if (r == -EBADMSG)
		return git_host_read(dir_fd, file->name, text);

	for (size_t i = 0; r == 0 && i < index.count; i++) {
		const struct index_entry *entry = &index.entries[i];
		struct oid oid = index_oid(&index, entry);

		if (entry->flags & passed_over)
			continue;
		r = buffer_printf(text, "%o %x %s %s%c", entry->mode, entry->flags,
				  oid_format(&oid).text, index_path(&index, entry), 0);
	}
	return r;
}

/* Files come in no order, so their digests are combined in a way that has none. */
static int add_file(const struct git_host_file *file, void *context)
{
	struct stamping *stamping = context;
	scoped_buffer text = { 0 };
	XXH128_canonical_t digest;

	if (file->role == GIT_SHARED_INDEX)
		return 0;
	if (buffer_add(&text, file->path, strlen(file->path) + 1) < 0)
		return -ENOMEM;

	int r = file->role == GIT_INDEX ? describe_index(file, stamping->passed_over, &text)
					: git_host_read(file->dir_fd, file->name, &text);
	if (r < 0)
		return r == -ENOENT ? 0 : r;

	XXH128_canonicalFromHash(&digest, XXH3_128bits(text.data, text.size));
	for (size_t i = 0; i < sizeof(digest.digest); i++)
		stamping->stamp.digest[i] ^= digest.digest[i];
	return 0;
}

static int take(const char *repository, uint32_t passed_over, struct git_stamp *ret,
		struct error *err)
{
	scoped_fd fd = path_open(AT_FDCWD, repository, O_PATH | O_DIRECTORY, 0);
	struct stamping stamping = { passed_over };

	*ret = stamping.stamp;
	if (fd == -ENOENT || fd == -ENOTDIR)
		return 0;

	int r = fd < 0 ? fd : git_host_walk(fd, add_file, &stamping);
	*ret = stamping.stamp;
	return r < 0 ? error_set(err, r, "read the git repository '%s': %m", repository) : 0;
}

/* Any git command may fold skip-worktree entries into their directory, or unfold them. */
int git_stamp_take(const char *repository, struct git_stamp *ret, struct error *err)
{
	return take(repository, INDEX_SKIP_WORKTREE, ret, err);
}

int git_stamp_take_first_format(const char *repository, struct git_stamp *ret, struct error *err)
{
	return take(repository, 0, ret, err);
}
