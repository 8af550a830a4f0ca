/* No working tree is needed: each commit's tree is merged, and the commit written again. */
#include "git/transfer/rebase.h"

#include "base/path.h"
#include "base/text.h"
#include "git/format/stamp.h"
#include "git/transfer/project.h"

#define SYNC_DIRECTORY "sync"

struct rebasing {
	struct git_rebase *rebase;
	struct rebased_tree *tree;
	struct transfer *transfer;
	struct checkout *checkout;
	struct git git; /* in the host's working tree, for its attributes */
	struct oid_text base, host, old_tip, tip;
	size_t unmoved;
};

/* ---- Merging trees ---- */

/* An empty `commit` stands for no files. */
static int wrap_tree(const struct rebasing *rebasing, const char *commit, const char *parent,
		     struct buffer *wrapped)
{
	struct error *err = rebasing->transfer->err;
	scoped_buffer tree = { 0 };

	int r = commit[0] ? buffer_printf(&tree, "%s^{tree}", commit)
			  : git_ask(&rebasing->git, &tree, err, "mktree");
	return r
		       ?: git_ask(&rebasing->git, wrapped, err, "commit-tree", "-m", "sync",
				  tree.data, parent ? "-p" : NULL, parent);
}

static void unwrap(const struct rebasing *rebasing, const struct buffer *wrapped)
{
	char path[sizeof("objects/xx/") + sizeof(struct oid_text)];

	if (wrapped->size == 0)
		return;
	(void)snprintf(path, sizeof(path), "objects/%.2s/%s", wrapped->data, wrapped->data + 2);
	(void)unlinkat(rebasing->transfer->replicas[VERSION_HOST].fd, path, 0);
}

/*
 * `git merge-tree` takes a base only from version 2.40, so the three trees get a history of their
 * own. Gives the merged tree, and with status 1, the paths that conflict after it.
 */
static int merge_trees(const struct rebasing *rebasing, const char *parent, const char *commit,
		       struct buffer *answer)
{
	scoped_buffer base = { 0 }, ours = { 0 }, theirs = { 0 };

	int r = wrap_tree(rebasing, parent, NULL, &base)
		?: wrap_tree(rebasing, rebasing->tip.text, base.data, &ours)
		?: wrap_tree(rebasing, commit, base.data, &theirs)
		?: git_run(&rebasing->git, (&(struct git_io){ .output = answer, .status_max = 1 }),
			   rebasing->transfer->err, "merge-tree", "--write-tree", "--name-only",
			   "--no-messages", "-z", ours.data, theirs.data);
	unwrap(rebasing, &base);
	unwrap(rebasing, &ours);
	unwrap(rebasing, &theirs);
	return r;
}

/* ---- Moving commits ---- */

/* All stays but the tree, the first parent and a signature, which would no longer hold. */
static int rewrite(const struct buffer *old, const char *tree, const char *parent,
		   struct buffer *new)
{
	const char *end = old->data + old->size, *line = old->data;
	bool is_dropped = false, has_met_parent = false;

	int r = buffer_printf(new, "tree %s\nparent %s\n", tree, parent);
	for (size_t length; r == 0 && line < end && line[0] != '\n'; line += length) {
		length = MIN(strcspn(line, "\n") + 1, (size_t)(end - line));
		if (line[0] != ' ')
			is_dropped = starts_with(line, "tree ") || starts_with(line, "gpgsig") ||
				     (starts_with(line, "parent ") && !has_met_parent);
		has_met_parent |= starts_with(line, "parent ");
		r = is_dropped ? 0 : buffer_add(new, line, length);
	}
	return r ?: buffer_add(new, line, (size_t)(end - line));
}

static int note_conflicts(struct rebasing *rebasing, const struct buffer *answer, char **rest)
{
	for (const char *path; (path = git_next_field(answer, rest, '\0')) && path[0];) {
		scoped_buffer whole = { 0 };

		if (buffer_printf(&whole, "%s/%s", rebasing->git.dir, path) < 0 ||
		    !string_list_add(&rebasing->rebase->conflicts, whole.data))
			return -ENOMEM;
	}
	return 1;
}

static int has_tree(const struct rebasing *rebasing, const char *commit, const char *tree)
{
	scoped_buffer name = { 0 }, found = { 0 };

	if (!commit[0])
		return 0;
	int r = buffer_printf(&name, "%s^{tree}", commit)
			?: git_ask(&rebasing->git, &found, rebasing->transfer->err, "rev-parse",
				   name.data);
	return r < 0 ? r : strcmp(found.data, tree) == 0;
}

/* The line is "COMMIT TREE PARENT...". Returns 1 for a conflict. What the host has is dropped. */
static int move_commit(struct rebasing *rebasing, char *line)
{
	const char *commit = strsep(&line, " "), *old_tree = strsep(&line, " "),
		   *parent = strsep(&line, " ");
	struct error *err = rebasing->transfer->err;
	scoped_buffer answer = { 0 }, old = { 0 }, new = { 0 };
	char *rest = NULL;

	int r = merge_trees(rebasing, parent, commit, &answer);
	const char *tree = r < 0 ? NULL : git_next_field(&answer, &rest, '\0');
	if (!tree || r > 0)
		return tree ? note_conflicts(rebasing, &answer, &rest) : MIN(r, -EIO);
	if (!line && has_tree(rebasing, rebasing->tip.text, tree) > 0 &&
	    has_tree(rebasing, parent, old_tree) == 0)
		return 0;

	r = git_run(&rebasing->git, &(struct git_io){ .output = &old }, err, "cat-file", "commit", commit)
	    ?: rewrite(&old, tree, rebasing->tip.text, &new)
	    ?: git_run(&rebasing->git, (&(struct git_io){ &new, .output = &old }), err, "hash-object", "-t",
		       "commit", "-w", "--stdin");
	if (git_end_line(&old, r) < 0)
		return r;
	oid_text_set(&rebasing->tip, old.data);
	rebasing->rebase->moved++;
	return 0;
}

/* Whether the commits can stay: they lie on the host's, and on none that it has left behind. */
static int is_on_host(const struct rebasing *rebasing)
{
	const char *base = rebasing->base.text, *host = rebasing->host.text,
		   *old_tip = rebasing->old_tip.text;
	struct error *err = rebasing->transfer->err;

	if (strcmp(base, host) == 0)
		return 1;
	int r = git_contains(&rebasing->git, old_tip, host, err);
	if (r <= 0)
		return r;
	r = git_contains(&rebasing->git, host, base, err);
	if (r != 0)
		return r;
	r = git_contains(&rebasing->git, old_tip, base, err);
	return r < 0 ? r : !r;
}

/* A merge stays one: it moves with its first parent, and keeps the others. */
static int move_commits(struct rebasing *rebasing)
{
	const char *base = rebasing->base.text, *host = rebasing->host.text,
		   *old_tip = rebasing->old_tip.text;
	scoped_buffer lines = { 0 };
	char *rest = NULL;

	int r = is_on_host(rebasing);
	rebasing->tip = r > 0 ? rebasing->old_tip : rebasing->host;
	if (r != 0 || !old_tip[0])
		return MIN(r, 0);

	r = git_run(&rebasing->git, &(struct git_io){ .output = &lines }, rebasing->transfer->err,
		    "log", "--reverse", "--first-parent", "--format=%H %T %P", old_tip, "--not",
		    host, base[0] ? base : NULL, "--");
	for (char *line; r >= 0 && (line = git_next_field(&lines, &rest, '\n'));) {
		r = r ?: move_commit(rebasing, line);
		rebasing->unmoved += r > 0;
	}
	return MIN(r, 0);
}

/* ---- Refs and the index ---- */

static int make_unchanged(struct ref *ref)
{
	return ref_set(ref, VERSION_BASE, ref->value[VERSION_HOST])
		       ?: ref_set(ref, VERSION_SESSION, ref->value[VERSION_HOST]);
}

/* A session that stayed on its branch goes where the host has gone. Gives its tip's ref. */
static int choose_ref(struct rebasing *rebasing, struct ref **ret)
{
	struct transfer *transfer = rebasing->transfer;
	struct ref *head = rebasing->checkout->head;
	struct ref *own = refs_target(&transfer->refs, head, VERSION_SESSION) ?: head;
	const char *branch = ref_symbolic(head, VERSION_HOST);

	if (!ref_values_equal(ref_symbolic(head, VERSION_SESSION),
			      ref_symbolic(head, VERSION_BASE))) {
		*ret = own;
		if (own == head || strcmp(rebasing->tip.text, rebasing->old_tip.text) == 0 ||
		    !own->value[VERSION_HOST] ||
		    strcmp(own->value[VERSION_HOST], rebasing->base.text) == 0)
			return 0;
		return transfer_refuse(
			transfer, "sync_other_branch",
			"the session has switched to %s, which has other commits of the host's",
			ref_short_name(own->name));
	}

	*ret = branch ? refs_add(&transfer->refs, branch) : head;
	if (!*ret)
		return -ENOMEM;
	if (*ret != own && *ret != head && ref_is_changed(*ret))
		return transfer_refuse(
			transfer, "sync_other_branch",
			"the host has switched to %s, which the session has changed too",
			ref_short_name(branch));
	return make_unchanged(own) ?: make_unchanged(head) ?: make_unchanged(*ret);
}

static int keep_unmoved(struct rebasing *rebasing)
{
	struct transfer *transfer = rebasing->transfer;
	scoped_buffer name = { 0 };

	return apply_name_kept(transfer, rebasing->old_tip.text, "unsynced", &name)
		?: ref_set(refs_add(&transfer->refs, name.data), VERSION_SESSION, rebasing->old_tip.text)
		?: transfer_note(transfer, "the session's commits as they were are kept as %s", name.data);
}

/* What was staged stays so, unless the host has changed that path too. */
static int move_index(struct rebasing *rebasing)
{
	struct transfer *transfer = rebasing->transfer;
	struct checkout *checkout = rebasing->checkout;
	scoped(tree_changes_free) struct tree_changes moved = { 0 }, gained = { 0 };
	scoped_buffer lines = { 0 };
	struct git git;

	int r = tree_changes_read(transfer, rebasing->old_tip.text, rebasing->tip.text, &moved)
		?: tree_changes_read(transfer, rebasing->host.text, rebasing->tip.text, &gained)
		?: replica_enter(&transfer->replicas[VERSION_HOST], checkout->prefix, &git);
	for (size_t i = 0; r == 0 && i < gained.count; i++)
		r = buffer_printf(&lines, "%o %s\t%s%c", gained.items[i].mode,
				  oid_format(&gained.items[i].oid).text, gained.items[i].path, 0);
	if (r < 0)
		return r;

	tree_changes_sort(&moved);
	for (size_t i = 0; i < checkout->change_count; i++) {
		struct entry_change *change = &checkout->changes[i];

		change->is_unreviewed = staged_clashes(checkout, change->path) ||
					tree_changes_find(&moved, change->path);
	}
	git.dir = rebasing->git.dir;
	checkout->index_written = lines.size > 0;
	return git_run(&git, &(struct git_io){ &lines }, transfer->err, "update-index", "-z",
		       "--index-info");
}

static int decide(struct rebasing *rebasing)
{
	struct transfer *transfer = rebasing->transfer;
	struct ref *head = rebasing->checkout->head, *own = NULL;

	int r = choose_ref(rebasing, &own);
	if (r == 0 && rebasing->tip.text[0] && !ref_symbolic(own, VERSION_SESSION))
		r = ref_set(own, VERSION_SESSION, rebasing->tip.text);
	if (r == 0 && rebasing->unmoved > 0)
		r = keep_unmoved(rebasing);
	r = r ?: branches_relate(transfer);
	if (r < 0)
		return r;

	branches_decide(transfer);
	rebasing->checkout->is_decided = true;
	head->fate = ref_differs(head, VERSION_SESSION, VERSION_HOST) ? REF_PUBLISHED : REF_LEFT;
	r = checkouts_decide(transfer);
	if (r == 0 && own->fate == REF_DIVERTED)
		return transfer_refuse(transfer, "sync_other_branch",
				       "the host has work of its own on %s",
				       ref_short_name(own->name));
	return r;
}

/* ---- The result ---- */

/* The session has all that is in the replica's pack. */
static int hand_over(const char *path, int fd, void *context)
{
	const struct rebasing *rebasing = context;
	const struct transfer *transfer = rebasing->transfer;
	const struct checkout *checkout = checkouts_find(transfer, path);
	const enum git_role role = git_role_of(path);
	scoped_buffer target = { 0 };

	if (starts_with(path, "objects/pack/") || (role == GIT_SHARED_INDEX && fd < 0) ||
	    (role == GIT_INDEX && !(checkout && checkout->index_written)))
		return 0;
	if (fd < 0)
		return buffer_printf(&rebasing->tree->removed, "%s\n", path);
	return buffer_printf(&target, SYNC_DIRECTORY "/%s", path)
		       ?: scratch_copy(transfer->replicas[VERSION_HOST].fd, path,
				       transfer->shop.scratch.fd, target.data);
}

static int refuse_unfinished(struct project *project)
{
	const char *operation = checkouts_unfinished(&project->transfer, project->checkout);

	if (!operation)
		return 0;
	return transfer_refuse(&project->transfer, "git_unfinished",
			       "the session is in the middle of a %s", operation);
}

static int write_result(struct rebasing *rebasing)
{
	struct transfer *transfer = rebasing->transfer;
	struct rebased_tree *tree = rebasing->tree;
	struct scratch *scratch = &transfer->shop.scratch;

	int r = scratch_make_parents(scratch->fd, SYNC_DIRECTORY "/")
			?: replica_visit_changes(&transfer->replicas[VERSION_HOST], hand_over,
						 rebasing);
	if (r < 0)
		return r;
	tree->sync.removed = tree->removed.data ?: "";
	tree->sync.directory = scratch_path(scratch, SYNC_DIRECTORY);
	return tree->sync.directory ? 0 : -ENOMEM;
}

static int run_rebase(struct git_rebase *rebase, struct rebased_tree *tree)
{
	struct project *project = tree->project;
	struct transfer *transfer = &project->transfer;

	int r = project_open(project) ?: refuse_unfinished(project) ?: objects_verify(transfer);
	if (r < 0)
		return r;

	struct rebasing rebasing = { rebase, tree, transfer, project->checkout,
				     *transfer_git(transfer) };
	const struct ref *head = project->checkout->head;
	rebasing.git.dir = project->tree;
	oid_text_set(&rebasing.base, refs_resolve(&transfer->refs, head, VERSION_BASE));
	oid_text_set(&rebasing.host, refs_resolve(&transfer->refs, head, VERSION_HOST));
	oid_text_set(&rebasing.old_tip, refs_resolve(&transfer->refs, head, VERSION_SESSION));
	r = move_commits(&rebasing);
	rebase->unmoved += rebasing.unmoved;
	if (r < 0 || (rebasing.unmoved > 0 && !rebase->with_markers))
		return r;

	r = decide(&rebasing) ?: move_index(&rebasing) ?: apply_decisions(transfer);
	return r ?: news_advise_on_refs(transfer) ?: write_result(&rebasing);
}

static bool shares_repository(const struct git_rebase *rebase, const struct rebased_tree *tree)
{
	for (const struct rebased_tree *other = rebase->trees; other < tree; other++)
		if (buffer_equal(&other->project->path, &tree->project->path))
			return true;
	return false;
}

static int rebase_tree(const struct change_list *list, const struct git_options *options,
		       struct git_rebase *rebase, struct rebased_tree *tree, struct error *err)
{
	struct project *project = tree->project = malloc(sizeof(*project));

	if (!project)
		return error_no_memory(err);
	*project = (struct project){ { NULL, options, NULL, &rebase->report, err } };

	const int r = project_find(project, list, tree->sync.tree);
	const bool is_gone = r == -ENOENT && strcmp(tree->sync.tree, list->source.workspace) != 0;
	if (is_gone)
		*err = (struct error){ 0 };
	else if (r < 0)
		return r;
	tree->sync.only_files = is_gone || shares_repository(rebase, tree);
	if (tree->sync.only_files)
		return 0;
	if (git_stamp_take(project->path.data, &tree->sync.stamp, err) < 0)
		return error_result(err);
	if (!repository_has_changes(&project->repository, CHANGES_ANY))
		return 0;
	return transfer_explain(&project->transfer, run_rebase(rebase, tree));
}

int git_rebase(const struct change_list *list, const struct git_options *options,
	       struct git_rebase *rebase, struct error *err)
{
	const struct change_source *source = &list->source;
	struct string_list *paths = &rebase->paths;

	int r = base_trees_read(source->store, source->revision, paths);
	if (r < 0)
		return error_set(err, r, "read the session's base: %m");
	if ((paths->count == 0 || git_head_stamp(source->workspace, "")) &&
	    !string_list_add(paths, source->workspace))
		return error_no_memory(err);
	string_list_sort_unique(paths);
	rebase->trees = calloc(paths->count, sizeof(*rebase->trees));
	if (!rebase->trees)
		return error_no_memory(err);
	for (size_t i = 0; r == 0 && i < paths->count; i++) {
		rebase->trees[i].sync =
			(struct tree_sync){ paths->items[i], .directory = "", .removed = "" };
		r = rebase_tree(list, options, rebase, &rebase->trees[i], err);
	}
	return r;
}

void git_rebase_free(struct git_rebase *rebase)
{
	for (size_t i = 0; rebase->trees && i < rebase->paths.count; i++) {
		if (rebase->trees[i].project)
			project_close(rebase->trees[i].project);
		free(rebase->trees[i].project);
		buffer_free(&rebase->trees[i].removed);
	}
	free(rebase->trees);
	string_list_free(&rebase->paths);
	string_list_free(&rebase->conflicts);
	git_report_free(&rebase->report);
}
