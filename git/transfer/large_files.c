/*
 * Git LFS commits a pointer, and keeps the content beside the repository. For the session's own
 * commits that is in the layer, and for the last one it is in the scratch.
 */
#include "base/number.h"
#include "base/path.h"
#include "base/tree.h"
#include "git/transfer/delivering.h"

#define POINTER_START "version https://git-lfs.github.com/spec/v1\n"
#define POINTER_OID "\noid sha256:"
#define POINTER_FILTER "--filter=blob:limit=1024"
#define LFS_OBJECTS "lfs/objects"

/* Fills an empty buffer with the host's directory that has "objects" in it. */
static int find_storage(struct delivering *delivering, struct buffer *storage)
{
	const struct project *project = &delivering->project;
	scoped_buffer set = { 0 };

	int r = git_ask(&(struct git){ delivering->top }, &set, project->transfer.err, "config",
			"lfs.storage");
	if (r < 0)
		return r;
	if (set.data[0] == '/')
		return buffer_add_string(storage, set.data);
	return buffer_printf(storage, "%s/%s", project->path.data, set.size > 0 ? set.data : "lfs");
}

struct storing {
	struct plan *plan;
	struct buffer storage;
};

static void storing_free(struct storing *storing)
{
	buffer_free(&storing->storage);
}

static int store(const struct tree_entry *entry, void *context)
{
	const struct storing *storing = context;
	scoped_buffer path = { 0 };

	if (!S_ISREG(entry->st.st_mode))
		return 0;
	if (buffer_printf(&path, "%s%s", storing->storage.data, entry->path + strlen("lfs")) < 0)
		return -ENOMEM;

	const struct step *step =
		plan_step_of(storing->plan, changes_find(storing->plan->changes, path.data));
	if ((step && step->fate == FATE_APPLY) || access(path.data, F_OK) == 0)
		return 0;

	scoped_fd fd = path_open(entry->dir_fd, entry->name, O_RDONLY, 0);
	return fd < 0 ? fd
		      : plan_add_copy(storing->plan, path.data, fd, &(struct fingerprint){ 0 },
				      ORDER_OBJECTS);
}

int large_files_publish(struct delivering *delivering)
{
	struct transfer *transfer = &delivering->project.transfer;
	scoped(storing_free) struct storing storing = { transfer->plan };

	int r = publish_large_files(transfer);
	if (r < 0 || faccessat(transfer->shop.scratch.fd, LFS_OBJECTS, F_OK, 0) < 0)
		return r;
	return find_storage(delivering, &storing.storage)
		       ?: tree_walk(transfer->shop.scratch.fd, LFS_OBJECTS, store, &storing);
}

/* Adds the names, as in "/objects/ab/cd/abcd...", from the pointers that the commits bring. */
static int list_pointers(struct delivering *delivering, struct string_list *names)
{
	struct transfer *transfer = &delivering->project.transfer;
	const struct git *git = transfer_git(transfer);
	scoped_buffer lines = { 0 }, objects = { 0 }, text = { 0 }, name = { 0 };
	char *rest = NULL;
	struct oid oid;

	int r = delivering_list_own(delivering, VERSION_SESSION, &lines)
		?: git_run(git, (&(struct git_io){ &lines, .output = &objects }), transfer->err,
			   "rev-list", "--missing=allow-any", "--objects", "--no-object-names",
			   POINTER_FILTER, "--ignore-missing", "--stdin")
		?: git_run(git, (&(struct git_io){ &objects, .output = &text }), transfer->err,
			   "cat-file", "--batch=%(objectsize)");
	for (const char *line; r == 0 && (line = git_next_field(&text, &rest, '\n'));) {
		char *content = rest;
		const size_t size = strtoul(line, NULL, 10);

		if (size >= text.size - (size_t)(content - text.data))
			break;
		content[size] = '\0';
		rest += size + 1;

		const char *hex =
			starts_with(content, POINTER_START) ? strstr(content, POINTER_OID) : NULL;
		if (!hex || oid_parse(hex += strlen(POINTER_OID), &oid) == 0)
			continue;
		buffer_truncate(&name, 0);
		r = buffer_printf(&name, "/objects/%.2s/%.2s/%s", hex, hex + 2,
				  oid_format(&oid).text);
		if (r == 0 && !string_list_add(names, name.data))
			r = -ENOMEM;
	}
	return r;
}

int large_files_check_bundle(struct delivering *delivering)
{
	struct transfer *transfer = &delivering->project.transfer;
	scoped_string_list names = { 0 };
	scoped_buffer storage = { 0 };

	int r = list_pointers(delivering, &names);
	if (r < 0 || names.count == 0)
		return r;
	r = find_storage(delivering, &storage);
	for (size_t i = 0; r == 0 && i < names.count; i++) {
		const char *own = scratch_path(&transfer->shop.scratch, "lfs%s", names.items[i]);
		scoped_buffer path = { 0 };

		if (!own || buffer_printf(&path, "%s%s", storage.data, names.items[i]) < 0)
			return -ENOMEM;
		if (access(path.data, F_OK) < 0 &&
		    (access(own, F_OK) == 0 || changes_find(transfer->plan->changes, path.data)))
			return transfer_refuse(transfer, "bundle_incomplete",
					       "a bundle cannot hold the files of Git LFS that "
					       "only the session has");
	}
	return r
		       ?: transfer_note(transfer,
					"the bundle only points to %zu file%s of Git LFS; see 'git "
					"lfs push'",
					names.count, plural(names.count));
}
