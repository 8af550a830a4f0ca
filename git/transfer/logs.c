/* Reflogs are replayed, an entry at a time, with each one's own author, time and message. */
#include "git/transfer/transfer.h"

/* Of the entries of one ref that reach the host: the latest. Stashes have no limit. */
#define REPLAYED_MAX 100

/* Lines of "OID\tREF@{TIME}\tNAME\tEMAIL\tMESSAGE", the newest first. Damage gives none. */
static int read_log(struct transfer *transfer, enum version version, const struct ref *ref,
		    struct buffer *lines)
{
	scoped_free char *prefix = strndup(ref->name, git_worktree_prefix(ref->name));
	struct git git;

	if (!prefix || buffer_add_string(lines, "") < 0)
		return -ENOMEM;
	if (!ref->value[version])
		return 0;

	int r = replica_enter(&transfer->replicas[version], prefix, &git);
	if (r == 0)
		r = git_run(&git, (&(struct git_io){ .output = lines, .status_max = 128 }),
			    transfer->err, "log", "--walk-reflogs", "--date=raw",
			    "--format=%H%x09%gD%x09%gn%x09%ge%x09%gs", ref_local_name(ref), "--");
	return MIN(r, 0);
}

int logs_compare_stashes(struct transfer *transfer)
{
	struct ref *stash = refs_find(&transfer->refs, REF_STASH);
	scoped_buffer base = { 0 };

	int r = stash ? read_log(transfer, VERSION_BASE, stash, &base) : 0;
	for (enum version version = VERSION_SESSION; stash && r == 0 && version < VERSION_COUNT;
	     version++) {
		scoped_buffer lines = { 0 };

		r = read_log(transfer, version, stash, &lines);
		stash->log_changed[version] = !buffer_equal(&base, &lines);
	}
	return r;
}

int logs_list_dropped(struct transfer *transfer, struct buffer *names)
{
	const struct ref *stash = refs_find(&transfer->refs, REF_STASH);
	scoped_buffer host = { 0 }, session = { 0 };
	char *rest = NULL;

	int r = read_log(transfer, VERSION_HOST, stash, &host)
			?: read_log(transfer, VERSION_SESSION, stash, &session);
	for (char *line; r == 0 && (line = git_next_field(&host, &rest, '\n'));) {
		line[strcspn(line, "\t")] = '\0';
		if (!strstr(session.data, line))
			r = buffer_printf(names, "%s stash\n", line);
	}
	return r;
}

/* An entry that git will not take is left out: reflogs never stop a commit. */
static int replay_entry(struct transfer *transfer, const struct git *git, const char *name,
			char *line)
{
	const char *oid = strsep(&line, "\t"), *selector = strsep(&line, "\t");
	const char *who = strsep(&line, "\t"), *email = strsep(&line, "\t");
	const char *time = line ? strstr(selector, "@{") : NULL;
	scoped_buffer author = { 0 }, address = { 0 }, date = { 0 };

	if (!time || oid_parse(oid, &(struct oid){ 0 }) == 0)
		return 0;
	time += strlen("@{");
	if (buffer_printf(&author, "GIT_COMMITTER_NAME=%s", who) < 0 ||
	    buffer_printf(&address, "GIT_COMMITTER_EMAIL=%s", email) < 0 ||
	    buffer_printf(&date, "GIT_COMMITTER_DATE=@%.*s", (int)strcspn(time, "}"), time) < 0)
		return -ENOMEM;

	const struct git_io io = { .env = (const char *[]){ author.data, address.data, date.data,
							    NULL },
				   .status_max = 128 };
	int r = git_run(git, &io, transfer->err, "update-ref", "--no-deref",
			strstr(name, "/stash") ? "--create-reflog" : NULL, line[0] ? "-m" : NULL,
			line[0] ? line : NULL, name, oid);
	return MIN(r, 0);
}

/* A stash that is published takes the place of the host's, so all of it is new. */
int logs_replay(struct transfer *transfer, const struct ref *ref, const char *name)
{
	scoped_free char *prefix = strndup(ref->name, git_worktree_prefix(ref->name));
	const bool is_stash = strcmp(ref->name, REF_STASH) == 0;
	scoped_buffer base = { 0 }, session = { 0 };
	scoped_string_list lines = { 0 };
	char *rest = NULL;
	struct git git;

	if (!prefix)
		return -ENOMEM;
	int r = replica_enter(&transfer->replicas[VERSION_HOST], prefix, &git)
		?: read_log(transfer, VERSION_BASE, ref->source ?: ref, &base)
		?: read_log(transfer, VERSION_SESSION, ref->source ?: ref, &session);
	if (r < 0)
		return r;
	if (is_stash && ref->fate == REF_PUBLISHED)
		buffer_truncate(&base, 0);

	for (const char *line; (line = git_next_field(&session, &rest, '\n'));) {
		if (strstr(base.data, line) || (!is_stash && lines.count == REPLAYED_MAX))
			break;
		if (!string_list_add(&lines, line))
			return -ENOMEM;
	}
	for (size_t i = lines.count; r == 0 && i-- > 0;)
		r = replay_entry(transfer, &git, name, lines.items[i]);
	return r;
}
