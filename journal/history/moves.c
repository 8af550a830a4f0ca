#include "journal/history/moves.h"

#include <string.h>

#include "base/array.h"

static int compare_slots(const void *left, const void *right)
{
	const struct op *a = *(struct op *const *)left, *b = *(struct op *const *)right;

	if (a->stash != b->stash)
		return a->stash < b->stash ? -1 : 1;
	if (a->slot != b->slot)
		return a->slot < b->slot ? -1 : 1;
	return !a->in.mode - !b->in.mode;
}

int host_moves_index(struct host_moves *moves, struct script *script)
{
	for (struct op *op = script->ops; op < script->ops + script->op_count; op++) {
		if (op->kind != OP_SWAP || !(op->flags & OP_MOVED))
			continue;
		if (array_reserve(moves->ops, moves->capacity, moves->count + 1) < 0 ||
		    (S_ISDIR(op->out.mode) &&
		     path_map_add(&moves->directories, (const char *const *)&op->path) < 0))
			return -ENOMEM;
		moves->ops[moves->count++] = op;
	}
	if (moves->count > 1)
		qsort(moves->ops, moves->count, sizeof(struct op *), compare_slots);
	return 0;
}

void host_moves_free(struct host_moves *moves)
{
	free(moves->ops);
	path_map_free(&moves->directories);
}

struct op *host_moves_other_end(const struct host_moves *moves, const struct op *op)
{
	const struct op *key = &(struct op){ .stash = op->stash, .slot = op->slot, .in = op->out };
	struct op **found = moves->count > 0 ? bsearch(&key, moves->ops, moves->count,
						       sizeof(struct op *), compare_slots)
					     : NULL;

	return found && *found != op ? *found : NULL;
}

int host_moves_follow(const struct host_moves *moves, const struct op *op, struct buffer *path)
{
	scoped_free char *above = strdup(op->path);

	if (!above)
		return -ENOMEM;
	for (char *slash; (slash = strrchr(above, '/'));) {
		*slash = '\0';

		const struct op *taken = path_map_get(&moves->directories, above, struct op, path);
		const struct op *put =
			taken && taken > op ? host_moves_other_end(moves, taken) : NULL;
		if (put)
			return buffer_printf(path, "%s%s", put->path, op->path + (slash - above));
	}
	return 0;
}
