#include "journal/commit/publish/script.h"

#include <string.h>

#include "base/array.h"

#define SHRINK_EVERY 4096

#define swap(a, b)                    \
	do {                          \
		typeof(a) held = (a); \
		(a) = (b);            \
		(b) = held;           \
	} while (0)

struct op *script_add_op(struct script *script, const struct op *op, const char *path)
{
	if (array_reserve(script->ops, script->op_capacity, script->op_count + 1) < 0)
		return NULL;

	struct op *added = &script->ops[script->op_count++];
	*added = *op;
	added->path = op->borrows_path ? (char *)path : strdup(path);
	added->before = op->before ? calloc(1, sizeof(struct attrs)) : NULL;
	if (attrs_copy(&op->after, &added->after) < 0 || !added->path)
		return NULL;
	if (op->before && (!added->before || attrs_copy(op->before, added->before) < 0))
		return NULL;
	return added;
}

struct settlement *script_add_settlement(struct script *script, enum amend_action action,
					 uint64_t dir, const char *name)
{
	if (array_reserve(script->settlements, script->settlement_capacity,
			  script->settlement_count + 1) < 0)
		return NULL;

	struct settlement *added = &script->settlements[script->settlement_count++];
	*added = (struct settlement){ action, .borrows_strings = true, .dir = dir,
				      .name = (char *)name };
	return added;
}

int settlement_set_base(struct settlement *entry, const char *path,
			const struct fingerprint *version)
{
	struct former_file *base = malloc(sizeof(*base) + strlen(path) + 1);

	if (!base)
		return -ENOMEM;
	base->version = *version;
	strcpy(base->path, path);
	free(entry->base);
	entry->base = base;
	return 0;
}

int settlement_set_content(struct settlement *entry, const struct buffer *content)
{
	settlement_drop_content(entry);
	entry->content = calloc(1, sizeof(*entry->content));
	return entry->content ? buffer_add(entry->content, content->data ?: "", content->size)
			      : -ENOMEM;
}

void settlement_drop_content(struct settlement *entry)
{
	if (entry->content)
		buffer_free(entry->content);
	free(take_ptr(entry->content));
}

void op_invert(struct op *op)
{
	op->flags &= ~(unsigned)(OP_CARRIED | OP_BODY_KNOWN | OP_SUMMED | OP_TEXT_KEPT);
	if (op->kind == OP_SWAP)
		swap(op->in, op->out);
	else if (op->kind == OP_ATTRS)
		swap(*op->before, op->after);
}

static void op_free(struct op *op)
{
	if (!op->borrows_path)
		free(op->path);
	if (op->before)
		attrs_free(op->before);
	free(op->before);
	attrs_free(&op->after);
}

void script_invert(struct script *script)
{
	size_t kept = 0;

	/* A link needs no inverse: the name ends up in its slot, and goes with the stash. */
	for (size_t i = 0; i < script->op_count; i++) {
		struct op op = script->ops[i];

		if (op.kind == OP_LINK || (op.kind != OP_BARRIER && !op.in.mode && !op.out.mode)) {
			op_free(&op);
			continue;
		}
		op_invert(&op);
		script->ops[kept++] = op;
	}
	script->op_count = kept;
	for (size_t i = 0; i < kept / 2; i++)
		swap(script->ops[i], script->ops[kept - 1 - i]);
}

void script_reverse_settlements(struct script *script)
{
	const size_t count = script->settlement_count;

	for (size_t i = 0; i < count / 2; i++)
		swap(script->settlements[i], script->settlements[count - 1 - i]);
}

void script_pop_settlement(struct script *script)
{
	const size_t count = --script->settlement_count;
	struct settlement *entry = &script->settlements[count];

	settlement_drop_content(entry);
	free(entry->base);
	if (!entry->borrows_strings) {
		free(entry->name);
		free(entry->path);
	}
	if (count == 0 || count % SHRINK_EVERY != 0)
		return;

	struct settlement *shrunk = reallocarray(script->settlements, count, sizeof(*shrunk));
	if (shrunk) {
		script->settlements = shrunk;
		script->settlement_capacity = count;
	}
}

void script_drop_settlements(struct script *script)
{
	while (script->settlement_count > 0)
		script_pop_settlement(script);
	free(take_ptr(script->settlements));
	script->settlement_capacity = 0;
}

void script_free(struct script *script)
{
	for (size_t i = 0; i < script->op_count; i++)
		op_free(&script->ops[i]);
	script_drop_settlements(script);
	free(script->ops);
	*script = (struct script){ 0 };
}
