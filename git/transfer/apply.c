/* Carrying out the decisions, in the host's replica. */
#include "base/text.h"
#include "git/transfer/transfer.h"

/* Of the names that are tried for a diverted ref: NAME, NAME-2 and so on. */
#define DIVERSIONS_MAX 1000

/* Of the branches whose reflogs are replayed. The rest get one entry each. */
#define LOGGED_MAX 32

#define KEPT_DIGITS 12

/* Adds "SPACEscratchfs/SESSION/". */
static int add_session_space(const struct transfer *transfer, const char *space,
			     struct buffer *name)
{
	if (buffer_printf(name, "%sscratchfs/%s", space, transfer->options->session) < 0)
		return -ENOMEM;
	ref_name_mend(name->data);
	return buffer_add_string(name, "/");
}

static int format_diversion(const struct transfer *transfer, const struct ref *ref,
			    struct buffer *name)
{
	const char *rest = ref_is_head(ref) ? "detached" : ref_short_name(ref->name);
	const char *space = "refs/";

	if (ref_is_branch(ref))
		space = REF_BRANCHES;
	else if (ref_is_under(ref, REF_TAGS))
		space = REF_TAGS;
	else if (ref_is_under(ref, space))
		rest += strlen(space);
	return add_session_space(transfer, space, name) ?: buffer_add_string(name, rest);
}

static bool can_divert_to(const struct refs *refs, const struct ref *ref, const char *name)
{
	const struct ref *owner = refs_find(refs, name);

	if (owner)
		return owner->fate == REF_LEFT &&
		       ref_values_equal(owner->value[VERSION_HOST], ref->value[VERSION_SESSION]);
	for (const struct ref *other = refs->first; other; other = other->next)
		if (ref_values_equal(other->diversion, name))
			return false;
	return !refs_obstruct(refs, name);
}

static int choose_diversion(struct transfer *transfer, struct ref *ref)
{
	scoped_buffer name = { 0 };

	if (format_diversion(transfer, ref, &name) < 0)
		return -ENOMEM;

	size_t length = name.size;
	for (unsigned number = 2; number <= DIVERSIONS_MAX; number++) {
		if (can_divert_to(&transfer->refs, ref, name.data)) {
			ref->diversion = take_ptr(name.data);
			return 0;
		}
		buffer_truncate(&name, length);
		if (buffer_printf(&name, "-%u", number) < 0)
			return -ENOMEM;
	}
	buffer_truncate(&name, length);
	return transfer_refuse(transfer, "git_name_taken",
			       "both sides changed '%s', and the session's cannot arrive as '%s'",
			       ref->name, name.data);
}

static int update_refs(struct transfer *transfer, const struct git *git,
		       const struct buffer *commands)
{
	if (commands->size == 0)
		return 0;
	return git_run(git, &(struct git_io){ commands }, transfer->err, "update-ref", "--no-deref",
		       "-m", "scratchfs: commit", "--stdin");
}

static bool belongs_to(const struct ref *ref, const char *prefix)
{
	const size_t length = git_worktree_prefix(ref->name);

	return length == strlen(prefix) && strncmp(ref->name, prefix, length) == 0;
}

/* The list of stashes cannot be edited, so it is made again. */
static bool is_removed_first(const struct ref *ref)
{
	return ref->fate == REF_DELETED ||
	       (ref->fate == REF_PUBLISHED && ref->value[VERSION_HOST] &&
		strcmp(ref->name, REF_STASH) == 0);
}

static int remove_refs(struct transfer *transfer, const struct git *git, const char *prefix)
{
	scoped_buffer commands = { 0 };

	for (const struct ref *ref = transfer->refs.first; ref; ref = ref->next)
		if (belongs_to(ref, prefix) && is_removed_first(ref) &&
		    buffer_printf(&commands, "delete %s\n", ref_local_name(ref)) < 0)
			return -ENOMEM;
	return update_refs(transfer, git, &commands);
}

static int set_ref(struct transfer *transfer, const struct git *git, const char *name,
		   const char *value, struct buffer *commands)
{
	if (!starts_with(value, REF_SYMBOLIC))
		return buffer_printf(commands, "update %s %s\n", name, value);
	return git_run(git, NULL, transfer->err, "symbolic-ref", name,
		       value + strlen(REF_SYMBOLIC));
}

static int set_refs(struct transfer *transfer, const struct git *git, const char *prefix)
{
	scoped_buffer commands = { 0 };
	size_t logged = 0;
	int r = 0;

	for (const struct ref *ref = transfer->refs.first; r == 0 && ref; ref = ref->next) {
		const char *name = ref->diversion ?: ref_local_name(ref);

		if (!belongs_to(ref, prefix) || ref->fate == REF_LEFT || ref->fate == REF_DELETED ||
		    (ref_is_head(ref) && !ref->diversion))
			continue;
		if (transfer->options->purpose == GIT_TO_COMMIT &&
		    (strcmp(ref->name, REF_STASH) == 0 ||
		     (ref_is_under(ref, REF_BRANCHES) && logged++ < LOGGED_MAX)))
			r = logs_replay(transfer, ref, name);
		if (r == 0)
			r = set_ref(transfer, git, name, ref->value[VERSION_SESSION], &commands);
	}
	return r ?: update_refs(transfer, git, &commands);
}

/* HEAD's log comes first, and leaves it detached, so that git adds no branch's entries to it. */
static int apply_checkout(struct transfer *transfer, struct checkout *checkout)
{
	const struct ref *head = checkout->head;
	const char *value =
		head->value[head->fate == REF_PUBLISHED ? VERSION_SESSION : VERSION_HOST];
	scoped_buffer command = { 0 };
	struct git git;

	if (!head->value[VERSION_HOST])
		return 0;
	int r = replica_enter(&transfer->replicas[VERSION_HOST], checkout->prefix, &git);
	if (r == 0 && !checkout->stays && transfer->options->purpose == GIT_TO_COMMIT)
		r = logs_replay(transfer, head, "HEAD");
	r = r ?: remove_refs(transfer, &git, checkout->prefix) ?: set_refs(transfer, &git, checkout->prefix);
	if (r < 0 || checkout->stays)
		return r;
	return set_ref(transfer, &git, "HEAD", value, &command)
		?: update_refs(transfer, &git, &command)
		?: staged_apply(transfer, checkout);
}

/* ---- GIT2 ---- */

/* What only serves an operation that is under way is no work. */
static bool loses_its_tip(const struct ref *ref)
{
	struct oid oid;

	if (!ref_oid(ref, VERSION_HOST, &oid) || strcmp(ref->name, REF_STASH) == 0)
		return false;
	if (ref_is_head(ref) && ref->value[VERSION_BASE] && !ref->value[VERSION_SESSION])
		return true;
	if (!ref_is_head(ref) && ref_name_is_per_checkout(ref_local_name(ref)))
		return false;
	return ref->fate == REF_DELETED || (ref->fate == REF_PUBLISHED && !ref->descends);
}

/* Lines of "OID NAME". */
static int list_endangered(struct transfer *transfer, struct buffer *tips)
{
	const struct ref *stash = refs_find(&transfer->refs, REF_STASH);

	for (const struct ref *ref = transfer->refs.first; ref; ref = ref->next)
		if (loses_its_tip(ref) &&
		    buffer_printf(tips, "%s %s\n", ref->value[VERSION_HOST],
				  ref_is_head(ref) ? "detached" : ref->name + strlen("refs/")) < 0)
			return -ENOMEM;
	return stash && is_removed_first(stash) ? logs_list_dropped(transfer, tips) : 0;
}

/* Gives the commits and tags among them that no ref leads to any more, and their ancestors. */
static int list_unreachable(struct transfer *transfer, const struct buffer *tips,
			    struct buffer *unreachable)
{
	scoped_buffer names = { 0 };

	for (const char *line = tips->data; *line; line = strchr(line, '\n') + 1)
		if (buffer_printf(&names, "%.*s\n", (int)strcspn(line, " "), line) < 0)
			return -ENOMEM;
	return git_run(transfer_git(transfer), (&(struct git_io){ &names, .output = unreachable }),
		       transfer->err, "rev-list", "--objects", "--filter=tree:0",
		       "--ignore-missing", "--stdin", "--not", "--glob=refs/*");
}

int apply_name_kept(const struct transfer *transfer, const char *oid, const char *what,
		    struct buffer *name)
{
	return add_session_space(transfer, "refs/", name)
		       ?: buffer_printf(name, "kept/%.*s/%s", KEPT_DIGITS, oid, what);
}

static int keep_tips(struct transfer *transfer, struct buffer *tips)
{
	scoped_buffer unreachable = { 0 }, commands = { 0 };
	char *rest = NULL;

	int r = list_unreachable(transfer, tips, &unreachable);
	for (char *name; r == 0 && (name = git_next_field(tips, &rest, '\n'));) {
		const char *oid = strsep(&name, " ");
		scoped_buffer kept = { 0 };

		if (!strstr(unreachable.data, oid))
			continue;
		r = apply_name_kept(transfer, oid, name, &kept) ?: buffer_printf(&commands, "update %s %s\n", kept.data, oid)
		    ?: transfer_note(transfer, "what only the host's %s held is kept as %s",
				     strchr(name, '/') ? strchr(name, '/') + 1 : name, kept.data);
	}
	return r ?: update_refs(transfer, transfer_git(transfer), &commands);
}

int apply_decisions(struct transfer *transfer)
{
	scoped_buffer tips = { 0 };

	int r = list_endangered(transfer, &tips);
	for (struct ref *ref = transfer->refs.first; r == 0 && ref; ref = ref->next)
		r = ref->fate == REF_DIVERTED ? choose_diversion(transfer, ref) : 0;
	for (size_t i = 0; r == 0 && i < transfer->checkout_count; i++)
		r = apply_checkout(transfer, &transfer->checkouts[i]);
	return r == 0 && tips.size > 0 ? keep_tips(transfer, &tips) : r;
}
