#include "git/transfer/deliver.h"

#include "base/number.h"
#include "base/relative.h"
#include "git/transfer/delivering.h"

static const char *place_of(const struct delivering *delivering)
{
	return path_beneath(delivering->top, delivering->shipment->parts->top);
}

/* Where its HEAD has not moved, the gitlink may still name a commit that the session made. */
static int make_submodule_commits(struct delivering *delivering, const char *gitlink)
{
	int r = delivering_make_commits(delivering);

	if (r == 0 && strcmp(delivering->tip.text, delivering->base.text) == 0) {
		oid_text_set(&delivering->tip, gitlink);
		delivering->own_tip = delivering->tip;
	}
	return r ?: delivering_note_others(delivering);
}

static int blame_submodule(const struct delivering *delivering, int result)
{
	struct error *err = delivering->project.transfer.err;

	if (result >= 0 || err->code != -result)
		return result;
	return error_wrap(err, "submodule %s", place_of(delivering));
}

static int conclude(const struct shipment *shipment, int result)
{
	return result == -ENODATA ? result
				  : transfer_explain(&shipment->parts->project.transfer, result);
}

/* ---- A branch ---- */

/* Returns 1 if this session delivered the branch's tip, whose last commit it does not have. */
static int was_delivered(struct delivering *delivering, const char *reason)
{
	struct transfer *transfer = &delivering->project.transfer;
	scoped_buffer last = { 0 };

	int r = git_ask(transfer_git(transfer), &last, transfer->err, "log", "--walk-reflogs", "-1",
			"--format=%gs", delivering->shipment->ref.data, "--");
	return r < 0 ? r : strcmp(last.data, reason) == 0;
}

/* One more commit leads from there to the session's files, so the branch only moves forward. */
static int continue_from(struct delivering *delivering, const char *delivered)
{
	struct transfer *transfer = &delivering->project.transfer;
	scoped_buffer tree = { 0 };

	const int has_own = git_contains(transfer_git(transfer), delivered,
					 delivering->own_tip.text, transfer->err);
	int r = MIN(has_own, 0) ?: buffer_printf(&tree, "%s^{tree}", delivering->tip.text);
	if (r == 0 && has_own)
		r = git_run(transfer_git(transfer), &(struct git_io){ .status_max = 1 },
			    transfer->err, "diff-tree", "--quiet", delivered, tree.data, "--");
	if (r < 0 || (r == 0 && has_own)) {
		oid_text_set(&delivering->tip, delivered);
		return r;
	}

	return delivering_commit(delivering, tree.data,
				 delivering->shipment->delivery->message
					 ?: "Add the session's later work",
				 delivered, has_own ? NULL : delivering->own_tip.text);
}

static int check_branch(struct delivering *delivering, const char *reason)
{
	struct transfer *transfer = &delivering->project.transfer;
	const char *name = delivering->shipment->ref.data;
	const struct ref *ref = refs_find(&transfer->refs, name);

	for (const struct ref *head = transfer->refs.first; head; head = head->next)
		if (ref_is_head(head) && ref_values_equal(ref_symbolic(head, VERSION_HOST), name))
			return transfer_refuse(transfer, "branch_taken", "%s is checked out",
					       ref_short_name(name));
	if (checkouts_host_rebases(transfer, name))
		return transfer_refuse(transfer, "branch_taken", "%s is being rebased",
				       ref_short_name(name));
	if (refs_obstruct(&transfer->refs, name))
		return transfer_refuse(transfer, "branch_taken",
				       "another branch is in the way of %s", ref_short_name(name));
	if (!ref || !ref->value[VERSION_HOST])
		return 0;

	int r = git_contains(transfer_git(transfer), delivering->tip.text, ref->value[VERSION_HOST],
			     transfer->err);
	if (r != 0)
		return MIN(r, 0);
	r = was_delivered(delivering, reason);
	if (r != 0)
		return r < 0 ? r : continue_from(delivering, ref->value[VERSION_HOST]);
	return transfer_refuse(transfer, "branch_taken", "%s has commits that the session lacks",
			       ref_short_name(name));
}

static int make_branch(struct delivering *delivering)
{
	struct transfer *transfer = &delivering->project.transfer;
	scoped_buffer reason = { 0 };

	delivering->has_branch = true;
	return buffer_printf(&reason, "scratchfs: deliver %s", transfer->options->session)
		?: check_branch(delivering, reason.data)
		?: git_run(transfer_git(transfer), NULL, transfer->err, "update-ref", "--no-deref", "-m",
			   reason.data, delivering->shipment->ref.data, delivering->tip.text);
}

static int branch_submodule(struct delivering *delivering, const char *gitlink)
{
	int r = publish_register(&delivering->project.transfer)
		?: make_submodule_commits(delivering, gitlink)
		?: delivering_has_own(delivering, VERSION_HOST);

	return blame_submodule(delivering, r > 0 ? make_branch(delivering) : r);
}

static int report_branch(struct delivering *delivering)
{
	struct transfer *transfer = &delivering->project.transfer;
	const char *place = place_of(delivering);

	int r = delivering_report(delivering);
	if (r < 0 || !place[0])
		return r;

	const size_t count = transfer->report->news[transfer->report->news_count - 1].commits.count;
	return transfer_note(
		transfer,
		"it needs %zu commit%s on the branch %s of the submodule %s; push that first",
		count, plural(count), delivering->shipment->delivery->branch, place);
}

static int publish_branches(struct shipment *shipment)
{
	struct delivering *first = shipment->parts;
	struct transfer *transfer = &first->project.transfer;
	struct git_delivered *delivered = &transfer->report->delivered;
	struct plan *plan = transfer->plan;

	int r = publish_register(transfer) ?: delivering_make_commits(first) ?: delivering_note_others(first) ?: make_branch(first);
	for (struct delivering *part = first; r == 0 && part; part = part->next)
		r = part->has_branch ? report_branch(part) : 0;
	if (r < 0)
		return r;

	for (size_t i = 0; i < plan->step_count; i++)
		plan->steps[i].fate = FATE_KEEP;
	for (struct delivering *part = first; r == 0 && part; part = part->next)
		if (part->has_branch)
			r = publish_replica(&part->project.transfer, PUBLISH_AS_FILES)
				    ?: large_files_publish(part);

	delivered->commit = strdup(first->tip.text);
	delivered->branch = strdup(shipment->delivery->branch);
	if (asprintf(&plan->label, "branch %s", shipment->delivery->branch) < 0)
		plan->label = NULL;
	return delivered->commit && delivered->branch && plan->label ? r : -ENOMEM;
}

int git_deliver_branch(struct plan *plan, const struct git_delivery *delivery,
		       const struct git_options *options, struct git_report *report,
		       struct error *err)
{
	scoped_shipment shipment = { delivery, .take_submodule = branch_submodule };

	if (shipment_start(&shipment, &(struct transfer){ NULL, options, plan, report, err }) < 0)
		return error_result(err);
	if (!git_ref_name_is_valid(shipment.ref.data) || delivery->branch[0] == '-' ||
	    strcmp(delivery->branch, "HEAD") == 0) {
		error_because(err, "branch_name");
		return error_set(err, EINVAL, "'%s' cannot be the name of a branch",
				 delivery->branch);
	}
	return conclude(&shipment, publish_branches(&shipment));
}

/* ---- A bundle ---- */

/* A bundle is of one repository, so a gitlink can name only what the other end can fetch. */
static int check_submodule(struct delivering *delivering, const char *gitlink)
{
	int r = make_submodule_commits(delivering, gitlink)
			?: delivering_has_own(delivering, VERSION_SESSION);

	if (r <= 0)
		return blame_submodule(delivering, r);
	return transfer_refuse(&delivering->project.transfer, "bundle_incomplete",
			       "a bundle cannot hold the work in the submodule %s",
			       place_of(delivering));
}

static int write_bundle(struct delivering *delivering, int fd)
{
	struct transfer *transfer = &delivering->project.transfer;
	const struct git *git = transfer_git(transfer);
	const char *ref = delivering->shipment->ref.data;

	int r = delivering_make_commits(delivering) ?: delivering_note_others(delivering) ?: delivering_report(delivering);
	if (r == 0 && transfer->report->news[0].commits.count == 0)
		return error_set(transfer->err, ENODATA,
				 "the session has only gone back, which a bundle cannot say");
	return r
	       ?: large_files_check_bundle(delivering)
	       ?: git_run(git, NULL, transfer->err, "update-ref", "--no-deref", "HEAD", delivering->tip.text)
	       ?: git_run(git, NULL, transfer->err, "update-ref", ref, "HEAD")
	       ?: git_run(git, &(struct git_io){ .output_fd = fd }, transfer->err, "bundle", "create", "-q", "-",
			  "HEAD", ref, "--not", delivering->base.text[0] ? delivering->base.text : NULL);
}

int git_deliver_bundle(struct plan *plan, const struct git_delivery *delivery, int fd,
		       const struct git_options *options, struct git_report *report,
		       struct error *err)
{
	scoped_shipment shipment = { delivery, .take_submodule = check_submodule };

	if (shipment_start(&shipment, &(struct transfer){ NULL, options, plan, report, err }) < 0)
		return error_result(err);
	ref_name_mend(shipment.ref.data);
	return conclude(&shipment, write_bundle(shipment.parts, fd));
}

/* ---- Showing ---- */

struct showing {
	const struct git_options *options;
	enum git_detail detail;
	struct buffer *text;
};

static int show(struct transfer *transfer, const struct showing *showing)
{
	static const char *const details[] = { "--patch", "--stat", "--name-status" };
	scoped_buffer tips = { 0 }, log = { 0 };
	struct oid oid;

	int r = transfer_open(transfer) ?: audit_list_tagged(transfer, &tips);
	for (const struct ref *ref = transfer->refs.first; r == 0 && ref; ref = ref->next)
		if (ref_is_branch(ref) && ref_is_changed(ref) &&
		    ref_oid(ref, VERSION_SESSION, &oid))
			r = buffer_printf(&tips, "%s\n", ref->value[VERSION_SESSION]);
	if (r < 0 || tips.size == 0)
		return r;
	return git_run(transfer_git(transfer), (&(struct git_io){ &tips, .output = &log }),
		       transfer->err, "log", "--topo-order", "--reverse", "--cc", "--root",
		       "--no-decorate", "--no-notes", details[showing->detail], "--stdin", "--not",
		       "--all", "--")
		       ?: buffer_add(showing->text, log.data, log.size);
}

static int show_repository(const struct repository *repository, void *context, struct error *err)
{
	const struct showing *showing = context;
	scoped_transfer transfer = { repository, showing->options, .err = err };

	if (repository->host_fd < 0 || !repository_has_changes(repository, CHANGES_ANY))
		return 0;
	return transfer_explain(&transfer, show(&transfer, showing));
}

int git_show_commits(const struct change_list *list, enum git_detail detail,
		     const struct git_options *options, struct buffer *text, struct error *err)
{
	return repositories_visit(list, show_repository, &(struct showing){ options, detail, text },
				  err);
}
