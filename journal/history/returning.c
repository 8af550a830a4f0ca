#include "journal/history/returning.h"

#include <string.h>

#include "base/array.h"
#include "journal/changes/linked.h"
#include "journal/commit/host/cursor.h"
#include "journal/commit/host/path_map.h"

struct returning_file {
	int dir_fd;
	char *name;
	int64_t mtime_ns;
};

struct returning_files {
	struct returning_file *items;
	size_t count, capacity;
};

static void returning_files_free(struct returning_files *sources)
{
	for (size_t i = 0; i < sources->count; i++)
		free(sources->items[i].name);
	free(sources->items);
}

static int add_source(struct returning_files *sources, int dir_fd, const char *name)
{
	struct stat st;

	if (fstatat(dir_fd, name, &st, AT_SYMLINK_NOFOLLOW) < 0 || !S_ISREG(st.st_mode))
		return 0;
	if (array_reserve(sources->items, sources->capacity, sources->count + 1) < 0)
		return -ENOMEM;
	sources->items[sources->count] =
		(struct returning_file){ dir_fd, strdup(name), timespec_to_ns(st.st_mtim) };
	return sources->items[sources->count++].name ? 0 : -ENOMEM;
}

static int add_if_source(const struct tree_entry *entry, void *sources)
{
	if (!S_ISDIR(entry->st.st_mode))
		return add_source(sources, AT_FDCWD, entry->path);
	return strcmp(entry->name, ".git") == 0 ? TREE_SKIP : tree_skip_unreadable(entry);
}

/* What is to be moved back lies where the operation that takes it into the same slot finds it. */
static int add_moved(struct returning_files *sources, const struct script *script,
		     const struct op *back)
{
	const struct op *op = script->ops;

	while (op < back && !((op->flags & OP_MOVED) && op->out.mode && op->slot == back->slot &&
			      op->stash == back->stash))
		op++;
	if (!S_ISDIR(back->in.mode))
		return add_source(sources, AT_FDCWD, op->path);

	int r = tree_walk(AT_FDCWD, op->path, add_if_source, sources);
	return path_leads_nowhere(r) ? 0 : r;
}

static int gather(const struct transaction *transaction, struct returning_files *sources)
{
	const struct script *script = &transaction->script;
	const struct op *end = script->ops + script->op_count;
	scoped_path_map occupied = { 0 };
	int r = 0;

	for (const struct op *op = script->ops; r == 0 && op < end; op++)
		if (op->kind == OP_SWAP && op->out.mode)
			r = path_map_add(&occupied, (const char *const *)&op->path);
	for (const struct op *op = script->ops; r == 0 && op < end; op++) {
		if ((op->flags & OP_OUT_IS_SOURCE) && op->stash < transaction->stashes.count)
			r = add_source(sources, transaction->stashes.items[op->stash].fd,
				       slot_name(op->slot).text);
		else if ((op->flags & OP_MOVED) && op->in.mode &&
			 path_map_find(&occupied, op->path))
			r = add_moved(sources, script, op);
	}
	return r;
}

static int oldest_first(const void *a, const void *b)
{
	const struct returning_file *x = a, *y = b;

	return (x->mtime_ns > y->mtime_ns) - (x->mtime_ns < y->mtime_ns);
}

int returning_bring_forward(struct transaction *transaction, struct error *err)
{
	scoped(returning_files_free) struct returning_files sources = { 0 };
	int64_t next_ns = clock_ns(CLOCK_REALTIME);

	int r = gather(transaction, &sources);
	if (r < 0)
		return error_set(err, r, "find the sources that come back: %m");
	if (sources.count > 1)
		qsort(sources.items, sources.count, sizeof(*sources.items), oldest_first);

	for (size_t i = 0; i < sources.count; i++) {
		const struct returning_file *source = &sources.items[i];

		next_ns += i > 0 && source->mtime_ns != source[-1].mtime_ns;

		/* One that is another user's keeps its time. */
		const struct timespec times[] = { { .tv_nsec = UTIME_OMIT },
						  timespec_from_ns(next_ns) };
		if (utimensat(source->dir_fd, source->name, times, AT_SYMLINK_NOFOLLOW) < 0 &&
		    errno != EPERM)
			return error_set(err, errno, "set the time of a source: %m");
	}
	return 0;
}

static bool removes_source(const struct script *script)
{
	for (size_t i = 0; i < script->op_count; i++)
		if (script->ops[i].flags & OP_IN_IS_SOURCE)
			return true;
	return false;
}

void returning_outdate_products(const struct transaction *transaction, int64_t commit_ns)
{
	const struct timespec times[] = { { .tv_nsec = UTIME_OMIT },
					  timespec_from_ns(STALE_PRODUCT_NS) };
	scoped_string_list products = { 0 };

	if (!removes_source(&transaction->script))
		return;
	(void)linked_list(transaction->session->workspace, commit_ns, &products);
	for (size_t i = 0; i < products.count; i++)
		(void)utimensat(AT_FDCWD, products.items[i], times, AT_SYMLINK_NOFOLLOW);
}
