#include "journal/commit/publish/settle.h"

#include <string.h>

#include "base/codec.h"
#include "journal/commit/host/cursor.h"

/*
 * The version to give the layer: the host's, which has a new ctime, unless someone has edited it
 * already. That edit must not pass for what the session has seen.
 */
static struct fingerprint refresh(struct cursor *host, const char *path,
				  const struct fingerprint *expected)
{
	struct fingerprint found;

	if (expected->mode == 0 || cursor_look(host, path, &found) < 0)
		return *expected;
	if (S_ISDIR(expected->mode) && S_ISDIR(found.mode) && found.ino == expected->ino)
		return found;
	return fingerprint_same_content(&found, expected) ? found : *expected;
}

static struct amend_item item_of(const struct settlement *entry)
{
	if (entry->action == AMEND_ONLY)
		return (struct amend_item){ AMEND_ONLY, .path = entry->name };
	return (struct amend_item){
		.action = entry->action,
		.touch = entry->touch,
		.dir = entry->dir,
		.name = entry->name,
		.content = entry->content,
	};
}

static int add_entry(struct buffer *amendment, const struct settlement *entry, enum settling how,
		     struct cursor *host)
{
	const bool is_forward = how == SETTLE_COMMITTED;
	struct amend_item item = item_of(entry);
	struct fingerprint version;

	if ((is_forward ? entry->path != NULL : entry->base != NULL) &&
	    entry->action != AMEND_REWRITE) {
		version = is_forward ? refresh(host, entry->path, &entry->version)
				     : refresh(host, entry->base->path, &entry->base->version);
		item.host = &version;
	}
	if (how == SETTLE_ROLLED_BACK) {
		if (!item.host || fingerprint_equal(&version, &entry->base->version))
			return 0;
		item.action = AMEND_EXCUSE;
	}
	return amendment_add(amendment, &item);
}

/*
 * The release that wrote the first format marked a layer with this digest in place of a sequence
 * number. It tells whether that release had amended the layer before it was interrupted.
 */
static uint64_t first_format_mark(const struct script *script, enum settling how)
{
	enum {
		RESTORE = 6,
		RESTORE_UNDONE = 7
	};
	uint64_t mark = script->revision;

	for (size_t i = 0; i < script->settlement_count; i++) {
		const struct settlement *entry = &script->settlements[i];
		uint64_t action = entry->action;

		if (how == SETTLE_UNDONE)
			action = entry->base || amend_action_settles(entry->action) ? RESTORE_UNDONE
										    : RESTORE;
		mark = checksum(entry->name, strlen(entry->name),
				mark + (entry->dir << 8) + action);
	}
	return mark | 1;
}

int settle(const struct commit_session *session, struct script *script, enum settling how,
	   struct buffer *findings, struct error *err)
{
	struct amend_head head = { how == SETTLE_UNDONE ? AMEND_BACK_FROM_HOST : AMEND_FORWARD,
				   .revision = script->revision };
	scoped_buffer amendment = { 0 };
	scoped_cursor host = HOST_CURSOR;

	if (how != SETTLE_ROLLED_BACK)
		head.sequence =
			script->is_first_format ? first_format_mark(script, how) : script->sequence;
	if (amendment_begin(&amendment, &head) < 0)
		return error_no_memory(err);

	/* From the first on, and so that they shrink as the amendment grows. */
	const size_t head_size = amendment.size;
	script_reverse_settlements(script);
	while (session->amend && script->settlement_count > 0) {
		if (add_entry(&amendment, &script->settlements[script->settlement_count - 1], how,
			      &host) < 0)
			return error_no_memory(err);
		script_pop_settlement(script);
	}
	script_drop_settlements(script);
	if (amendment.size == head_size)
		return 0;
	return session->amend(session->context, &amendment, findings, err);
}

int settle_list_entries(const struct script *script, struct buffer *amendment)
{
	for (size_t i = 0; i < script->settlement_count; i++) {
		const struct amend_item item = item_of(&script->settlements[i]);

		if (amendment_add(amendment, &item) < 0)
			return -ENOMEM;
	}
	return 0;
}
