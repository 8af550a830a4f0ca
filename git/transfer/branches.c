/* Refs are merged by name, whichever side has them packed, and published loose (G4). */
#include "git/transfer/transfer.h"

/* Of the names that are tried for a diverted ref: NAME, NAME-2 and so on. */
#define DIVERSIONS_MAX 1000

static bool is_acceptable(const struct ref *ref)
{
	const char *target = ref_symbolic(ref, VERSION_SESSION);
	struct oid oid;

	if (!ref->value[VERSION_SESSION])
		return !ref_is_head(ref) || git_worktree_prefix(ref->name) > 0;
	if (!ref_is_head(ref) && !git_ref_name_is_valid(ref->name + git_worktree_prefix(ref->name)))
		return false;
	if (target)
		return strncmp(target, "refs/", strlen("refs/")) == 0 &&
		       git_ref_name_is_valid(target);
	return ref_oid(ref, VERSION_SESSION, &oid);
}

static bool has_tip(const struct ref *ref, struct oid *ret)
{
	return ref_is_changed(ref) && ref_oid(ref, VERSION_SESSION, ret);
}

int branches_gather(struct transfer *transfer)
{
	for (const struct ref *ref = transfer->refs.table; ref; ref = ref->hh.next) {
		bool branch = ref_is_head(ref) || ref_is_under(ref, REF_BRANCHES);
		struct tip tip = { .kind = branch ? TIP_BRANCH : TIP_REF };

		if (ref_is_changed(ref) && !is_acceptable(ref))
			return transfer_refuse_damaged(transfer, ref->name);
		if (!has_tip(ref, &tip.oid))
			continue;
		/* A branch may move on from where the host has put it. A tag may not. */
		if (ref_is_under(ref, REF_BRANCHES) ||
		    (ref_differs(ref, VERSION_BASE, VERSION_HOST) && !ref_is_under(ref, REF_TAGS)))
			ref_oid(ref, VERSION_HOST, &tip.ancestor);
		if (transfer_add_tip(transfer, &tip) < 0)
			return -ENOMEM;
	}
	return 0;
}

void branches_take_findings(struct transfer *transfer, const struct findings *findings)
{
	const struct tip_findings *found = findings->tips;
	struct oid oid;

	for (struct ref *ref = transfer->refs.table; ref; ref = ref->hh.next) {
		if (!has_tip(ref, &oid))
			continue;
		ref->commits = found->commits;
		ref->descends = found->descends != 0;
		ref->rewinds = found->rewinds != 0;
		found++;
	}
}

static bool stays_on_host(const struct ref *ref)
{
	return ref && ref->value[VERSION_HOST] && ref->fate != REF_DELETED;
}

static bool is_beneath(const char *name, const char *directory)
{
	size_t length = strlen(directory);

	return strncmp(name, directory, length) == 0 && name[length] == '/';
}

/* Git cannot have both "a" and "a/b". */
static bool is_obstructed(const struct refs *refs, const char *name)
{
	for (const struct ref *other = refs->table; other; other = other->hh.next)
		if (stays_on_host(other) &&
		    (is_beneath(name, other->name) || is_beneath(other->name, name)))
			return true;
	return false;
}

/* Without one, no name of the session's can be obstructed, which saves a search for each. */
static bool host_has_unseen_ref(const struct refs *refs)
{
	for (const struct ref *ref = refs->table; ref; ref = ref->hh.next)
		if (stays_on_host(ref) && !ref->value[VERSION_SESSION] && !ref_is_head(ref))
			return true;
	return false;
}

void branches_decide(struct transfer *transfer)
{
	const struct refs *refs = &transfer->refs;

	for (struct ref *ref = refs->table; ref; ref = ref->hh.next)
		if (!ref_is_head(ref) && !ref->value[VERSION_SESSION] && ref->value[VERSION_HOST] &&
		    !ref_differs(ref, VERSION_BASE, VERSION_HOST))
			ref->fate = REF_DELETED;

	bool crowded = host_has_unseen_ref(refs);
	for (struct ref *ref = refs->table; ref; ref = ref->hh.next) {
		if (ref_is_head(ref) || !ref->value[VERSION_SESSION] || !ref_is_changed(ref) ||
		    !ref_differs(ref, VERSION_SESSION, VERSION_HOST))
			continue;

		bool moved = ref_differs(ref, VERSION_BASE, VERSION_HOST) && !ref->descends;
		if (!moved &&
		    !(crowded && !ref->value[VERSION_HOST] && is_obstructed(refs, ref->name)))
			ref->fate = REF_PUBLISHED;
		else if (!ref_is_under(ref, "refs/remotes/")) /* the next fetch sets those right */
			ref->fate = REF_DIVERTED;
	}
}

static int format_diversion(const struct transfer *transfer, const struct ref *ref,
			    struct buffer *name)
{
	const char *rest = ref_is_head(ref) ? "detached" : ref_short_name(ref->name);
	const char *space = "refs/";

	if (ref_is_head(ref) || ref_is_under(ref, REF_BRANCHES))
		space = REF_BRANCHES;
	else if (ref_is_under(ref, REF_TAGS))
		space = REF_TAGS;
	else if (ref_is_under(ref, space))
		rest += strlen(space);

	if (buffer_printf(name, "%sscratchfs/%s/%s", space, transfer->options->session, rest) < 0)
		return -ENOMEM;

	/* A session may be called "a..b" or "x.lock". */
	if (!git_ref_name_is_valid(name->data))
		for (size_t i = 0; i < name->size - strlen(rest); i++)
			if (name->data[i] == '.')
				name->data[i] = '-';
	return 0;
}

static bool can_divert_to(const struct refs *refs, const struct ref *ref, const char *name)
{
	const struct ref *owner = refs_find(refs, name);

	if (owner)
		return owner->fate == REF_LEFT &&
		       ref_values_equal(owner->value[VERSION_HOST], ref->value[VERSION_SESSION]);
	for (const struct ref *other = refs->table; other; other = other->hh.next)
		if (ref_values_equal(other->diversion, name))
			return false;
	return !is_obstructed(refs, name);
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
	return transfer_refuse(transfer, "rename the host's ref that is in the way of that name",
			       "both sides changed '%s', and the session's cannot arrive as '%s'",
			       ref->name, name.data);
}

static int write_ref(struct transfer *transfer, const struct ref *ref, const char *name)
{
	scoped_buffer content = { 0 };
	bool head = ref_is_head(ref) && !ref->diversion; /* whose lock is its checkout's */

	if (buffer_printf(&content, "%s\n", ref->value[VERSION_SESSION]) < 0 ||
	    (!head && transfer_lock(transfer, "", name) < 0))
		return -ENOMEM;
	return transfer_write(transfer, name, &content, head ? ORDER_HEAD : ORDER_REFS);
}

static int publish_deletions(struct transfer *transfer)
{
	scoped_buffer packed = { 0 };
	bool repack = false;

	for (const struct ref *ref = transfer->refs.table; ref; ref = ref->hh.next) {
		if (ref->fate != REF_DELETED)
			continue;

		int r = transfer_lock(transfer, "", ref->name)
				?: transfer_remove(transfer, ref->name, ORDER_REFS);
		if (r < 0)
			return r;
		repack |= ref->packed_on_host;
	}
	if (!repack)
		return 0;
	return refs_format_packed(&transfer->refs, &packed)
		       ?: transfer_write(transfer, "packed-refs", &packed, ORDER_PACKED_REFS);
}

int branches_publish(struct transfer *transfer)
{
	int r = publish_deletions(transfer);

	for (struct ref *ref = transfer->refs.table; r == 0 && ref; ref = ref->hh.next) {
		if (ref->fate == REF_DIVERTED)
			r = choose_diversion(transfer, ref);
		if (r == 0 && (ref->fate == REF_PUBLISHED || ref->fate == REF_DIVERTED))
			r = write_ref(transfer, ref, ref->diversion ?: ref->name);
	}
	return r;
}
