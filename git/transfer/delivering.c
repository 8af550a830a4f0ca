#include "git/transfer/delivering.h"

#include "base/relative.h"

void shipment_free(struct shipment *shipment)
{
	while (shipment->parts) {
		struct delivering *part = shipment->parts;

		shipment->parts = part->next;
		git_pipe_close(&part->hashes);
		project_close(&part->project);
		free(part->top);
		free(part);
	}
	flat_free(&shipment->flat);
	buffer_free(&shipment->ref);
}

/* The part is in the list even after a failure, to be freed with it. */
static int add_part(struct shipment *shipment, const struct transfer *start, const char *top,
		    struct delivering **ret)
{
	struct delivering **end = &shipment->parts;

	while (*end)
		end = &(*end)->next;
	struct delivering *part = *ret = *end = malloc(sizeof(*part));
	if (!part)
		return error_no_memory(start->err);
	*part = (struct delivering){
		{ { NULL, start->options, start->plan, start->report, start->err } },
		shipment,
		.top = strdup(top),
	};
	if (!part->top)
		return error_no_memory(start->err);
	return project_find(&part->project, start->plan->changes, part->top);
}

int shipment_start(struct shipment *shipment, const struct transfer *start)
{
	const struct change_list *list = start->plan->changes;
	struct delivering *part;

	if (buffer_printf(&shipment->ref, REF_BRANCHES "%s", shipment->delivery->branch) < 0)
		return error_no_memory(start->err);
	return add_part(shipment, start, list->source.workspace, &part)
		       ?: flat_load(list, &(struct flat_options){ shipment->delivery->selection },
				    &shipment->flat, start->err);
}

int shipment_add(struct shipment *shipment, const char *top, struct delivering **ret)
{
	const struct transfer *start = &shipment->parts->project.transfer;
	struct delivering *part;

	*ret = NULL;
	int r = add_part(shipment, start, top, &part);
	if (r == -ENOENT)
		*start->err = (struct error){ 0 };
	if (r < 0)
		return r == -ENOENT ? 0 : r;

	/* A linked worktree can be added as a gitlink, and one repository has one such branch. */
	for (const struct delivering *other = shipment->parts; other != part; other = other->next)
		if (buffer_equal(&other->project.path, &part->project.path))
			return 0;
	*ret = part;
	return 0;
}

/* A session that follows may not have run since the host moved on. */
static int find_ends(struct delivering *delivering)
{
	const struct project *project = &delivering->project;
	const struct change_source *source = &project->repository.list->source;
	const struct refs *refs = &project->transfer.refs;
	struct base_record record;

	oid_text_set(&delivering->base, refs_resolve(refs, project->checkout->head, VERSION_BASE));
	int r = repository_is_pinned(&project->repository)
			? 0
			: base_record_read(source->store, source->revision, project->tree, &record);
	if (r > 0)
		delivering->base = record.head.commit;
	delivering->tip = delivering->base;
	if (repository_has_changes(&project->repository, CHANGES_SELECTED))
		oid_text_set(&delivering->tip,
			     refs_resolve(refs, project->checkout->head, VERSION_SESSION));
	return MIN(r, 0);
}

static int prepare_tree(struct delivering *delivering)
{
	struct scratch *scratch = &delivering->project.transfer.shop.scratch;

	delivering->git = (struct git){ delivering->top, .index = scratch_path(scratch, LAST_INDEX),
					.objects = scratch_path(scratch, "host/objects") };
	delivering->tree = scratch_path(scratch, "last-tree");
	delivering->tree_option = scratch_option(scratch, "--work-tree", "last-tree");
	delivering->lfs_option = scratch_option(scratch, "lfs.storage", "lfs");
	if (!delivering->git.index || !delivering->git.objects || !delivering->tree ||
	    !delivering->tree_option || !delivering->lfs_option)
		return -ENOMEM;
	return scratch_make_parents(scratch->fd, "last-tree/");
}

int delivering_commit(struct delivering *delivering, const char *tree, const char *message,
		      const char *parent, const char *other_parent)
{
	struct transfer *transfer = &delivering->project.transfer;
	scoped_buffer text = { 0 }, commit = { 0 };

	int r = buffer_printf(&text, "%s\n", message)
			?: run_in_tree(delivering, (&(struct git_io){ &text, .output = &commit }),
				       "commit-tree", tree, parent ? "-p" : NULL, parent,
				       other_parent ? "-p" : NULL, other_parent);
	if (r == 0)
		oid_text_set(&delivering->tip, commit.data);
	if (r == -EPROTO &&
	    git_run(&delivering->git, NULL, &(struct error){ 0 }, "var", "GIT_COMMITTER_IDENT") < 0)
		return transfer_refuse(transfer, "git_identity",
				       "git does not know in whose name to commit");
	return r;
}

/* Its files may have conflict markers, and its HEAD only some of its commits. */
static int refuse_unfinished(struct delivering *delivering)
{
	struct project *project = &delivering->project;
	const char *operation = checkouts_unfinished(&project->transfer, project->checkout);

	if (!operation || !repository_has_changes(&project->repository, CHANGES_SELECTED))
		return 0;
	return transfer_refuse(&project->transfer, "git_unfinished",
			       "the session is in the middle of a %s", operation);
}

int delivering_make_commits(struct delivering *delivering)
{
	struct transfer *transfer = &delivering->project.transfer;

	int r = project_open(&delivering->project)
		?: objects_verify(transfer)
		?: refuse_unfinished(delivering)
		?: find_ends(delivering)
		?: prepare_tree(delivering)
		?: last_commit_make(delivering);
	if (r == 0 && delivering == delivering->shipment->parts &&
	    strcmp(delivering->tip.text, delivering->base.text) == 0)
		return error_set(transfer->err, ENODATA,
				 "the session's HEAD has no commit of its own, and it has no "
				 "change that git would track");
	return r;
}

int delivering_note_others(struct delivering *delivering)
{
	struct transfer *transfer = &delivering->project.transfer;
	const char *place = path_beneath(delivering->top, delivering->shipment->parts->top);
	scoped_buffer first = { 0 };
	struct oid oid;
	int r = 0;

	if (!repository_has_changes(&delivering->project.repository, CHANGES_SELECTED))
		return 0;
	for (const struct ref *ref = transfer->refs.first; r == 0 && ref; ref = ref->next) {
		const bool is_stash = strcmp(ref->name, REF_STASH) == 0;

		if (!(is_stash || ref_is_under(ref, REF_BRANCHES)) || !ref_is_changed(ref) ||
		    !ref_oid(ref, VERSION_SESSION, &oid))
			continue;
		r = git_ask(transfer_git(transfer), &first, transfer->err, "rev-list", "-1",
			    "--ignore-missing", ref->value[VERSION_SESSION], "--not", "--all",
			    delivering->tip.text);
		if (r == 0 && first.size > 0)
			r = transfer_note(transfer, "left out: the session's %s%s%s%s",
					  is_stash ? "stash" : "commits on ",
					  is_stash ? "" : ref_short_name(ref->name),
					  place[0] ? " in " : "", place);
	}
	return r;
}

static int list_since_base(const struct delivering *delivering, struct buffer *lines)
{
	int r = buffer_printf(lines, "%s\n", delivering->tip.text);

	return r < 0 || !delivering->base.text[0]
		       ? r
		       : buffer_printf(lines, "^%s\n", delivering->base.text);
}

int delivering_report(struct delivering *delivering)
{
	struct transfer *transfer = &delivering->project.transfer;
	scoped_buffer lines = { 0 };

	const int has_ignored = audit_history(transfer, delivering->top, delivering->base.text,
					      delivering->tip.text);
	if (has_ignored > 0 && !delivering->shipment->delivery->take_ignored)
		return transfer_refuse(
			transfer, "commits_ignored",
			"the session's commits in %s hold files that the host ignores",
			delivering->top);
	return MIN(has_ignored, 0)
		?: list_since_base(delivering, &lines)
		?: audit_list_commits(transfer, &lines, NULL)
		?: news_add(transfer, "");
}

int delivering_list_own(const struct delivering *delivering, enum version side,
			struct buffer *lines)
{
	struct oid oid;

	int r = list_since_base(delivering, lines);
	for (const struct ref *ref = delivering->project.transfer.refs.first; r == 0 && ref;
	     ref = ref->next)
		if (ref_is_under(ref, REF_REMOTES) && ref_oid(ref, side, &oid))
			r = buffer_printf(lines, "^%s\n", ref->value[side]);
	return r;
}

int delivering_has_own(struct delivering *delivering, enum version side)
{
	struct transfer *transfer = &delivering->project.transfer;
	scoped_buffer lines = { 0 }, first = { 0 };

	return delivering_list_own(delivering, side, &lines)
		?: git_run(transfer_git(transfer), (&(struct git_io){ &lines, .output = &first }),
			   transfer->err, "rev-list", "-1", "--ignore-missing", "--stdin")
		?: first.size > 0;
}
