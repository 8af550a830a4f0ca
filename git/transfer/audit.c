/*
 * Commits are reviewed by way of the diff: where a commit has a path that the diff has too, and
 * that change is committed, the user has had their say. Any other path must already be on the
 * host as the commit has it.
 */
#include "base/path.h"
#include "git/ignore/rules.h"
#include "git/transfer/transfer.h"
#include "journal/changes/content.h"

/* Of the commits that the news lists. The summary counts them all. */
#define LISTED_MAX "--max-count=1000"

struct tree_audit {
	struct transfer *transfer;
	const char *tree;
	const struct change **renames; /* by where they come from */
	size_t rename_count, rename_capacity;
	struct buffer discards; /* a NUL, and then the file of that name in git/state/record.h */
};

static void audit_free(struct tree_audit *audit)
{
	free(audit->renames);
	buffer_free(&audit->discards);
}

static int compare_sources(const void *a, const void *b)
{
	return strcmp((*(const struct change *const *)a)->from,
		      (*(const struct change *const *)b)->from);
}

static int audit_start(struct tree_audit *audit)
{
	const struct change_list *list = audit->transfer->repository->list;

	for (size_t i = 0; i < list->count; i++) {
		if (!list->records[i]->from)
			continue;
		if (array_reserve(audit->renames, audit->rename_capacity, audit->rename_count + 1) <
		    0)
			return -ENOMEM;
		audit->renames[audit->rename_count++] = list->records[i];
	}
	if (audit->rename_count > 1)
		qsort(audit->renames, audit->rename_count, sizeof(void *), compare_sources);
	if (buffer_add(&audit->discards, "", 1) < 0)
		return -ENOMEM;
	return base_discards_read(list->source.store, list->source.revision, audit->tree ?: "",
				  &audit->discards);
}

/* The change at a path, or the rename that takes it away or brings it along. Cuts `path` short. */
static const struct change *find_change(const struct tree_audit *audit, char *path)
{
	const struct change_list *list = audit->transfer->repository->list;
	const struct change *record = changes_find(list, path);

	if (record && record->kind != CHANGE_NONE)
		return record;
	while (audit->rename_count > 0 && path[0]) {
		const struct change *key = &(struct change){ .from = path };
		const struct change **source = bsearch(&key, audit->renames, audit->rename_count,
						       sizeof(void *), compare_sources);

		record = source ? *source : changes_find(list, path);
		if (record && record->kind == CHANGE_RENAMED)
			return record;
		*strrchr(path, '/') = '\0';
	}
	return NULL;
}

static int locate(const struct tree_audit *audit, const char *path, struct buffer *whole)
{
	buffer_truncate(whole, 0);
	return buffer_add_string(whole, audit->tree) ?: path_append(whole, path);
}

static bool is_ignored(const struct tree_audit *audit, const char *whole)
{
	return ignore_rules_ignore(audit->transfer->repository->list->ignore_rules, whole, S_IFREG);
}

static bool was_discarded(const struct tree_audit *audit, const char *whole)
{
	scoped_buffer key = { 0 };

	return audit->discards.size > 1 &&
	       (buffer_printf(&key, "%c%s", 0, whole) < 0 ||
		memmem(audit->discards.data, audit->discards.size, key.data, key.size + 1));
}

static bool has_session_content(const struct tree_audit *audit, const struct entry_change *change,
				const struct change *record)
{
	scoped_buffer content = { 0 }, name = { 0 };
	const struct git_io io = { &content, .output = &name };
	const char *lfs =
		scratch_option(&audit->transfer->shop.scratch, "lfs.storage", "audit-lfs");

	return lfs &&
	       content_read(audit->transfer->repository->list, &record->after, GIT_FILE_BYTES_MAX,
			    &content) == 0 &&
	       git_end_line(&name,
			    git_run(&(struct git){ audit->tree }, &io, &(struct error){ 0 }, "-c",
				    lfs, "hash-object", "--stdin", "--path", change->path)) == 0 &&
	       strcmp(name.data, oid_format(&change->oid).text) == 0;
}

/* Where a part of a change was discarded, a commit may have that though the diff has the path. */
static bool is_committed_whole(const struct tree_audit *audit, const struct entry_change *change,
			       char *whole)
{
	const bool is_doubtful = was_discarded(audit, whole);
	const struct step *step = plan_step_of(audit->transfer->plan, find_change(audit, whole));

	return step && step->fate != FATE_KEEP && step->content_kind != CONTENT_PARTIAL &&
	       (!is_doubtful || !change->mode || has_session_content(audit, change, step->change));
}

static int compare_changes(const void *a, const void *b)
{
	return strcmp(((const struct entry_change *)a)->path,
		      ((const struct entry_change *)b)->path);
}

/* The host's git compares the working files, through its filters, with an index of just these. */
static int compare_with_host(const struct tree_audit *audit, const struct buffer *entries,
			     struct entry_change *changes, size_t count)
{
	struct transfer *transfer = audit->transfer;
	const struct git git = {
		audit->tree,
		.index = scratch_path(&transfer->shop.scratch, "audit-index"),
		.objects = scratch_path(&transfer->shop.scratch, "host/objects"),
	};
	scoped_buffer differing = { 0 };
	char *rest = NULL;

	if (!git.index || !git.objects)
		return -ENOMEM;
	(void)unlink(git.index);
	int r = git_run(&git, &(struct git_io){ entries }, transfer->err, "-c",
			"core.splitIndex=false", "update-index", "-z", "--index-info")
			?: git_run(&git, &(struct git_io){ .output = &differing }, transfer->err,
				   "ls-files", "-z", "--modified");
	qsort(changes, count, sizeof(*changes), compare_changes);
	for (const char *path; r == 0 && (path = git_next_field(&differing, &rest, '\0'));) {
		struct entry_change *change = bsearch(&(struct entry_change){ path }, changes,
						      count, sizeof(*changes), compare_changes);
		if (change)
			change->is_unreviewed = true;
	}
	return r;
}

/* Whether the commit that a gitlink names was discarded, with the submodule's repository. */
static bool is_link_lost(const struct tree_audit *audit, const char *tree, const struct oid *commit)
{
	scoped_buffer path = { 0 };
	struct repository repository;

	if (git_workspace_repository(tree, &path) <= 0 || !was_discarded(audit, path.data) ||
	    repository_at(audit->transfer->repository->list, path.data, &repository) < 0)
		return false;
	close_fd_at(&repository.host_fd);
	return !repository_has_changes(&repository, CHANGES_ANY) &&
	       git_run(&(struct git){ tree }, NULL, &(struct error){ 0 }, "cat-file", "-e",
		       oid_format(commit).text) < 0;
}

/* `git rm --cached` deletes no file, and goes with a rule that ignores it, which may be new. */
static bool is_only_untracked(const struct tree_audit *audit, const char *whole)
{
	const struct change_list *list = audit->transfer->repository->list;
	const struct change *record = changes_find(list, whole);

	return ignore_rules_match(list->ignore_rules, whole, S_IFREG) > 0 ||
	       (list->session_rules &&
		ignore_rules_match(list->session_rules, whole, S_IFREG) > 0 &&
		(!record || record->after.mode) && !was_discarded(audit, whole));
}

/* What a sparse checkout leaves out cannot be in the diff. `sparse` says what that is. */
static int judge(const struct tree_audit *audit, const struct index *sparse,
		 struct entry_change *changes, size_t count)
{
	scoped_buffer whole = { 0 }, entries = { 0 };
	struct stat st;

	for (size_t i = 0; i < count; i++) {
		struct entry_change *change = &changes[i];
		const struct index_entry *entry = sparse ? index_find(sparse, change->path) : NULL;

		if (entry && (entry->flags & (INDEX_SKIP_WORKTREE | INDEX_INTENT_TO_ADD)))
			continue;
		if (locate(audit, change->path, &whole) < 0)
			return -ENOMEM;
		if (change->mode == INDEX_MODE_SUBMODULE) {
			change->is_unreviewed =
				string_list_has(&audit->transfer->report->unreviewed_trees,
						whole.data) ||
				is_link_lost(audit, whole.data, &change->oid);
			continue;
		}
		if (!change->mode && is_only_untracked(audit, whole.data))
			continue;

		const bool is_on_host = lstat(whole.data, &st) == 0 && !S_ISDIR(st.st_mode);
		change->is_unreviewed = change->mode && is_ignored(audit, whole.data);
		if (change->is_unreviewed || is_committed_whole(audit, change, whole.data))
			continue;
		change->is_unreviewed = is_on_host != (change->mode != 0);
		if (change->mode && is_on_host &&
		    buffer_printf(&entries, "%o %s\t%s%c", change->mode,
				  oid_format(&change->oid).text, change->path, 0) < 0)
			return -ENOMEM;
	}
	return entries.size > 0 ? compare_with_host(audit, &entries, changes, count) : 0;
}

/* Each is ":MODE MODE OID OID STATUS\0PATH\0". */
int tree_changes_read(struct transfer *transfer, const char *from, const char *to,
		      struct tree_changes *changes)
{
	const struct git *git = transfer_git(transfer);
	scoped_buffer empty = { 0 };
	char *rest = NULL, *line;

	int r = from[0] && to[0] ? 0
				 : git_ask(git, &empty, transfer->err, "hash-object", "-t", "tree",
					   "--stdin");
	if (r == 0)
		r = git_run(git, &(struct git_io){ .output = &changes->text }, transfer->err,
			    "diff-tree", "-r", "-z", "--no-renames", from[0] ? from : empty.data,
			    to[0] ? to : empty.data);
	while (r == 0 && (line = git_next_field(&changes->text, &rest, '\0'))) {
		struct entry_change change = { git_next_field(&changes->text, &rest, '\0') };

		change.old_mode = (uint32_t)strtoul(line + 1, &line, 8);
		change.mode = (uint32_t)strtoul(line, &line, 8);
		line += 1 + oid_parse(line + 1, &change.old_oid) + 1;
		oid_parse(line, &change.oid);
		r = array_reserve(changes->items, changes->capacity, changes->count + 1);
		if (r == 0)
			changes->items[changes->count++] = change;
	}
	return r;
}

int audit_difference(struct transfer *transfer, const char *tree, const char *from, const char *to,
		     struct tree_changes *changes)
{
	scoped(audit_free) struct tree_audit audit = { transfer, tree };

	return audit_start(&audit)
		?: tree_changes_read(transfer, from, to, changes)
		?: judge(&audit, NULL, changes->items, changes->count);
}

void tree_changes_sort(struct tree_changes *changes)
{
	if (changes->count > 1)
		qsort(changes->items, changes->count, sizeof(*changes->items), compare_changes);
}

const struct entry_change *tree_changes_find(const struct tree_changes *sorted, const char *path)
{
	return sorted->count > 0 ? bsearch(&(struct entry_change){ path }, sorted->items,
					   sorted->count, sizeof(*sorted->items), compare_changes)
				 : NULL;
}

void tree_changes_free(struct tree_changes *changes)
{
	free(changes->items);
	buffer_free(&changes->text);
}

static int note_unseen(const struct tree_audit *audit, struct buffer *whole)
{
	struct string_list *unseen = &audit->transfer->news.unseen;

	if (!string_list_add(unseen, whole->data))
		return -ENOMEM;
	if (find_change(audit, whole->data))
		free(unseen->items[--unseen->count]);
	return 0;
}

/*
 * Returns 1 if the commits that lead from `from` to `to` ever add or change an ignored file. ""
 * stands for all that the host has, and NULL for the parents of `to`.
 */
static int audit_tips(const struct tree_audit *audit, const char *from, const struct buffer *to)
{
	scoped_buffer paths = { 0 }, whole = { 0 };
	bool has_ignored = false;
	char *rest = NULL;

	int r = git_run(transfer_git(audit->transfer), (&(struct git_io){ to, .output = &paths }),
			audit->transfer->err, "log", "--format=", "--name-only", "-z",
			"--no-renames", "-c", "--root", "--stdin", from ? "--not" : "--no-walk",
			from && !from[0] ? "--all" : from, "--");
	for (const char *path; r == 0 && (path = git_next_field(&paths, &rest, '\0'));) {
		if (!path[0])
			continue;
		if (locate(audit, path, &whole) < 0)
			return -ENOMEM;
		has_ignored |= is_ignored(audit, whole.data);
		r = note_unseen(audit, &whole);
	}
	return r < 0 ? r : has_ignored;
}

static int audit_commits(const struct tree_audit *audit, const char *from, const char *to)
{
	scoped_buffer line = { 0 };

	return buffer_printf(&line, "%s\n", to) < 0 ? -ENOMEM : audit_tips(audit, from, &line);
}

int audit_history(struct transfer *transfer, const char *tree, const char *from, const char *to)
{
	scoped(audit_free) struct tree_audit audit = { transfer, tree };

	return audit_start(&audit) ?: audit_commits(&audit, from, to);
}

/* The workspace's own, if it is one of this repository's. */
static const char *find_tree(const struct transfer *transfer)
{
	const char *workspace = transfer->repository->list->source.workspace;

	for (size_t i = 0; i < transfer->checkout_count; i++)
		if (ref_values_equal(transfer->checkouts[i].tree, workspace))
			return workspace;
	return transfer->checkout_count > 0 ? transfer->checkouts[0].tree : NULL;
}

int audit_list_commits(struct transfer *transfer, const struct buffer *tips, const char *but)
{
	scoped_buffer lines = { 0 };
	char *rest = NULL;

	int r = git_run(transfer_git(transfer), (&(struct git_io){ tips, .output = &lines }),
			transfer->err, "log", "-z", "--topo-order", "--format=%H %s", LISTED_MAX,
			"--stdin", "--not", but, "--");
	for (const char *line; r == 0 && (line = git_next_field(&lines, &rest, '\0'));)
		r = string_list_add(&transfer->news.commits, line) ? 0 : -ENOMEM;
	return r;
}

int audit_list_tagged(struct transfer *transfer, struct buffer *commits)
{
	scoped_buffer lines = { 0 };
	bool has_tags = false;
	struct oid oid;

	for (const struct ref *ref = transfer->refs.first; ref; ref = ref->next) {
		const bool is_new_tag = ref_is_under(ref, REF_TAGS) && ref_is_changed(ref);

		if (!(is_new_tag || ref_is_branch(ref) || ref_is_under(ref, REF_REMOTES)) ||
		    !ref_oid(ref, VERSION_SESSION, &oid))
			continue;
		has_tags |= is_new_tag;
		if (buffer_printf(&lines, "%s%s\n", is_new_tag ? "" : "^",
				  ref->value[VERSION_SESSION]) < 0)
			return -ENOMEM;
	}
	if (!has_tags)
		return 0;
	return git_run(transfer_git(transfer), (&(struct git_io){ &lines, .output = commits }),
		       transfer->err, "rev-list", "--ignore-missing", "--stdin", "--not", "--all");
}

/* For tags and new branches. What the session fetched is not its own work, whatever that holds. */
static int audit_new_names(const struct tree_audit *audit)
{
	struct ref *const first = audit->transfer->refs.first;
	scoped_buffer lines = { 0 };
	struct oid oid;

	for (const struct ref *ref = first; ref; ref = ref->next)
		if (ref_is_under(ref, REF_REMOTES) && ref_oid(ref, VERSION_SESSION, &oid) &&
		    buffer_printf(&lines, "^%s\n", ref->value[VERSION_SESSION]) < 0)
			return -ENOMEM;

	const size_t fetched_size = lines.size;
	for (struct ref *ref = first; ref; ref = ref->next) {
		if (!(ref_is_under(ref, REF_TAGS) || ref->is_unreviewed) ||
		    ref->fate != REF_PUBLISHED)
			continue;
		buffer_truncate(&lines, fetched_size);

		int r = buffer_printf(&lines, "%s\n", ref->value[VERSION_SESSION]) < 0
				? -ENOMEM
				: audit_tips(audit, "", &lines);
		if (r < 0)
			return r;
		if (r > 0) {
			ref->is_unreviewed = true;
			ref->fate = REF_DIVERTED;
		}
	}
	return 0;
}

int audit_branches(struct transfer *transfer)
{
	scoped(audit_free) struct tree_audit audit = { transfer, find_tree(transfer) };
	scoped_buffer tips = { 0 };
	struct oid oid;

	int r = audit_start(&audit) ?: audit_list_tagged(transfer, &tips);
	if (r == 0 && audit.tree && tips.size > 0)
		r = audit_tips(&audit, NULL, &tips);
	if (r < 0)
		return r;

	bool has_ignored = r > 0;
	for (struct ref *ref = transfer->refs.first; ref; ref = ref->next) {
		/* Commits that came as another branch are no more reviewed for that. */
		const bool gains = ref->fate == REF_PUBLISHED && ref_oid(ref, VERSION_HOST, &oid);

		if (!ref_is_branch(ref) || !ref_oid(ref, VERSION_SESSION, &oid) ||
		    (ref->commits == 0 && !gains))
			continue;
		if (buffer_printf(&tips, "%s\n", ref->value[VERSION_SESSION]) < 0)
			return -ENOMEM;

		r = audit.tree ? audit_commits(&audit, gains ? ref->value[VERSION_HOST] : "",
					       ref->value[VERSION_SESSION])
			       : 0;
		if (r < 0)
			return r;
		ref->is_unreviewed = r > 0;
		if (r > 0 && ref->fate == REF_PUBLISHED && ref->value[VERSION_HOST])
			ref->fate = REF_DIVERTED;
		has_ignored |= r > 0;
	}
	r = has_ignored ? audit_new_names(&audit) : 0;
	if (r < 0)
		return r;
	return tips.size > 0 ? audit_list_commits(transfer, &tips, "--all") : 0;
}

int audit_finds_ignored(struct transfer *transfer, const struct buffer *commits)
{
	const struct tree_audit audit = { transfer, find_tree(transfer) };
	scoped_buffer whole = { 0 };

	int r = audit.tree && commits->size > 0 ? audit_tips(&audit, NULL, commits) : 0;
	for (size_t i = 0; audit.tree && i < transfer->checkout_count; i++) {
		const struct checkout *checkout = &transfer->checkouts[i];

		for (size_t j = 0; r == 0 && j < checkout->change_count; j++)
			if (checkout->changes[j].mode)
				r = locate(&audit, checkout->changes[j].path, &whole)
					    ?: is_ignored(&audit, whole.data);
	}
	return r;
}

int audit_staged(struct transfer *transfer, struct checkout *checkout, const char *tree)
{
	scoped(audit_free) struct tree_audit audit = { transfer, tree };

	return audit_start(&audit)
		       ?: judge(&audit, &checkout->indexes[VERSION_SESSION], checkout->changes,
				checkout->change_count);
}

int audit_checkout(struct transfer *transfer, struct checkout *checkout)
{
	const struct refs *refs = &transfer->refs;
	const struct index *index = &checkout->indexes[VERSION_SESSION];
	const struct ref *branch =
		refs_target(refs, checkout->head, VERSION_SESSION) ?: checkout->head;
	const char *from = refs_resolve(refs, checkout->head, VERSION_HOST);
	const char *to = refs_resolve(refs, checkout->head, VERSION_SESSION);
	scoped(audit_free) struct tree_audit audit = { transfer, checkout->tree };
	scoped(tree_changes_free) struct tree_changes changes = { 0 };

	if (!checkout->tree || !transfer->plan)
		return 0;
	int r = audit_start(&audit)
			?: judge(&audit, index, checkout->changes, checkout->change_count);
	if (r < 0 || !to[0] || strcmp(to, from) == 0 ||
	    strcmp(to, refs_resolve(refs, checkout->head, VERSION_BASE)) == 0)
		return r;

	r = tree_changes_read(transfer, from, to, &changes)
		    ?: judge(&audit, index, changes.items, changes.count);
	checkout->is_unreviewed = branch->is_unreviewed;
	for (size_t i = 0; i < changes.count; i++)
		checkout->is_unreviewed |= changes.items[i].is_unreviewed;
	return r;
}

/* The files of a worktree that is ignored, or lies elsewhere, are left out without a decision. */
static bool is_in_review(const struct change_list *list, const char *tree)
{
	const char *workspace = list->source.workspace;

	return tree && (strcmp(tree, workspace) == 0 ||
			(path_is_within(tree, workspace) &&
			 !ignore_rules_ignore(list->ignore_rules, tree, S_IFDIR)));
}

int audit_other_branch(struct transfer *transfer, const struct checkout *checkout)
{
	const struct refs *refs = &transfer->refs;
	struct ref *branch = refs_target(refs, checkout->head, VERSION_SESSION);
	scoped(audit_free) struct tree_audit audit = { transfer, checkout->tree };
	scoped(tree_changes_free) struct tree_changes changes = { 0 };
	struct oid oid;

	if (!transfer->plan || !branch || branch->fate != REF_PUBLISHED ||
	    !ref_oid(branch, VERSION_SESSION, &oid) ||
	    !is_in_review(transfer->repository->list, checkout->tree))
		return 0;

	const char *from = ref_oid(branch, VERSION_HOST, &oid)
				   ? branch->value[VERSION_HOST]
				   : refs_resolve(refs, checkout->head, VERSION_BASE);
	int r = audit_start(&audit)
		?: tree_changes_read(transfer, from, branch->value[VERSION_SESSION], &changes)
		?: judge(&audit, &checkout->indexes[VERSION_SESSION], changes.items, changes.count);
	for (size_t i = 0; r == 0 && i < changes.count; i++)
		if (changes.items[i].is_unreviewed) {
			branch->is_unreviewed = true;
			branch->fate = REF_DIVERTED;
		}
	return r;
}
