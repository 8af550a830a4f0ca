/*
 * The host's git cannot see the session's lock on the index, and may commit while that is held. The
 * result is then made what it would be had the session's git waited for the host's.
 */
#include "base/path.h"
#include "git/base/internal.h"

struct restaging {
	const struct overtaken_index *indexes;
	struct buffer lines; /* for `git update-index --index-info` */
	size_t count;	     /* of the entries that the result is to have */
};

/* Whether two indexes stage the same at a path, in every stage. */
static bool agree(const struct index *a, const struct index *b, const char *path)
{
	const struct index_entry *in_a = index_find(a, path), *in_b = index_find(b, path);

	if (!in_a || !in_b)
		return in_a == in_b;
	for (; in_a < a->entries + a->count && strcmp(index_path(a, in_a), path) == 0;
	     in_a++, in_b++)
		if (in_b == b->entries + b->count || !index_entry_same(a, in_a, b, in_b))
			return false;
	return in_b == b->entries + b->count || strcmp(index_path(b, in_b), path) != 0;
}

static int restage_path(struct restaging *restaging, const char *path)
{
	const struct overtaken_index *indexes = restaging->indexes;
	const struct index *own = &indexes->own, *host = &indexes->host;

	if (agree(own, &indexes->then, path) || agree(own, host, path))
		return 0;

	const struct index_entry *entry = index_find(own, path), *old = index_find(host, path);
	if (!agree(host, &indexes->then, path) || (old && (old->flags || S_ISDIR(old->mode))) ||
	    (entry && (entry->flags || S_ISDIR(entry->mode))))
		return -EBUSY;

	const struct oid oid = entry ? index_oid(own, entry) : index_oid(host, old);
	restaging->count += !old;
	restaging->count -= !entry;
	return buffer_printf(&restaging->lines, "%o %s\t%s%c", entry ? entry->mode : 0,
			     oid_format(&oid).text, path, 0);
}

static int list_staged(struct restaging *restaging)
{
	const struct index *then = &restaging->indexes->then, *own = &restaging->indexes->own;
	int r = 0;

	for (size_t i = 0; r == 0 && i < then->count; i++)
		if (!index_find(own, index_path(then, &then->entries[i])))
			r = restage_path(restaging, index_path(then, &then->entries[i]));
	for (size_t i = 0; r == 0 && i < own->count; i++)
		r = restage_path(restaging, index_path(own, &own->entries[i]));
	return r;
}

/* Git drops an entry that is in the way of a new one, as a file is of a directory. */
static int check_result(const struct restaging *restaging, struct scratch *scratch,
			struct buffer *result)
{
	scoped_index index = { 0 };

	const int r =
		index_load(&(struct git_reader){ git_host_read_in, &scratch->fd }, "index", &index);
	if (r < 0 || (!restaging->indexes->host.sparse && index.count != restaging->count))
		return r ?: -EBUSY;
	return buffer_add(result, index.file.data, index.file.size);
}

static int run_git(const struct git_bases *all, const struct restaging *restaging,
		   const struct node *dir, struct buffer *result)
{
	const struct buffer *host = &restaging->indexes->host.file;
	scoped_scratch scratch = { 0 };
	scoped_buffer path = { 0 };
	struct error err = { 0 };

	int r = node_host_path(all->overlay, dir, &path)
			?: scratch_open(all->dir_fd, &scratch, &err);
	if (r == 0 && host->size > 0)
		r = scratch_write(scratch.fd, "index", host->data, host->size);
	if (r < 0)
		return r;

	const struct git git = { path.data, .index = scratch_path(&scratch, "index") };
	if (!git.index)
		return -ENOMEM;
	r = git_run(&git, &(struct git_io){ &restaging->lines }, &err, "--git-dir=.", WHOLE_INDEX,
		    "-c", "core.sparseCheckout=false", "update-index", "-z", "--index-info");
	return r < 0 ? -EBUSY : check_result(restaging, &scratch, result);
}

int restage(struct overlay *overlay, const struct node *dir, const struct overtaken_index *indexes,
	    struct buffer *result)
{
	struct restaging restaging = { indexes, .count = indexes->host.count };
	const struct buffer *host = &indexes->host.file;

	int r = list_staged(&restaging);
	if (r == 0 && restaging.lines.size > 0)
		r = run_git(overlay->git->bases, &restaging, dir, result);
	else if (r == 0)
		r = host->size > 0 ? buffer_add(result, host->data, host->size) : -EBUSY;
	buffer_free(&restaging.lines);
	return r;
}
