/* What a transfer comes to, in git's words. */
#include <stdarg.h>
#include <string.h>

#include "base/array.h"
#include "base/number.h"
#include "base/relative.h"
#include "git/transfer/transfer.h"

/* Of the branches and tags that the summary names. The rest are counted. */
#define NAMED_MAX 4

#define UNREVIEWED "the session's commits hold what is ignored, discarded or left out"

#define SHELL_SAFE "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/._+-"

__attribute__((format(printf, 2, 3))) static int add_item(struct buffer *line, const char *fmt, ...)
{
	scoped_free char *item = NULL;
	va_list args;

	va_start(args, fmt);
	if (vasprintf(&item, fmt, args) < 0)
		item = NULL;
	va_end(args);
	return item ? buffer_printf(line, "%s%s", line->size ? ", " : "", item) : -ENOMEM;
}

static const char *display_name(const struct ref *ref)
{
	return ref_is_head(ref) ? "a detached HEAD" : ref_short_name(ref->name);
}

static int describe_move(const struct ref *ref, struct buffer *line)
{
	const char *name = display_name(ref),
		   *kind = ref_is_under(ref, REF_TAGS) ? "tag" : "branch";
	const bool rewinds = !ref->descends && ref->value[VERSION_HOST] &&
			     ref->fate == REF_PUBLISHED && ref_is_under(ref, REF_BRANCHES);

	if (ref_is_head(ref) && ref_symbolic(ref, VERSION_SESSION))
		return add_item(line, "switched to %s",
				ref_short_name(ref_symbolic(ref, VERSION_SESSION)));
	if (ref->fate == REF_DELETED)
		return add_item(line, "%s %s deleted", kind, name);
	if (ref->commits > 0 && !ref_is_under(ref, REF_TAGS))
		return add_item(line, "%zu commit%s on %s%s", ref->commits, plural(ref->commits),
				name, rewinds ? " (history rewritten)" : "");
	if (ref_is_head(ref))
		return add_item(line, "switched to %s", name);
	if (!ref->value[VERSION_BASE])
		return add_item(line, "new %s %s", kind, name);
	return add_item(line, "%s %s moved%s", kind, name, rewinds ? " back" : "");
}

static int describe_refs(const struct transfer *transfer, struct buffer *line)
{
	size_t named = 0, others = 0;
	int r = 0;

	for (const struct ref *ref = transfer->refs.first; r == 0 && ref; ref = ref->next) {
		if (ref->fate == REF_LEFT || ref_name_is_per_checkout(ref_local_name(ref)))
			continue;
		if (named < NAMED_MAX && ref_short_name(ref->name) != ref->name) {
			named++;
			r = describe_move(ref, line);
		} else if (strcmp(ref->name, REF_STASH) == 0) {
			r = add_item(line, "stash changed");
		} else {
			others++;
		}
	}
	if (r == 0 && others > 0)
		r = add_item(line, "%zu %sref%s", others, named ? "more " : "", plural(others));
	return r;
}

static int summarise(const struct transfer *transfer, struct buffer *line)
{
	bool staged = false;

	int r = buffer_add_string(line, "") ?: describe_refs(transfer, line);
	for (size_t i = 0; r == 0 && i < transfer->checkout_count; i++) {
		const struct checkout *checkout = &transfer->checkouts[i];

		staged |= checkout->staged;
		if (checkout->head->fate != REF_LEFT)
			r = describe_move(checkout->head, line);
		if (r == 0 && !checkout->stays && checkouts_unfinished(transfer, checkout))
			r = add_item(line, "an unfinished %s",
				     checkouts_unfinished(transfer, checkout));
	}
	return r == 0 && staged && line->size == 0 ? add_item(line, "staged changes") : r;
}

/* The name goes into a command that the user will paste, and the session chose it. */
static int quote_for_shell(const char *word, struct buffer *quoted)
{
	if (word[strspn(word, SHELL_SAFE)] == '\0')
		return buffer_add_string(quoted, word);

	int r = buffer_add_string(quoted, "'");
	for (; r == 0 && *word; word++)
		r = *word == '\'' ? buffer_add_string(quoted, "'\\''")
				  : buffer_add(quoted, word, 1);
	return r ?: buffer_add_string(quoted, "'");
}

static const struct checkout *find_checkout_of(const struct transfer *transfer,
					       const struct ref *ref)
{
	for (size_t i = 0; i < transfer->checkout_count; i++) {
		const struct ref *head = transfer->checkouts[i].head;

		if (head == ref || refs_target(&transfer->refs, head, VERSION_HOST) == ref)
			return &transfer->checkouts[i];
	}
	return NULL;
}

static int note_diversion(struct transfer *transfer, const struct ref *ref, const char *diversion)
{
	if (ref_is_head(ref) && ref_symbolic(ref, VERSION_HOST))
		return transfer_note(transfer,
				     "the session's commits are on no branch, so they arrive as %s",
				     diversion);
	return transfer_note(transfer,
			     "the host has work of its own on %s, so the session's arrives as %s",
			     display_name(ref), diversion);
}

static int advise_on_diversion(struct transfer *transfer, const struct ref *ref)
{
	const char *name = display_name(ref), *diversion = ref_short_name(ref->diversion);
	const struct checkout *checkout = find_checkout_of(transfer, ref);
	scoped_buffer word = { 0 };

	if (ref->is_unreviewed || (checkout && checkout->is_unreviewed))
		return transfer_note(transfer, "%s, so they arrive as %s, and %s stays", UNREVIEWED,
				     diversion, name);
	if (ref_is_under(ref, "refs/replace/"))
		return transfer_note(transfer,
				     "%s would change what git shows, so it arrives as %s", name,
				     diversion);

	int r = quote_for_shell(diversion, &word) ?: note_diversion(transfer, ref, diversion);
	if (r < 0 || !(ref_is_head(ref) || ref_is_under(ref, REF_BRANCHES)))
		return r;

	transfer->report->could_sync |= checkout && ref_differs(ref, VERSION_BASE, VERSION_HOST);

	/* The session's files are in the working tree too, and git will not merge over them. */
	if (checkout)
		return transfer_note(transfer,
				     "to join them: git add -A && git merge --autostash %s",
				     word.data);
	return transfer_note(transfer, "to join them, on %s: git merge %s", name, word.data);
}

static int advise_on_ref(struct transfer *transfer, const struct ref *ref)
{
	if (ref->fate == REF_DIVERTED)
		return advise_on_diversion(transfer, ref);
	if (ref->fate == REF_LEFT && ref_short_name(ref->name) != ref->name &&
	    ref_is_changed(ref) && !ref->value[VERSION_SESSION] && ref->value[VERSION_HOST])
		return transfer_note(transfer,
				     "the session deleted %s, which stays: the host has work on it",
				     display_name(ref));
	return 0;
}

static int advise_on_staged(struct transfer *transfer, const struct checkout *checkout)
{
	size_t count = 0;

	for (size_t i = 0; i < checkout->change_count; i++)
		count += checkout->changes[i].is_unreviewed;
	if (count == 0)
		return 0;
	return transfer_note(transfer, "not staged, as ignored, discarded or left out: %zu path%s",
			     count, plural(count));
}

static int advise_on_checkout(struct transfer *transfer, const struct checkout *checkout)
{
	const struct ref *head = checkout->head,
			 *branch = refs_target(&transfer->refs, head, VERSION_HOST);
	const char *switched_to = ref_symbolic(head, VERSION_SESSION);

	if (!checkout->stays)
		return advise_on_staged(transfer, checkout);
	if (checkout->is_unreviewed && switched_to && ref_is_changed(head))
		return transfer_note(transfer, "%s, so the host does not switch to %s", UNREVIEWED,
				     ref_short_name(switched_to));
	if (switched_to && ref_is_changed(head) && ref_differs(head, VERSION_SESSION, VERSION_HOST))
		return transfer_note(transfer,
				     "the session switched to %s, but the host has work of its own "
				     "and stays where it is",
				     ref_short_name(switched_to));
	if (!checkout->staged || head->fate != REF_LEFT || (branch && branch->fate == REF_DIVERTED))
		return 0;
	return transfer_note(
		transfer, "%s: its files arrive unstaged",
		ref_differs(head, VERSION_BASE, VERSION_HOST)
			? "the host is not on the session's branch"
			: "what the session staged clashes with the host's index, which stays");
}

/* The change that makes, moves or removes the directory of the ".git" that `link` names. */
static const struct change *find_tree(const struct transfer *transfer, const struct change *link,
				      enum version version)
{
	scoped_buffer text = { 0 }, path = { 0 };

	if (repository_read_record(transfer->repository, version, link, &text) < 0 ||
	    text.size == 0)
		return NULL;
	if (repository_resolve(link->parent->path, text.data, &path) < 0)
		return NULL;
	path_go_up(&path);

	const struct change *tree = changes_find(transfer->repository->list, path.data);
	return tree && tree->kind != CHANGE_NONE && tree->kind != CHANGE_METADATA ? tree : NULL;
}

static bool is_committed(const struct transfer *transfer, const struct change *record)
{
	const struct step *step = plan_step_of(transfer->plan, record);

	return step && step_is_settled(step);
}

/* A linked worktree often lies outside the workspace, while its registration is inside. */
static int advise_on_worktree(struct transfer *transfer, const struct change *link)
{
	const char *path = repository_path(transfer->repository, link);
	const size_t prefix = git_worktree_prefix(path);
	const bool removed = link->kind == CHANGE_DELETED;
	scoped_buffer word = { 0 };

	if (prefix == 0 || strcmp(path + prefix, "gitdir") != 0 || !is_committed(transfer, link))
		return 0;

	const struct change *tree =
		find_tree(transfer, link, removed ? VERSION_BASE : VERSION_SESSION);
	if (!tree || is_committed(transfer, tree))
		return 0;
	if (quote_for_shell(tree->path, &word) < 0 ||
	    !string_list_add(&transfer->report->left_trees, word.data))
		return -ENOMEM;
	transfer->report->has_moved_tree |= tree->from != NULL;
	return transfer_note(
		transfer, "%s",
		removed ? "git forgets a worktree whose files stay on the host"
			: "git gets a worktree whose files stay in the session, and may prune it");
}

int news_add(struct transfer *transfer, const char *summary)
{
	struct git_report *report = transfer->report;
	struct git_news *news = &transfer->news;

	news->repository = strdup(transfer->repository->path);
	news->summary = strdup(summary);
	news->is_loss = transfer->repository->root && transfer->repository->root->loss;
	if (!news->repository || !news->summary ||
	    array_reserve(report->news, report->news_capacity, report->news_count + 1) < 0)
		return -ENOMEM;
	string_list_sort_unique(&news->unseen);
	report->news[report->news_count++] = *news;
	*news = (struct git_news){ 0 };
	return 0;
}

/* Its hooks or its configuration can be committed alone. */
static bool takes_core(const struct transfer *transfer)
{
	const struct repository *repository = transfer->repository;

	for (size_t i = 0; i < repository->count; i++) {
		const struct step *step = plan_step_of(transfer->plan, repository->records[i]);

		if (step && step_is_settled(step) && !S_ISDIR(change_mode(step->change)) &&
		    repository_is_core(repository, step->change))
			return true;
	}
	return false;
}

int news_report_whole(struct transfer *transfer)
{
	const char *loss = transfer->repository->root->loss;
	scoped_buffer line = { 0 };

	if (!loss || !takes_core(transfer))
		return 0;
	return add_item(&line, "the whole repository %s", loss) ?: news_add(transfer, line.data);
}

int news_advise_on_refs(struct transfer *transfer)
{
	int r = 0;

	for (const struct ref *ref = transfer->refs.first; r == 0 && ref; ref = ref->next)
		r = advise_on_ref(transfer, ref);
	return r;
}

int news_report(struct transfer *transfer)
{
	scoped_buffer line = { 0 };

	int r = summarise(transfer, &line) ?: news_add(transfer, line.data) ?: news_advise_on_refs(transfer);
	for (size_t i = 0; r == 0 && i < transfer->checkout_count; i++)
		r = advise_on_checkout(transfer, &transfer->checkouts[i]);
	for (size_t i = 0; r == 0 && i < transfer->repository->count; i++)
		r = advise_on_worktree(transfer, transfer->repository->records[i]);
	return r;
}

void git_news_free(struct git_news *news)
{
	free(news->repository);
	free(news->summary);
	string_list_free(&news->commits);
	string_list_free(&news->unseen);
}

void git_report_free(struct git_report *report)
{
	free(report->base.commit);
	free(report->base.branch);
	free(report->delivered.branch);
	free(report->delivered.commit);
	for (size_t i = 0; i < report->news_count; i++)
		git_news_free(&report->news[i]);
	for (size_t i = 0; i < report->note_count; i++)
		free(report->notes[i]);
	free(report->news);
	free(report->notes);
	string_list_free(&report->left_trees);
	string_list_free(&report->unreviewed_trees);
	*report = (struct git_report){ 0 };
}
