/*
 * Substitutes are a cache, in the directory "held" beside the layer, named for their paths and
 * content. The symlink NAME.sum has a file's checksum. None is synced; what fails it is made again.
 */
#include <inttypes.h>
#include <xxhash.h>

#include "base/io.h"
#include "base/path.h"
#include "base/text.h"
#include "base/tree.h"
#include "git/base/internal.h"
#include "git/config/config.h"
#include "journal/commit/publish/undo_data.h"

#define CACHE "held"
#define DRAFT CACHE "/draft"
#define SUM_SUFFIX ".sum"
#define CHUNK_BYTES ((size_t)64 << 10)

/* A larger file is checked at its first use only, since the tree is locked meanwhile. */
#define RECHECKED_BYTES_MAX (1 << 20)

static const char *const converting_attributes[] = { "filter", "eol", "ident",
						     "working-tree-encoding" };

static int make_name(const struct git_base *base, const char *path, const struct base_file *held,
		     struct buffer *name)
{
	scoped_buffer key = { 0 };
	int r = 0;

	if (held->kind == BASE_IS_FILE && held->copy)
		r = buffer_printf(&key, "%" PRIu64 " %o", body_id(held->copy->record->body),
				  held->copy->record->mode);
	else if (held->kind == BASE_IS_FILE)
		r = buffer_add(&key, held->entry->stat,
			       INDEX_STAT_BYTES + base->files.index.hash_size);
	if (r < 0 || buffer_printf(&key, "/%s", path) < 0)
		return r ?: -ENOMEM;

	const XXH128_hash_t hash = XXH3_128bits(key.data, key.size);
	return buffer_printf(name, CACHE "/%s/%016" PRIx64 "%016" PRIx64,
			     base_name_of(base->tree).text, hash.high64, hash.low64);
}

struct seal {
	char name[PATH_MAX];
	char sum[64];
};

/* What the symlink for `name` must say, if `file` is to have that name. */
static int compute_seal(int dir_fd, const char *file, const char *name, struct seal *ret)
{
	uint64_t sum = 0;
	struct stat st;

	if (fstatat(dir_fd, file, &st, AT_SYMLINK_NOFOLLOW) < 0)
		return negative_errno();
	(void)snprintf(ret->name, sizeof(ret->name), "%s" SUM_SUFFIX, name);

	const int r = undo_data_sum_entry(dir_fd, file, &sum);
	(void)snprintf(ret->sum, sizeof(ret->sum), "%" PRIx64 "-%o-%" PRIx64, sum, st.st_mode,
		       (uint64_t)timespec_to_ns(st.st_mtim));
	return r == -EACCES ? 0 : r;
}

static bool is_intact(int dir_fd, const char *name)
{
	struct seal seal;
	char found[sizeof(seal.sum)] = "";

	return compute_seal(dir_fd, name, name, &seal) == 0 &&
	       readlinkat(dir_fd, seal.name, found, sizeof(found) - 1) > 0 &&
	       strcmp(found, seal.sum) == 0;
}

static int publish_draft(int dir_fd, const char *name)
{
	struct seal seal;

	int r = compute_seal(dir_fd, DRAFT, name, &seal);
	if (r < 0)
		return r;
	(void)unlinkat(dir_fd, seal.name, 0);
	return symlinkat(seal.sum, dir_fd, seal.name) < 0 ||
			       renameat(dir_fd, DRAFT, dir_fd, name) < 0
		       ? negative_errno()
		       : 0;
}

/* Returns the blob's size. */
static int64_t write_blob(struct git_base *base, const struct oid_text *oid, int fd)
{
	struct git_pipe *pipe = &base->files.blobs;
	scoped_buffer line = { 0 };
	char chunk[CHUNK_BYTES];

	int r = git_pipe_open(pipe, (&(struct git){ base->record.repository, base->record.repository }), "cat-file", "--batch")
		?: git_pipe_ask(pipe, oid->text, '\n')
		?: git_pipe_read(pipe, '\n', &line);
	const char *type = r == 0 ? strstr(line.data, " blob ") : NULL;
	if (!type)
		return r ?: -EIO;

	const int64_t size = strtoll(type + strlen(" blob "), NULL, 10);
	for (int64_t left = size; r == 0 && left > 0; left -= (int64_t)CHUNK_BYTES) {
		const size_t wanted = (size_t)MIN(left, (int64_t)CHUNK_BYTES);

		r = fread(chunk, 1, wanted, pipe->stream) == wanted ? io_write(fd, chunk, wanted)
								    : -EIO;
	}
	return r ?: git_pipe_read(pipe, '\n', &line) ?: size;
}

static bool converts_lines(struct git_base *base)
{
	scoped_git_settings settings = { 0 };

	if (base->files.converts_lines == 0) {
		(void)git_settings_load(base->tree, &settings, &(struct error){ 0 });
		const bool converts =
			git_value_is_true(git_settings_get(&settings, "core.autocrlf")) ||
			git_settings_get(&settings, "core.eol");
		base->files.converts_lines = converts ? 1 : -1;
	}
	return base->files.converts_lines > 0;
}

/* Whether a checkout may differ from the blob. 1, 0 or an errno. */
static int is_converted(struct git_base *base, const char *path)
{
	const char *const *names = converting_attributes;
	struct git_pipe *pipe = &base->files.attributes;
	scoped_buffer field = { 0 };
	bool is_specified = false;

	int r = git_pipe_open(pipe, &(struct git){ base->tree }, "check-attr", "--stdin", "-z",
			      names[0], names[1], names[2], names[3])
			?: git_pipe_ask(pipe, path, '\0');
	for (size_t i = 0; r == 0 && i < 3 * ARRAY_SIZE(converting_attributes); i++) {
		r = git_pipe_read(pipe, '\0', &field); /* the path, the attribute, its value */
		is_specified |= r == 0 && i % 3 == 2 && strcmp(field.data, "unspecified") != 0;
	}
	return r ?: is_specified || converts_lines(base);
}

/* A checkout of the size that the index remembers was not converted, whatever the attributes. */
static int write_checkout(struct git_base *base, const char *path, const struct index_entry *entry,
			  int fd)
{
	const struct oid oid = index_oid(&base->files.index, entry);
	const struct fingerprint then = index_version(entry);
	const struct oid_text name = oid_format(&oid);
	scoped_buffer option = { 0 };

	const int64_t size = write_blob(base, &name, fd);
	if (size < 0 || S_ISLNK(entry->mode) || (then.mtime_ns && (uint32_t)size == then.size))
		return (int)MIN(size, 0);

	int r = is_converted(base, path);
	if (r <= 0)
		return r;
	if (ftruncate(fd, 0) < 0 || lseek(fd, 0, SEEK_SET) < 0 ||
	    buffer_printf(&option, "--path=%s", path) < 0)
		return negative_errno();
	r = git_run(&(struct git){ base->tree }, &(struct git_io){ .output_fd = fd },
		    &(struct error){ 0 }, "cat-file", "--filters", option.data, name.text);
	return r == -EPROTO ? -EIO : r;
}

static int turn_into_symlink(int dir_fd, int fd)
{
	char target[PATH_MAX];

	const ssize_t size = io_read_at(fd, target, sizeof(target) - 1, 0);
	if (size < 0)
		return (int)size;
	target[size] = '\0';
	return unlinkat(dir_fd, DRAFT, 0) < 0 || symlinkat(target, dir_fd, DRAFT) < 0
		       ? negative_errno()
		       : 0;
}

static int make_file(struct git_base *base, const char *path, const struct base_file *held,
		     const char *name)
{
	const struct record *copy = held->copy ? held->copy->record : NULL;
	const uint32_t mode = copy ? copy->mode : held->entry->mode;
	const int64_t mtime_ns = copy ? copy->mtime_ns : index_version(held->entry).mtime_ns;
	const struct timespec time = timespec_from_ns(mtime_ns ?: clock_ns(CLOCK_REALTIME));

	scoped_fd fd = scratch_create(base->all->dir_fd, DRAFT);
	if (fd < 0)
		return fd;
	int r = copy ? body_copy_to_file(copy->body, fd)
		     : write_checkout(base, path, held->entry, fd);
	if (r < 0) {
		git_pipe_close(&base->files.blobs);
		git_pipe_close(&base->files.attributes);
		return r;
	}

	if (S_ISLNK(mode))
		r = turn_into_symlink(base->all->dir_fd, fd);
	else if (fchmod(fd, mode & ACCESSPERMS) < 0)
		return negative_errno();
	if (r == 0 && utimensat(base->all->dir_fd, DRAFT, (struct timespec[]){ time, time },
				AT_SYMLINK_NOFOLLOW) < 0)
		return negative_errno();
	return r ?: publish_draft(base->all->dir_fd, name);
}

static int make(struct git_base *base, const char *path, const struct base_file *held,
		const char *name)
{
	int r = scratch_make_parents(base->all->dir_fd, name);

	if (r < 0)
		return r;
	if (held->kind == BASE_IS_FILE)
		return make_file(base, path, held, name);
	return mkdirat(base->all->dir_fd, name, 0755) < 0 ? negative_errno() : 0;
}

static bool is_usable(struct git_base *base, const char *name)
{
	struct stat st;

	if (fstatat(base->all->dir_fd, name, &st, AT_SYMLINK_NOFOLLOW) < 0)
		return false;
	if (S_ISDIR(st.st_mode) || string_list_has(&base->files.checked, name))
		return true;
	if (!is_intact(base->all->dir_fd, name))
		return false;
	if (st.st_size > RECHECKED_BYTES_MAX)
		(void)string_list_add(&base->files.checked, name);
	return true;
}

int blobs_provide(struct git_base *base, const char *path, const struct base_file *held,
		  struct buffer *substitute)
{
	scoped_buffer name = { 0 };

	int r = make_name(base, path, held, &name);
	if (r == 0 && !is_usable(base, name.data))
		r = make(base, path, held, name.data);
	return r ?: buffer_printf(substitute, "%s/%s", base->all->dir_path, name.data);
}

void blobs_remove(struct git_base *base)
{
	scoped_fd fd = path_open(base->all->dir_fd, CACHE, O_PATH | O_DIRECTORY, 0);

	if (fd >= 0)
		(void)tree_remove(fd, base_name_of(base->tree).text);
}

struct cache_check {
	bool removes;
	int damaged;
};

static int check_substitute(const struct tree_entry *entry, void *context)
{
	struct cache_check *check = context;

	if (S_ISDIR(entry->st.st_mode) || ends_with(entry->name, SUM_SUFFIX) ||
	    strcmp(entry->path, DRAFT) == 0 || is_intact(entry->dir_fd, entry->name))
		return 0;
	check->damaged++;
	return check->removes && unlinkat(entry->dir_fd, entry->name, 0) < 0 ? negative_errno() : 0;
}

int git_base_check_cache(int dir_fd, bool removes)
{
	struct cache_check check = { removes };

	const int r = tree_walk(dir_fd, CACHE, check_substitute, &check);
	return r < 0 && r != -ENOENT ? r : check.damaged;
}
