#include "session/api/changes/pick.h"

#include <string.h>

#include "base/path.h"
#include "git/transfer/repository.h"

struct picker {
	struct plan *plan;
	const struct change_list *list;
	const struct git_report *git;
	pick_fn *ask;
	void *context;
	struct pick_answer answer; /* the latest */
	bool *is_repository;	   /* by a record's index */
};

static int ask(struct picker *picker, struct pick_question question, struct error *err)
{
	question.list = picker->list;
	return picker->ask(picker->context, &question, &picker->answer, err);
}

static const char *root_of(const struct picker *picker, const struct change *change)
{
	const char *workspace = picker->list->source.workspace;

	return path_is_within(change->path, workspace) &&
			       (!change->from || path_is_within(change->from, workspace))
		       ? workspace
		       : "/";
}

static int pick_whole(struct picker *picker, struct step *step, struct error *err)
{
	const struct patch patch = { .list = picker->list, .root = root_of(picker, step->change) };
	struct patch_file file = patch_file_of(step->change);
	scoped_buffer text = { 0 };
	struct patch_stat stat;

	if ((file.old.mode || file.new.mode) &&
	    patch_format(&patch, &file, 0, &text, &stat, err) < 0)
		return error_result(err);
	if (ask(picker,
		(struct pick_question){ PICK_CHANGE, .change = step->change, .patch = &text },
		err) < 0)
		return error_result(err);
	if (!picker->answer.accepted)
		step->fate = FATE_KEEP;
	return 0;
}

bool pick_can_split(const struct change *change)
{
	return change->kind == CHANGE_MODIFIED && S_ISREG(change->after.mode) &&
	       change->after.names == 1;
}

bool pick_read_texts(const struct change_list *list, const struct change *change,
		     struct buffer *old, struct buffer *new)
{
	return pick_can_split(change) &&
	       content_read(list, change->before, PATCH_FILE_BYTES_MAX, old) == 0 &&
	       content_read(list, &change->after, PATCH_FILE_BYTES_MAX, new) == 0 &&
	       !text_is_binary(old) && !text_is_binary(new) && !buffer_equal(old, new);
}

static int pick_change(struct picker *picker, struct step *step, struct error *err)
{
	scoped_buffer old = { 0 };
	scoped_buffer new = { 0 };
	scoped_buffer chosen = { 0 };
	scoped_hunks hunks = { 0 };
	const struct pick_question question = { PICK_HUNKS, NULL, step->change, &hunks, &chosen };

	if (!pick_read_texts(picker->list, step->change, &old, &new))
		return pick_whole(picker, step, err);
	if (hunks_compute(&old, &new, &hunks, err) < 0 || ask(picker, question, err) < 0)
		return error_result(err);

	if (buffer_equal(&chosen, &old))
		step->fate = FATE_KEEP;
	else if (!buffer_equal(&chosen, &new) &&
		 plan_replace_content(step, CONTENT_PARTIAL, chosen.data, chosen.size) < 0)
		return error_no_memory(err);
	return 0;
}

/* The outermost directory that is taken whole and is, or holds, the change; or NULL. */
static const struct change *tree_of(const struct picker *picker, const struct change *change)
{
	const struct change *tree = NULL;

	for (const struct change *at = change; at; at = at->parent)
		if (picker->is_repository[at->index] ||
		    (S_ISDIR(change_mode(at)) && !change->named && change->ignored_length > 0 &&
		     change->ignored_length == strlen(at->path)))
			tree = at;
	return tree;
}

/* As in "3 commits on main"; may be empty. */
static const char *news_of(const struct picker *picker, const struct change *tree)
{
	for (size_t i = 0; i < picker->git->news_count; i++)
		if (strcmp(picker->git->news[i].repository, tree->path) == 0)
			return picker->git->news[i].summary;
	return "";
}

/* Moves *index past the tree's last step. */
static int pick_tree(struct picker *picker, const struct change *tree, size_t *index,
		     struct error *err)
{
	struct step *steps = picker->plan->steps;
	struct pick_question question = {
		.subject = picker->is_repository[tree->index] ? PICK_REPOSITORY : PICK_IGNORED_TREE,
		.change = tree,
		.news = news_of(picker, tree),
	};
	const size_t first = *index;
	size_t end = first;

	for (;
	     end < picker->plan->step_count && path_is_within(steps[end].change->path, tree->path);
	     end++)
		question.count += steps[end].change->kind != CHANGE_NONE;
	*index = end;
	if (question.count == 0)
		return 0;

	picker->answer.accepted = false;
	if (!picker->answer.is_last && ask(picker, question, err) < 0)
		return error_result(err);
	for (size_t i = first; !picker->answer.accepted && i < end; i++)
		steps[i].fate = FATE_KEEP;

	/* The question has said so if the repository is lost. */
	picker->list->records[tree->index]->named |= picker->answer.accepted;
	return 0;
}

/* Whether the step makes or removes a directory, and others what that holds. */
static bool is_container(const struct plan *plan, size_t index)
{
	const struct change *change = plan->steps[index].change;

	return (change->kind == CHANGE_ADDED || change->kind == CHANGE_DELETED) &&
	       index + 1 < plan->step_count && plan->steps[index + 1].change->parent == change;
}

static int ask_about_steps(struct picker *picker, struct error *err)
{
	struct plan *plan = picker->plan;

	for (size_t i = 0, next; i < plan->step_count; i = next) {
		struct step *step = &plan->steps[i];
		const struct change *tree = tree_of(picker, step->change);

		next = tree ? i : i + 1;
		if (tree && pick_tree(picker, tree, &next, err) < 0)
			return error_result(err);
		if (tree || step->fate != FATE_APPLY || step->change->kind == CHANGE_NONE ||
		    is_container(plan, i))
			continue;
		if (picker->answer.is_last)
			step->fate = FATE_KEEP;
		else if (pick_change(picker, step, err) < 0)
			return error_result(err);
	}
	return 0;
}

static int keep_what_needs_the_kept(const struct plan *plan)
{
	scoped_free bool *kept = calloc(plan->changes->count + 1, sizeof(bool));

	if (!kept)
		return -ENOMEM;
	for (size_t i = 0; i < plan->step_count; i++)
		kept[plan->steps[i].change->index] = plan->steps[i].fate == FATE_KEEP;
	if (changes_spread(plan->changes, TO_DEPENDENTS, kept) < 0)
		return -ENOMEM;
	for (size_t i = 0; i < plan->step_count; i++)
		if (kept[plan->steps[i].change->index])
			plan->steps[i].fate = FATE_KEEP;
	return 0;
}

/* A new directory is made only for the sake of something in it. */
static void keep_idle_directories(const struct plan *plan)
{
	const struct change *next_applied = NULL;

	for (size_t i = plan->step_count; i-- > 0;) {
		struct step *step = &plan->steps[i];

		if (step->change->kind == CHANGE_ADDED && is_container(plan, i) &&
		    !(next_applied && next_applied->parent == step->change))
			step->fate = FATE_KEEP;
		if (step->fate == FATE_APPLY)
			next_applied = step->change;
	}
}

static int note_repository(const struct repository *repository, void *context,
			   maybe_unused struct error *err)
{
	bool *is_repository = context;

	is_repository[repository->root->index] = true;
	return 0;
}

int pick_from_plan(struct plan *plan, const struct git_report *git, pick_fn *asker, void *context,
		   struct error *err)
{
	scoped_free bool *is_repository = calloc(plan->changes->count + 1, sizeof(bool));
	struct picker picker = { plan,	plan->changes, git,
				 asker, context,       .is_repository = is_repository };

	if (!is_repository)
		return error_no_memory(err);
	if (repositories_visit(plan->changes, note_repository, is_repository, err) < 0 ||
	    ask_about_steps(&picker, err) < 0)
		return error_result(err);
	if (keep_what_needs_the_kept(plan) < 0)
		return error_no_memory(err);
	keep_idle_directories(plan);
	return 0;
}
