#include "tools/cli/changes/held.h"

int held_add_name(struct buffer *out, const struct review *review, const struct held_item *item)
{
	const struct fold place = {
		.path = item->change->path,
		.length = item->length,
		.is_directory = item->count > 1 || S_ISDIR(change_mode(item->change)),
	};

	return fold_add_name(out, review->list, review->directory ?: review->list->source.workspace,
			     &place);
}

void held_print_advice(FILE *stream, const struct change_list *list)
{
	bool ignored = false, risky = false;

	for (size_t i = 0; i < list->count; i++) {
		const enum held_reason reason = list->records[i]->held;

		ignored |= reason == HELD_IGNORED;
		risky |= reason == HELD_RISKY || reason == HELD_SYMLINK;
	}
	if (ignored || risky)
		(void)fprintf(stream, "To commit what is held back, name it or add %s%s%s.\n",
			      ignored ? "--ignored" : "", ignored && risky ? " and " : "",
			      risky ? "--allow-risky" : "");
}

void held_print(const struct review *review)
{
	for (struct held_item item = { 0 }; held_next(review->list, &item);) {
		scoped_buffer name = { 0 };

		if (held_add_name(&name, review, &item) < 0)
			continue;
		(void)fprintf(stderr, "held back: %s (", name.data);
		if (item.count > 1)
			(void)fprintf(stderr, "%zu changes, %zu deleted", item.count, item.deleted);
		else
			(void)fputs(change_kind_name(item.change->kind), stderr);
		(void)fprintf(stderr, "): %s\n", held_description(item.change->held));
	}
	held_print_advice(stderr, review->list);
}
