#include "journal/commit/publish/compile.h"

#include <malloc.h>
#include <string.h>
#include <sys/param.h>

#include "journal/commit/host/cursor.h"

#define LOCK_MODE 0644
#define TRIM_ARRIVALS_MIN 8192
#define TRIMS_MAX 12 /* each goes through the whole heap */

struct compiler {
	struct script *script;
	struct layout *layout;
	struct stashes *stashes;
	uint32_t slots;
};

static int emit(const struct compiler *compiler, const struct op *op, const char *path)
{
	const struct change_list *changes = compiler->layout->plan->changes;
	const struct change *change = changes_find(changes, path);
	struct op copy = *op;

	copy.borrows_path = change;

	struct op *added = script_add_op(compiler->script, &copy, change ? change->path : path);
	if (!added)
		return -ENOMEM;

	const bool is_product =
		change && (change->ignored_length > 0 || (change->after.flags & NODE_BUILT));
	if (op->kind != OP_SWAP || (op->flags & OP_LOCK) || is_product ||
	    changes_git_length(changes, path) > 0)
		return 0;
	if (S_ISREG(op->out.mode) && !(op->flags & OP_MOVED))
		added->flags |= OP_OUT_IS_SOURCE;
	else if (op->in.mode && (!S_ISDIR(op->in.mode) || (op->flags & OP_MOVED)))
		added->flags |= OP_IN_IS_SOURCE;
	return 0;
}

static void sort_pointers(void *items, size_t count, int (*compare)(const void *, const void *))
{
	if (count > 1)
		qsort(items, count, sizeof(void *), compare);
}

static int compare_numbers(int a, int b)
{
	return (a > b) - (a < b);
}

/* A directory's path is a prefix of those beneath it, so it sorts before them. */
static int compare_departures(const void *a, const void *b)
{
	return strcmp((*(struct departure *const *)a)->host_path,
		      (*(struct departure *const *)b)->host_path);
}

/* Directories go last, when they are empty. */
static int compare_deletions(const void *a, const void *b)
{
	const struct departure *x = *(struct departure *const *)a;
	const struct departure *y = *(struct departure *const *)b;
	int result = compare_numbers(S_ISDIR(x->version.mode), S_ISDIR(y->version.mode));

	if (result == 0 && !S_ISDIR(x->version.mode))
		result = compare_numbers(x->order, y->order);
	return result ? result : compare_departures(b, a);
}

static int order_of(const struct arrival *arrival)
{
	const struct arrival *top = arrival->carrier ? arrival->carrier : arrival;
	const bool can_wait = top->way == ARRIVES_STAGED && top->order > 0;

	return S_ISDIR(top->type) && !can_wait ? INT_MIN : top->order;
}

static int compare_arrivals(const void *a, const void *b)
{
	const struct arrival *x = *(struct arrival *const *)a, *y = *(struct arrival *const *)b;
	int result = compare_numbers(order_of(x), order_of(y));

	return result ? result : strcmp(x->path, y->path);
}

static int compare_ops_deepest_first(const void *a, const void *b)
{
	return strcmp(((const struct op *)b)->path, ((const struct op *)a)->path);
}

/* ---- Locks ---- */

static int take_lock(struct compiler *compiler, const char *path, struct error *err)
{
	struct op op = { .kind = OP_SWAP, .flags = OP_LOCK, .slot = compiler->slots++ };
	scoped_cursor host = HOST_CURSOR;
	scoped_buffer dir = { 0 };
	scoped_buffer above = { 0 };

	if (parent_of(path, &dir) < 0 || parent_of(path, &above) < 0)
		return error_no_memory(err);
	if (path_leads_nowhere(cursor_seek(&host, path)) ||
	    layout_departure_above(compiler->layout, &above))
		return 0;

	int r = stashes_find(compiler->stashes, dir.data, &op.stash, err);
	if (r < 0)
		return r;

	const int stash_fd = compiler->stashes->items[op.stash].fd;
	scoped_fd fd = path_open(stash_fd, slot_name(op.slot).text, O_WRONLY | O_CREAT | O_EXCL,
				 LOCK_MODE);
	r = fd < 0 ? fd : look_at(stash_fd, slot_name(op.slot).text, &op.in);
	if (r == 0)
		r = emit(compiler, &op, path);
	return r < 0 ? error_set(err, r, "stage '%s': %m", path) : 0;
}

/* Each goes to a slot of its own: a full slot is what shows that it has been released. */
static int release_locks(struct compiler *compiler, size_t count)
{
	int r = 0;

	while (r == 0 && count-- > 0) {
		struct op op = compiler->script->ops[count];

		op_invert(&op);
		op.slot = compiler->slots++;
		r = emit(compiler, &op, op.path);
	}
	return r;
}

/* ---- Names ---- */

static bool is_exchanged(const struct compiler *compiler, const struct departure *departure)
{
	const struct arrival *successor = departure->successor;

	return successor && successor->way != ARRIVES_MOVED && !departure->becomes &&
	       !S_ISDIR(departure->version.mode) &&
	       compiler->stashes->items[successor->stash].exchanges;
}

/* Departures must be sorted. Under a moved directory, a file can still be exchanged in place. */
static int mark_early(const struct compiler *compiler)
{
	const struct layout *layout = compiler->layout;
	scoped_buffer dir = { 0 };

	for (size_t i = 0; i < layout->departures.count; i++) {
		struct departure *departure = layout->departures.items[i];

		if (is_exchanged(compiler, departure))
			continue;
		if (parent_of(departure->host_path, &dir) < 0)
			return -ENOMEM;

		const struct departure *above = layout_departure_above(layout, &dir);
		departure->early =
			departure->becomes || departure->successor || (above && above->early);
	}
	return 0;
}

static int emit_departure(const struct compiler *compiler, const struct departure *departure)
{
	const struct op op = {
		.kind = OP_SWAP,
		.flags = departure->becomes ? OP_MOVED : 0,
		.stash = departure->stash,
		.slot = departure->slot,
		.out = departure->version,
	};

	return emit(compiler, &op, departure->host_path);
}

static int emit_link(const struct compiler *compiler, const struct arrival *arrival)
{
	const struct op op = {
		.kind = OP_LINK,
		.stash = arrival->stash,
		.slot = arrival->slot,
		.in = arrival->version,
	};

	return arrival->way == ARRIVES_LINKED ? emit(compiler, &op, arrival->origin) : 0;
}

static int emit_arrival(const struct compiler *compiler, const struct arrival *arrival)
{
	struct op op = {
		.kind = OP_SWAP,
		.flags = arrival->carrier ? OP_CARRIED : 0,
		.stash = arrival->stash,
		.slot = arrival->slot,
		.in = arrival->version,
		.place = arrival->text_offset,
		.sum = arrival->sum,
		.after = arrival->attrs,
	};

	if (arrival->way != ARRIVES_STAGED)
		op.flags = OP_MOVED;
	op.flags |=
		(arrival->is_summed ? OP_SUMMED : 0) | (arrival->is_text_kept ? OP_TEXT_KEPT : 0);
	if (arrival->replaces && is_exchanged(compiler, arrival->replaces))
		op.out = arrival->replaces->version;
	return emit(compiler, &op, arrival->path);
}

/* What staging left for last: a new directory's xattrs, and a mode that shuts its owner out. */
static bool lacks_attrs(const struct arrival *arrival)
{
	return S_ISDIR(arrival->type) && arrival->way == ARRIVES_STAGED &&
	       (arrival->attrs.mode != (arrival->version.mode & PERMISSION_BITS) ||
		arrival->attrs.xattrs.size > 0);
}

/* An arrival that nothing else needs makes room for its operation. */
static int emit_and_release(const struct compiler *compiler, size_t index)
{
	const struct arrival *arrival = compiler->layout->arrivals.items[index];
	const size_t between_trims =
		MAX(TRIM_ARRIVALS_MIN, compiler->layout->arrivals.count / TRIMS_MAX);

	int r = emit_arrival(compiler, arrival);
	if (arrival->way == ARRIVES_STAGED && !arrival->replaces && !lacks_attrs(arrival))
		layout_release_arrival(compiler->layout, index);
	if ((index + 1) % between_trims == 0)
		(void)malloc_trim(0);
	return r;
}

static int emit_names(const struct compiler *compiler)
{
	typeof(compiler->layout->departures) *departures = &compiler->layout->departures;
	typeof(compiler->layout->arrivals) *arrivals = &compiler->layout->arrivals;
	bool moves = false;

	sort_pointers(departures->items, departures->count, compare_departures);
	sort_pointers(arrivals->items, arrivals->count, compare_arrivals);

	int r = mark_early(compiler);
	for (size_t i = 0; r == 0 && i < arrivals->count; i++) {
		moves |= arrivals->items[i]->way != ARRIVES_STAGED;
		r = emit_link(compiler, arrivals->items[i]);
	}
	for (size_t i = departures->count; r == 0 && i-- > 0;)
		if (departures->items[i]->early)
			r = emit_departure(compiler, departures->items[i]);
	if (r == 0 && moves)
		r = emit(compiler, &(const struct op){ .kind = OP_BARRIER }, "/");
	for (size_t i = 0; r == 0 && i < arrivals->count; i++)
		r = emit_and_release(compiler, i);

	sort_pointers(departures->items, departures->count, compare_deletions);
	for (size_t i = 0; r == 0 && i < departures->count; i++)
		if (!departures->items[i]->early && !is_exchanged(compiler, departures->items[i]))
			r = emit_departure(compiler, departures->items[i]);
	return r;
}

/* ---- Attributes ---- */

static int emit_unlocks(const struct compiler *compiler)
{
	const struct layout *layout = compiler->layout;
	int r = 0;

	for (size_t i = 0; r == 0 && i < layout->retouches.count; i++) {
		const struct retouch *retouch = layout->retouches.items[i];
		struct attrs before = attrs_of_mode(retouch->before.mode);
		const struct op op = {
			.kind = OP_ATTRS,
			.flags = OP_UNLOCKS,
			.in = retouch->version,
			.before = &before,
			.after = attrs_of_mode(retouch->before.mode | S_IRWXU),
		};

		if (retouch->unlocks)
			r = emit(compiler, &op, retouch->host_path);
	}
	return r;
}

static int emit_retouch(const struct compiler *compiler, const struct retouch *retouch)
{
	struct attrs before = retouch->before;
	struct op op = { OP_ATTRS, .in = retouch->version, .before = &before,
			 .after = retouch->after };
	scoped_buffer path = { 0 };

	if (retouch->unlocks)
		before.mode |= S_IRWXU;
	if (attrs_equal(&before, &op.after))
		return 0;
	if (buffer_equal(&before.xattrs, &op.after.xattrs))
		before.has_xattrs = op.after.has_xattrs = false;

	int r = layout_final_path(compiler->layout, retouch->host_path, &path);
	return r > 0 ? emit(compiler, &op, path.data) : r;
}

static int emit_directory_attrs(const struct compiler *compiler, const struct arrival *arrival)
{
	struct attrs before = attrs_of_mode(arrival->version.mode);
	struct op op = { OP_ATTRS, .in = arrival->version, .before = &before,
			 .after = arrival->attrs };

	op.after.uid = op.after.gid = ID_UNCHANGED;
	before.has_xattrs = op.after.has_xattrs;
	return emit(compiler, &op, arrival->path);
}

static int emit_attrs(const struct compiler *compiler)
{
	const struct layout *layout = compiler->layout;
	struct script *script = compiler->script;
	const size_t first = script->op_count;
	int r = 0;

	for (size_t i = 0; r == 0 && i < layout->retouches.count; i++)
		r = emit_retouch(compiler, layout->retouches.items[i]);
	for (size_t i = 0; r == 0 && i < layout->arrivals.count; i++)
		if (layout->arrivals.items[i] && lacks_attrs(layout->arrivals.items[i]))
			r = emit_directory_attrs(compiler, layout->arrivals.items[i]);
	if (r == 0 && script->op_count > first)
		qsort(script->ops + first, script->op_count - first, sizeof(struct op),
		      compare_ops_deepest_first);
	return r;
}

int compile_ops(struct script *script, struct layout *layout, struct stashes *stashes,
		uint32_t slots, struct error *err)
{
	struct compiler compiler = { script, layout, stashes, slots };
	const struct string_list *locks = &layout->plan->locks;

	for (size_t i = 0; i < locks->count; i++) {
		int r = take_lock(&compiler, locks->items[i], err);
		if (r < 0)
			return r;
	}

	const size_t lock_count = script->op_count;
	if (emit_unlocks(&compiler) < 0 || emit_names(&compiler) < 0 || emit_attrs(&compiler) < 0 ||
	    release_locks(&compiler, lock_count) < 0)
		return error_no_memory(err);
	return 0;
}
