/*
 * The session may have edited a file in which the user had uncommitted edits. Those are in no diff
 * of the session's, so a branch gets only the session's edit, made on the base's version.
 */
#include "base/io.h"
#include "base/path.h"
#include "base/relative.h"
#include "git/ignore/attributes.h"
#include "git/transfer/delivering.h"
#include "journal/changes/content.h"

/* Of `git merge-file`, which counts the conflicts, and gives this for binary files. */
#define STATUS_MAX 255

/* 1 if the scratch's "before" is that blob. Most files are, so this starts no process for each. */
static int is_blob(struct delivering *delivering, const struct oid *blob)
{
	const struct transfer *transfer = &delivering->project.transfer;
	struct git_pipe *pipe = &delivering->hashes;
	scoped_buffer name = { 0 };

	return git_pipe_open(pipe, (&(struct git){ transfer->shop.scratch.path, transfer_git(transfer)->git_dir }),
			     "hash-object", "--no-filters", "--stdin-paths")
		?: git_pipe_ask(pipe, "before", '\n')
		?: git_pipe_read(pipe, '\n', &name)
		?: strcmp(name.data, oid_format(blob).text) == 0;
}

static int merge(struct delivering *delivering, const struct flat_path *file, const char *path,
		 const struct buffer *clean)
{
	struct transfer *transfer = &delivering->project.transfer;
	const struct scratch *scratch = &transfer->shop.scratch;
	scoped_buffer own = { 0 }, merged = { 0 };

	int r = buffer_printf(&own, "%s/%s", delivering->tree, path)
			?: scratch_write(scratch->fd, "clean", clean->data, clean->size);
	if (r == 0 && !attributes_allow_merge(file->path))
		r = STATUS_MAX;
	r = r
		    ?: git_run((&(struct git){ scratch->path, "/dev/null" }),
			       (&(struct git_io){ .output = &merged, .status_max = STATUS_MAX }),
			       transfer->err, "merge-file", "--stdout", own.data, "before",
			       "clean");
	if (r > 0)
		return transfer_note(transfer,
				     "%s comes with uncommitted edits of the host's, which the "
				     "session's build on",
				     path);
	if (r < 0)
		return r;

	scoped_fd fd = path_open(AT_FDCWD, own.data, O_WRONLY | O_TRUNC, 0);
	return fd < 0 ? fd : io_write(fd, merged.data, merged.size);
}

int host_edits_take_out(struct delivering *delivering, const struct flat_path *file,
			const struct oid *base_blob)
{
	struct transfer *transfer = &delivering->project.transfer;
	const char *path = path_beneath(file->path, delivering->top);
	scoped_buffer before = { 0 }, name = { 0 }, clean = { 0 };

	if (!S_ISREG(file->before.mode) || !S_ISREG(file->after.mode) ||
	    !delivering->base.text[0] ||
	    content_read(transfer->plan->changes, &file->before, BASE_KEPT_BYTES_MAX, &before) < 0)
		return 0;
	int r = scratch_write(transfer->shop.scratch.fd, "before", before.data, before.size)
		?: is_blob(delivering, base_blob)
		?: buffer_printf(&name, "%s:%s", delivering->base.text, path);
	if (r != 0)
		return MIN(r, 0);
	if (git_run(&(struct git){ delivering->top }, &(struct git_io){ .output = &clean },
		    &(struct error){ 0 }, "cat-file", "--filters", name.data) < 0 ||
	    buffer_equal(&before, &clean))
		return 0;
	return merge(delivering, file, path, &clean);
}
