#include "session/api/changes/review.h"

#include <inttypes.h>

#include "base/number.h"
#include "git/ignore/ignore.h"
#include "journal/changes/shown.h"
#include "journal/changes/text/similar.h"
#include "policy/policy.h"
#include "session/client/snapshots.h"
#include "session/client/view.h"
#include <string.h>

#define COUNTED_BYTES_MAX ((uint64_t)64 << 20)

static int open_layer(struct session *session, enum session_access access, struct review *review,
		      struct change_source *ret, struct error *err)
{
	if (layer_open(session, access, &review->layer, err) < 0 ||
	    session_load_policy(session, &review->policy, err) < 0)
		return error_result(err);

	*ret = (struct change_source){
		.store = review->layer->store,
		.revision = review->layer->revision,
		.workspace = session->workspace,
		.policy = review->policy,
	};
	return 0;
}

/* All that decides what counts as one change. */
static int refine(struct change_list *list, struct error *err)
{
	if (!list->source.since && git_mark_changes(list, err) < 0)
		return error_result(err);
	return ignore_mark(list, err) ?: similar_join(list, err);
}

static int load_changes(struct review *review, const struct change_source *source,
			struct error *err)
{
	if (changes_load(source, &review->list, err) < 0)
		return error_result(err);
	if (refine(review->list, err) < 0)
		return error_result(err);
	if (source->since)
		return 0;
	return risks_assess(review->list, err)
		       ?: held_mark(review->list, &(struct held_rules){ HELD_IN_WORKSPACE }, err);
}

int review_open(struct session *session, enum session_access access, struct review *review,
		struct error *err)
{
	struct change_source source;

	int r = open_layer(session, access, review, &source, err);
	return r < 0 ? r : load_changes(review, &source, err);
}

static int find_point(const struct layer *layer, const struct review_point *point,
		      uint64_t *revision, struct error *err)
{
	if (point->snapshot)
		return snapshots_find(layer, point->snapshot, revision, err);
	*revision = point->revision ?: *revision;
	return 0;
}

static int find_span(const struct review *review, const struct review_span *span,
		     struct change_source *source, struct error *err)
{
	return find_point(review->from_layer ?: review->layer, &span->from, &source->since, err)
		       ?: find_point(review->layer, &span->to, &source->revision, err);
}

static int open_other_layer(struct session *other, struct review *review,
			    struct change_source *source, struct error *err)
{
	const struct session *session = review->layer->session;

	if (strcmp(other->id, session->id) == 0)
		return error_set(err, EINVAL, "'%s' cannot be compared with itself", other->name);
	if (strcmp(other->workspace, session->workspace) != 0)
		return error_set(err, EINVAL, "'%s' is a session of another workspace, '%s'",
				 other->name, other->workspace);
	if (layer_open(other, SESSION_READ, &review->from_layer, err) < 0)
		return error_result(err);
	source->since_store = review->from_layer->store;
	source->since = review->from_layer->revision;
	source->since_held = &review->from_held;
	source->held = &review->held;
	return 0;
}

static int read_held(struct session *session, struct substitutes *held, struct error *err)
{
	scoped_view *view = NULL;

	return view_open(session, VIEW_WAITS, &view, err) ?: view_substitutes(view, held, err);
}

/* A running session can drop a snapshot, and its rows with it, so they are looked for again. */
int review_open_span(struct session *session, const struct review_span *span, struct review *review,
		     struct error *err)
{
	struct change_source source;

	if (span->from_session && (read_held(session, &review->held, err) < 0 ||
				   read_held(span->from_session, &review->from_held, err) < 0))
		return error_result(err);
	if (open_layer(session, SESSION_READ, review, &source, err) < 0 ||
	    (span->from_session &&
	     open_other_layer(span->from_session, review, &source, err) < 0) ||
	    find_span(review, span, &source, err) < 0 || load_changes(review, &source, err) < 0)
		return error_result(err);
	return find_span(review, span, &source, err);
}

void review_close(struct review *review)
{
	selection_free(review->selection);
	changes_free(review->list);
	policy_free(review->policy);
	substitutes_free(&review->held);
	substitutes_free(&review->from_held);
	review_release_layer(review);
	*review = (struct review){ 0 };
}

void review_release_layer(struct review *review)
{
	layer_close(take_ptr(review->from_layer));
	layer_close(take_ptr(review->layer));
}

int review_select(struct review *review, const struct selection_options *options, struct error *err)
{
	struct selection_options complete = *options;

	selection_free(take_ptr(review->selection));
	review->from_inside = options->from_inside;
	review->is_whole = options->path_count == 0;
	review->directory = complete.directory =
		options->directory ?: review->list->source.workspace;
	if (selection_new(&complete, &review->selection, err) < 0 ||
	    selection_apply(review->selection, review->list, err) < 0)
		return error_result(err);
	for (size_t i = 0; i < review->list->count; i++)
		if (!review->list->records[i]->selected)
			review->list->records[i]->held = HELD_NOT;
	return options->closure == SELECT_MATCHES ? 0 : git_check_selection(review->list, err);
}

void review_record_shown(struct review *review)
{
	if (!review->from_inside)
		(void)shown_record(review->layer->session->dir_fd, review->list, review->selection,
				   &review->unrecorded);
}

void review_record_conflicts(struct review *review, const struct plan *plan, uint64_t revision)
{
	const int session_fd = review->layer->session->dir_fd;
	scoped_shown_conflicts shown = { 0 };

	int r = shown_conflicts_load(session_fd, revision, &shown);
	for (const struct step *step = NULL; r == 0 && (step = plan_next_conflict(plan, step));)
		if (step->change->selected)
			r = shown_conflicts_add(&shown, conflict_subject(step)->path,
						conflict_stamp(plan, step).text);
	if (r == 0)
		r = shown_conflicts_save(session_fd, revision, &shown);
	if (r < 0)
		error_format(&review->unrecorded, r, "record the conflicts that were shown: %m");
}

/* No commit takes these, so they meet no conflict. */
static void keep_hidden(const struct plan *plan)
{
	for (struct step *step = plan->steps; step < plan->steps + plan->step_count; step++) {
		const struct change *change = step->change;
		const struct step *parent = plan_step_of(plan, change->parent);

		if (parent && change->kind != CHANGE_NONE &&
		    (parent->fate == FATE_KEEP || held_covers_hidden_file(plan->changes, change)))
			step->fate = FATE_KEEP;
	}
}

/* Goes through a commit as far as it can without changing anything. */
static int foresee_commit(struct review *review, struct git_report *git, struct error *err)
{
	const struct session *session = review->layer->session;
	const struct git_options git_options = { session->name, session->dir_fd, GIT_TO_SHOW };
	scoped_plan *plan = NULL;

	if (plan_new(review->list, PLAN_ALL, &plan, err) < 0)
		return error_result(err);
	plan_recall(plan, session->dir_fd, session->created_ns);
	keep_hidden(plan);
	if (git_adjust_plan(plan, &git_options, git, err) < 0 || plan_check(plan, err) < 0)
		return error_result(err);
	plan_mark_conflicts(plan);
	review_record_conflicts(review, plan, review->list->source.revision);
	return 0;
}

void review_foresee(struct review *review, struct git_report *git)
{
	if (!review->from_inside && foresee_commit(review, git, &review->unforeseen) < 0)
		error_prefix(&review->unforeseen, "conflicts are not shown");
}

int review_expect(const struct review *review, uint64_t revision, struct error *err)
{
	if (revision == 0)
		return 0;
	return shown_expect(review->layer->session->dir_fd, revision, review->list,
			    review->selection, err);
}

int review_count_lines(struct change_list *list, struct line_counts *ret, struct error *err)
{
	uint64_t room_bytes = COUNTED_BYTES_MAX;

	*ret = (struct line_counts){ 0 };
	if (refine(list, err) < 0)
		return error_result(err);
	for (size_t i = 0; i < list->count; i++) {
		const struct change *change = list->records[i];
		const struct patch_file file = patch_file_of(change);
		const uint64_t bytes = file.old.size + file.new.size;
		struct patch_stat stat;

		if (change->kind == CHANGE_NONE || fold_of(list, change).kind != FOLD_NONE ||
		    bytes > room_bytes)
			continue;
		if (patch_measure(list, &file, BASE_KEPT_BYTES_MAX, &stat, err) < 0)
			return error_result(err);
		room_bytes -= stat.binary || file.same_content ? 0 : bytes;
		ret->added += stat.additions;
		ret->removed += stat.deletions;
	}
	return 0;
}

void audit_changes(const struct session *session, enum audit_kind kind, uint64_t count,
		   struct error *warning)
{
	char detail[sizeof("18446744073709551615 changes")];
	const struct audit_event event = { kind, session->workspace, detail };

	(void)snprintf(detail, sizeof(detail), "%" PRIu64 " change%s", count, plural(count));
	(void)audit_note(session->dir_fd, &event, warning);
}
