#include "journal/history/discard.h"

#include <string.h>

#include "base/array.h"
#include "journal/commit/publish/compile.h"
#include "journal/commit/publish/history.h"
#include "journal/commit/publish/settle.h"

int remainders_add(struct remainders *remainders, const struct change *change,
		   struct buffer *content, struct error *err)
{
	if (content->size > REMAINDERS_BYTES_MAX - remainders->bytes) {
		error_because(err, "too_many_hunks");
		return error_set(err, EFBIG, "the files with chosen hunks come to over %zu MiB",
				 REMAINDERS_BYTES_MAX >> 20);
	}
	if (array_reserve(remainders->items, remainders->capacity, remainders->count + 1) < 0)
		return error_no_memory(err);
	remainders->items[remainders->count++] = (struct remainder){ change, *content };
	remainders->bytes += content->size;
	*content = (struct buffer){ 0 };
	return 0;
}

void remainders_free(struct remainders *remainders)
{
	for (size_t i = 0; i < remainders->count; i++)
		buffer_free(&remainders->items[i].content);
	free(remainders->items);
}

static int add_rewrite(struct script *script, const struct remainder *remainder, struct error *err)
{
	const struct change *change = remainder->change;
	struct settlement *entry =
		script_add_settlement(script, AMEND_REWRITE, change->after.dir, change->after.name);

	if (!entry || settlement_set_content(entry, &remainder->content) < 0)
		return error_no_memory(err);
	script->change_count++;
	return 0;
}

static bool is_dropped(const struct change *change, maybe_unused const void *context)
{
	return change_is_chosen(change);
}

static int describe(const struct discard *discard, struct history_entry *entry)
{
	int r = history_entry_describe(entry, discard->changes, is_dropped, NULL);

	entry->count += discard->remainders->count;
	for (size_t i = 0; r == 0 && i < discard->remainders->count; i++)
		r = history_entry_add_path(entry, discard->remainders->items[i].change->path);
	return r;
}

int discard_changes(const struct commit_session *session, const struct discard *discard,
		    uint64_t *ret_count, struct error *err)
{
	scoped_script script = { discard->changes->source.revision, clock_ns(CLOCK_REALTIME) };
	scoped_history_entry entry = { .action = HISTORY_DISCARD, .before = script.revision };
	scoped_buffer findings = { 0 };

	int r = compile_discard(&script, discard->changes,
				discard->only_as_listed ? AMEND_DROP_OR_REFUSE : AMEND_DROP, err);
	for (size_t i = 0; r == 0 && i < discard->remainders->count; i++)
		r = add_rewrite(&script, &discard->remainders->items[i], err);
	if (r < 0)
		return r;
	*ret_count = script.change_count;

	/* All that brings the changes back is durable before they go. */
	if (discard->way == DISCARD_KEEP) {
		if (describe(discard, &entry) < 0)
			return error_no_memory(err);
		if (history_note(session, &entry, &script, err) < 0)
			return error_result(err);
	}
	r = settle(session, &script, SETTLE_COMMITTED, &findings, err);
	if ((r == -ETXTBSY || r == -EMLINK) && entry.id)
		(void)history_remove(session->home_fd, entry.id, &(struct error){ 0 });
	return r;
}
