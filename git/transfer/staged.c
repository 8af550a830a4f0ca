/*
 * The host keeps its own index, and git stages in that what the session staged. So nothing else
 * that an index holds, such as its cache of trees, ever comes from a session.
 */
#include "git/transfer/transfer.h"

#include "base/path.h"

#define STAGE_SHIFT 12

/* The entries of one path: one, or one for each side of a conflict. */
struct run {
	const struct index_entry *first;
	size_t count;
};

static struct run find_run(const struct index *index, const char *path)
{
	const size_t first = index_seek(index, path);
	size_t end = first;

	while (end < index->count && strcmp(index_path(index, &index->entries[end]), path) == 0)
		end++;
	return end > first ? (struct run){ &index->entries[first], end - first }
			   : (struct run){ 0 };
}

static bool agree(const struct checkout *checkout, enum version a, enum version b, const char *path)
{
	const struct index *first = &checkout->indexes[a], *second = &checkout->indexes[b];
	const struct run x = find_run(first, path), y = find_run(second, path);

	for (size_t i = 0; x.first && y.first && x.count == y.count && i < x.count; i++)
		if (!index_entry_same(first, &x.first[i], second, &y.first[i]))
			return false;
	return x.count == y.count;
}

/* Without the settings that allow a sparse index, git writes it out in full. */
static int load_index(struct transfer *transfer, struct checkout *checkout, enum version version)
{
	const struct replica *replica = &transfer->replicas[version];
	struct index *index = &checkout->indexes[version];
	struct git git;

	int r = replica_enter(replica, checkout->prefix, &git);
	if (r < 0)
		return r;
	scoped_fd fd = path_open(AT_FDCWD, git.git_dir, O_PATH | O_DIRECTORY, 0);
	const struct git_reader reader = { git_host_read_in, &fd };
	r = fd < 0 ? fd : index_load(&reader, "index", index);
	if (r < 0 || !index->sparse)
		return r;

	index_free(index);
	git.dir = version == VERSION_HOST && checkout->tree ? checkout->tree : git.dir;
	return git_run(&git, NULL, transfer->err, "update-index", "--force-write-index")
		       ?: index_load(&reader, "index", index);
}

static int add_changes(struct checkout *checkout, enum version from)
{
	const struct index *index = &checkout->indexes[from];
	const struct index *session = &checkout->indexes[VERSION_SESSION];

	for (size_t i = 0; i < index->count; i++) {
		const char *path = index_path(index, &index->entries[i]);
		const struct index_entry *entry = index_find(session, path);

		if ((from == VERSION_BASE ? entry != NULL : entry != &index->entries[i]) ||
		    agree(checkout, VERSION_BASE, VERSION_SESSION, path) ||
		    agree(checkout, VERSION_HOST, VERSION_SESSION, path))
			continue;
		if (array_reserve(checkout->changes, checkout->change_capacity,
				  checkout->change_count + 1) < 0)
			return -ENOMEM;
		checkout->changes[checkout->change_count++] =
			entry ? (struct entry_change){ path, entry->mode,
						       index_oid(session, entry) }
			      : (struct entry_change){ path };
	}
	return 0;
}

/* Deletions come first, since a file may take the place of a directory. */
int staged_load(struct transfer *transfer, struct checkout *checkout)
{
	int r = load_index(transfer, checkout, VERSION_SESSION);

	if (r == -EBADMSG || r == -EFBIG)
		return transfer_refuse_damaged(transfer, "index");
	if (r < 0)
		return transfer_blame_session(transfer, r);

	r = load_index(transfer, checkout, VERSION_BASE)
		    ?: load_index(transfer, checkout, VERSION_HOST);
	if (r == -EBADMSG)
		return transfer_refuse(transfer, "git_failed", "the host's '%s/%sindex' is damaged",
				       transfer->repository->path, checkout->prefix);
	return r ?: add_changes(checkout, VERSION_BASE) ?: add_changes(checkout, VERSION_SESSION);
}

/* Git would make room for the path, by dropping a file above it or all that lies beneath it. */
static bool displaces_host(const struct checkout *checkout, const char *path)
{
	const struct index *host = &checkout->indexes[VERSION_HOST];
	const size_t length = strlen(path);
	char other[PATH_MAX];

	if (length + 1 >= sizeof(other))
		return true;
	strcpy(stpcpy(other, path), "/");
	for (size_t i = index_seek(host, other); i < host->count; i++) {
		const char *beneath = index_path(host, &host->entries[i]);

		if (strncmp(beneath, other, length + 1) != 0)
			break;
		if (!agree(checkout, VERSION_BASE, VERSION_HOST, beneath))
			return true;
	}
	for (char *slash; (slash = strrchr(other, '/'));) {
		*slash = '\0';
		if (!agree(checkout, VERSION_BASE, VERSION_HOST, other))
			return true;
	}
	return false;
}

bool staged_clashes(const struct checkout *checkout, const char *path)
{
	if (!index_find(&checkout->indexes[VERSION_SESSION], path))
		return !agree(checkout, VERSION_BASE, VERSION_HOST, path);
	return displaces_host(checkout, path);
}

/* For `update-index --index-info`: the path goes, and comes again with each of its stages. */
static int describe(const struct checkout *checkout, const char *path, struct buffer *lines)
{
	const struct index *session = &checkout->indexes[VERSION_SESSION];
	const struct run run = find_run(session, path);
	const size_t hash_size = checkout->indexes[VERSION_HOST].hash_size ?: session->hash_size;

	int r = buffer_printf(lines, "0 %0*d\t%s%c", (int)(2 * hash_size), 0, path, 0);
	for (size_t i = 0; r == 0 && run.first && i < run.count; i++) {
		const struct oid oid = index_oid(session, &run.first[i]);

		if (!(run.first[i].flags & INDEX_INTENT_TO_ADD))
			r = buffer_printf(
				lines, "%o %s %u\t%s%c", run.first[i].mode, oid_format(&oid).text,
				(run.first[i].flags & INDEX_STAGE_MASK) >> STAGE_SHIFT, path, 0);
	}
	return r;
}

static int list_flagged(const struct checkout *checkout, uint32_t flag, struct buffer *paths)
{
	for (size_t i = 0; i < checkout->change_count; i++) {
		const struct entry_change *change = &checkout->changes[i];
		const struct index_entry *entry =
			index_find(&checkout->indexes[VERSION_SESSION], change->path);

		if (entry && (entry->flags & flag) && !change->is_unreviewed &&
		    buffer_add(paths, change->path, strlen(change->path) + 1) < 0)
			return -ENOMEM;
	}
	return 0;
}

static int set_flag(struct transfer *transfer, const struct checkout *checkout,
		    const struct git *git, uint32_t flag, const char *option)
{
	scoped_buffer paths = { 0 };

	int r = list_flagged(checkout, flag, &paths);
	if (r < 0 || paths.size == 0)
		return r;
	return git_run(git, &(struct git_io){ &paths }, transfer->err, "update-index", option, "-z",
		       "--stdin");
}

/* Only `git add` makes such an entry, and only for a file that it finds. */
static int intend_to_add(struct transfer *transfer, const struct checkout *checkout, struct git git)
{
	scoped_buffer paths = { 0 };

	git.dir = transfer_git(transfer)->dir;
	scoped_fd fd = path_open(AT_FDCWD, git.dir, O_PATH | O_DIRECTORY, 0);
	int r = fd < 0 ? fd : list_flagged(checkout, INDEX_INTENT_TO_ADD, &paths);
	for (size_t at = 0; r == 0 && at < paths.size; at += strlen(paths.data + at) + 1)
		r = scratch_write(fd, paths.data + at, "", 0);
	if (r < 0 || paths.size == 0)
		return r;
	return git_run(&git, &(struct git_io){ &paths }, transfer->err, "add", "--intent-to-add",
		       "--force", "--pathspec-from-file=-", "--pathspec-file-nul");
}

/* As it writes an index, git compares the entries that it cannot trust with the working tree. */
int staged_apply(struct transfer *transfer, struct checkout *checkout)
{
	scoped_buffer lines = { 0 }, warnings = { 0 };
	struct git git;

	int r = replica_enter(&transfer->replicas[VERSION_HOST], checkout->prefix, &git);
	for (size_t i = 0; r == 0 && i < checkout->change_count; i++)
		if (!checkout->changes[i].is_unreviewed)
			r = describe(checkout, checkout->changes[i].path, &lines);
	if (r < 0 || lines.size == 0)
		return r;

	git.dir = checkout->tree ?: git.dir;
	checkout->index_written = true;
	r = git_run(&git, (&(struct git_io){ &lines, .warnings = &warnings }), transfer->err,
		    "update-index", "-z", "--index-info");
	if (r == -EPROTO || warnings.size > 0)
		return transfer_refuse_damaged(transfer, "index");
	return r
	       ?: set_flag(transfer, checkout, &git, INDEX_SKIP_WORKTREE, "--skip-worktree")
	       ?: set_flag(transfer, checkout, &git, INDEX_ASSUME_VALID, "--assume-unchanged")
	       ?: intend_to_add(transfer, checkout, git);
}
