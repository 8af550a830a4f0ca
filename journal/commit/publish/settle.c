#include "journal/commit/publish/settle.h"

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

static int add_rewrite(struct buffer *amendment, const struct settlement *entry, enum settling how)
{
	const enum amend_action action =
		how == SETTLE_COMMITTED ? AMEND_REWRITE : AMEND_REWRITE_BACK;

	return amendment_add(amendment, action, entry->dir, entry->name, NULL)
		       ?: amendment_add_content(amendment, entry->path, &entry->content);
}

static int add_entry(struct buffer *amendment, const struct settlement *entry, enum settling how,
		     struct cursor *host)
{
	struct fingerprint version;

	if (entry->action == AMEND_REWRITE)
		return add_rewrite(amendment, entry, how);
	if (how == SETTLE_COMMITTED) {
		if (entry->path)
			version = refresh(host, entry->path, &entry->version);
		return amendment_add(amendment, entry->action, entry->dir, entry->name,
				     entry->path ? &version : NULL);
	}
	if (how == SETTLE_UNDISCARDED)
		return amendment_add(amendment, AMEND_RESTORE_OR_REFUSE, entry->dir, entry->name,
				     NULL);
	if (entry->base_path) {
		version = refresh(host, entry->base_path, &entry->base);
		if (how == SETTLE_ROLLED_BACK && fingerprint_equal(&version, &entry->base))
			return 0;
		return amendment_add(amendment, AMEND_RESTORE_UNDONE, entry->dir, entry->name,
				     &version);
	}
	if (how == SETTLE_ROLLED_BACK)
		return 0;
	return amendment_add(amendment,
			     entry->action <= AMEND_REBASE ? AMEND_RESTORE_UNDONE : AMEND_RESTORE,
			     entry->dir, entry->name, NULL);
}

int settle(const struct commit_session *session, const struct script *script, enum settling how,
	   struct error *err)
{
	scoped_buffer amendment = { 0 };
	scoped_cursor host = HOST_CURSOR;

	for (size_t i = 0; i < script->settlement_count; i++)
		if (add_entry(&amendment, &script->settlements[i], how, &host) < 0)
			return error_no_memory(err);
	if (amendment.size == 0)
		return 0;
	return session->amend(session->context, script->revision, &amendment, err);
}
