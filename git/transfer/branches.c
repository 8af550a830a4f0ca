/* Refs are merged by name and value, however either side stores them (GIT4). */
#include "base/path.h"
#include "base/text.h"
#include "base/tree.h"
#include "git/transfer/transfer.h"

struct reading {
	struct transfer *transfer;
	enum version version;
	struct buffer warnings;
};

static int add_ref(const struct reading *reading, const char *prefix, const char *name,
		   const char *target, const char *oid)
{
	scoped_buffer whole = { 0 }, value = { 0 };

	if (buffer_printf(&whole, "%s%s", prefix, name) < 0 ||
	    buffer_printf(&value, "%s%s", target[0] ? REF_SYMBOLIC : oid, target) < 0)
		return -ENOMEM;
	return ref_set(refs_add(&reading->transfer->refs, whole.data), reading->version,
		       value.data);
}

static int read_head(const struct reading *reading, const struct git *git, const char *prefix)
{
	struct error *err = reading->transfer->err;
	scoped_buffer line = { 0 };

	int r = git_ask(git, &line, err, "symbolic-ref", "-q", "HEAD");
	if (r <= 0)
		return r ?: add_ref(reading, prefix, "HEAD", line.data, "");
	r = git_ask(git, &line, err, "rev-parse", "HEAD");
	return r < 0 ? r : add_ref(reading, prefix, "HEAD", "", line.data);
}

/* Where refs are files, ORIG_HEAD and its kin are files like any other. */
static int read_refs(struct reading *reading, const struct git *git, const char *prefix)
{
	struct transfer *transfer = reading->transfer;
	scoped_buffer lines = { 0 }, warnings = { 0 };
	char *rest = NULL;

	int r = git_run(git, (&(struct git_io){ .output = &lines, .warnings = &warnings }),
			transfer->err, "for-each-ref",
			"--format=%(refname) %(objectname) %(symref)",
			transfer->shop.is_reftable ? "--include-root-refs" : NULL);
	for (char *line; r == 0 && (line = git_next_field(&lines, &rest, '\n'));) {
		const char *name = strsep(&line, " "), *oid = strsep(&line, " ");

		if (line && strcmp(name, "HEAD") != 0 &&
		    (!prefix[0] || ref_name_is_per_checkout(name)))
			r = add_ref(reading, prefix, name, line, oid);
	}
	return r ?: buffer_add_string(&reading->warnings, warnings.data);
}

static bool has_changes_in(const struct repository *repository, const char *prefix)
{
	for (size_t i = 0; i < repository->count; i++)
		if (repository->records[i]->kind != CHANGE_NONE &&
		    starts_with(repository_path(repository, repository->records[i]), prefix))
			return true;
	return false;
}

/* A worktree that the session has not worked in is read as if the host had added it since. */
static int read_worktree(const struct tree_entry *entry, void *context)
{
	struct reading *reading = context;
	struct transfer *transfer = reading->transfer;
	const struct change *record = repository_find(transfer->repository, entry->path);
	scoped_buffer prefix = { 0 };
	struct git git;

	if (buffer_printf(&prefix, "%s/HEAD", entry->path) < 0)
		return -ENOMEM;
	if (faccessat(transfer->replicas[reading->version].fd, prefix.data, F_OK, 0) < 0)
		return TREE_SKIP;
	buffer_truncate(&prefix, prefix.size - strlen("HEAD"));

	const bool is_touched = ref_values_equal(transfer->own_prefix, prefix.data) ||
				has_changes_in(transfer->repository, prefix.data);
	if (!is_touched && reading->version != VERSION_HOST)
		return TREE_SKIP;
	int r = replica_enter(&transfer->replicas[reading->version], prefix.data, &git)
			?: read_head(reading, &git, prefix.data);
	if (r == 0 && is_touched && record && record_is_kept_directory(record))
		r = read_refs(reading, &git, prefix.data);
	return r ?: TREE_SKIP;
}

static int read_version(struct reading *reading)
{
	const struct replica *replica = &reading->transfer->replicas[reading->version];

	int r = read_refs(reading, &replica->git, "") ?: read_head(reading, &replica->git, "");
	if (r == 0 && faccessat(replica->fd, "worktrees", F_OK, 0) == 0)
		r = tree_walk(replica->fd, "worktrees", read_worktree, reading);
	return r;
}

static bool is_acceptable(const struct ref *ref)
{
	const char *target = ref_symbolic(ref, VERSION_SESSION);
	struct oid oid;

	if (target)
		return starts_with(target, "refs/") && git_ref_name_is_valid(target);
	return !ref->value[VERSION_SESSION] || ref_oid(ref, VERSION_SESSION, &oid);
}

static void reading_free(struct reading *reading)
{
	buffer_free(&reading->warnings);
}

/* Git passes over a ref that it cannot read, with a warning. That must not look like a deletion. */
int branches_read(struct transfer *transfer)
{
	scoped(reading_free) struct reading host = { transfer, VERSION_HOST };
	scoped(reading_free) struct reading base = { transfer, VERSION_BASE };
	scoped(reading_free) struct reading session = { transfer, VERSION_SESSION };

	int r = read_version(&host) ?: read_version(&base) ?: transfer_blame_session(transfer, read_version(&session));
	if (r < 0)
		return r;
	if (session.warnings.size > 0 && !buffer_equal(&session.warnings, &base.warnings))
		return transfer_refuse(
			transfer, "git_damaged", "the session's '%s' is damaged: git says: %.*s",
			transfer->repository->path, (int)strcspn(session.warnings.data, "\n"),
			session.warnings.data);
	for (const struct ref *ref = transfer->refs.first; ref; ref = ref->next)
		if (ref_is_changed(ref) && !is_acceptable(ref))
			return transfer_refuse_damaged(transfer, ref->name);
	return 0;
}

/* A branch may move on from where the host has put it. A tag may not. */
static int relate(struct transfer *transfer, struct ref *ref)
{
	const struct git *git = transfer_git(transfer);
	const char *tip = ref->value[VERSION_SESSION];
	scoped_buffer count = { 0 };
	struct oid oid;

	if (ref_oid(ref, VERSION_HOST, &oid) && !ref_is_under(ref, REF_TAGS) &&
	    strcmp(ref->name, REF_STASH) != 0 &&
	    (ref_is_branch(ref) || ref_differs(ref, VERSION_BASE, VERSION_HOST))) {
		int r = git_contains(git, tip, ref->value[VERSION_HOST], transfer->err);
		if (r < 0)
			return r;
		ref->descends = r;
	}
	if (!ref_is_branch(ref))
		return 0;

	int r = git_ask(git, &count, transfer->err, "rev-list", "--count", tip, "--not", "--all",
			"--");
	ref->commits = r == 0 ? strtoul(count.data, NULL, 10) : 0;
	return MIN(r, 0);
}

int branches_relate(struct transfer *transfer)
{
	struct oid oid;

	int r = logs_compare_stashes(transfer);
	for (struct ref *ref = transfer->refs.first; r == 0 && ref; ref = ref->next)
		if (ref_is_changed(ref) && ref_oid(ref, VERSION_SESSION, &oid))
			r = relate(transfer, ref);
	return r;
}

/* Without one, no name of the session's can be obstructed, which saves a search for each. */
static bool host_has_unseen_ref(const struct refs *refs)
{
	for (const struct ref *ref = refs->first; ref; ref = ref->next)
		if (ref_stays_on_host(ref) && !ref->value[VERSION_SESSION] && !ref_is_head(ref))
			return true;
	return false;
}

/* A replacement would change what the host's git shows of commits that were reviewed. */
static enum ref_fate decide(const struct refs *refs, const struct ref *ref, bool is_crowded)
{
	const bool host_moved = ref_differs(ref, VERSION_BASE, VERSION_HOST) && !ref->descends;

	if (ref_is_under(ref, "refs/replace/"))
		return REF_DIVERTED;
	if (!host_moved &&
	    !(is_crowded && !ref->value[VERSION_HOST] && refs_obstruct(refs, ref->name)))
		return REF_PUBLISHED;
	/* The next fetch sets the first right, and the second serve only the session. */
	if (ref_is_under(ref, "refs/remotes/") || ref_name_is_per_checkout(ref_local_name(ref)))
		return REF_LEFT;
	return REF_DIVERTED;
}

void branches_decide(struct transfer *transfer)
{
	const struct refs *refs = &transfer->refs;

	for (struct ref *ref = refs->first; ref; ref = ref->next)
		if (!ref_is_head(ref) && !ref->value[VERSION_SESSION] && ref->value[VERSION_HOST] &&
		    !ref_differs(ref, VERSION_BASE, VERSION_HOST))
			ref->fate = REF_DELETED;

	const bool is_crowded = host_has_unseen_ref(refs);
	for (struct ref *ref = refs->first; ref; ref = ref->next)
		if (!ref_is_head(ref) && ref->value[VERSION_SESSION] && ref_is_changed(ref) &&
		    ref_differs(ref, VERSION_SESSION, VERSION_HOST))
			ref->fate = decide(refs, ref, is_crowded);
}
