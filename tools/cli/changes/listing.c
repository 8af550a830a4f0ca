#include "tools/cli/changes/listing.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "base/escape.h"
#include "base/number.h"
#include "base/path.h"
#include "session/client/counts.h"
#include "tools/cli/changes/held.h"
#include "tools/cli/git/report.h"
#include "tools/cli/hints/hints.h"
#include "tools/cli/output.h"
#include "tools/cli/policy/advice.h"

#define NAME_COLUMNS 36
#define FOLDS_OF_A_KIND_MAX 5 /* lines; any more folds share the last */
#define TREE_CHANGES_MIN 100  /* a new or deleted directory with so many gets one line */

/* One line: a word, a name, and what there is to say about it. All are safe for a terminal. */
struct row {
	const char *word;
	enum cli_colour colour;
	struct buffer name, details, warnings;
};

struct status_listing {
	const struct review *review;
	const struct change_list *list;
	const char *directory;
	const struct git_report *git;
	enum listing_form form;
	struct folds folds;
	const struct change *tree; /* the latest directory that got one line for all it holds */
	size_t conflicts, guarded;
};

static void row_free(struct row *row)
{
	buffer_free(&row->name);
	buffer_free(&row->details);
	buffer_free(&row->warnings);
}
#define scoped_row scoped(row_free) struct row

static void row_print(const struct row *row)
{
	const char *reset = cli_colour(stdout, COLOUR_RESET);
	size_t width = row->details.size > 0 || row->warnings.size > 0 ? NAME_COLUMNS : 0;

	printf("  %s%-8s%s  ", cli_colour(stdout, row->colour), row->word, reset);
	cli_print_padded(row->name.data, width);
	if (row->details.size > 0)
		printf("  %s", row->details.data);
	if (row->warnings.size > 0)
		printf("  %s%s%s", cli_colour(stdout, COLOUR_RED), row->warnings.data, reset);
	putchar('\n');
}

/* Starts another item of a list. */
static const char *comma(const struct buffer *text)
{
	return text->size > 0 ? ", " : "";
}

static const char *semicolon(const struct buffer *text)
{
	return text->size > 0 ? "; " : "";
}

static int add_risks(struct buffer *text, unsigned risks)
{
	const char *separator = "";

	for (unsigned bit = 0; bit < RISK_COUNT; bit++) {
		if (!(risks & (1U << bit)))
			continue;
		if (buffer_printf(text, "%s%s", separator, risk_description(1U << bit)) < 0)
			return -ENOMEM;
		separator = ", ";
	}
	return 0;
}

/* ---- Single changes ---- */

static int add_path(struct buffer *out, const struct status_listing *listing, const char *path,
		    uint32_t mode)
{
	const struct fold whole = { FOLD_NONE, path, strlen(path), .is_directory = S_ISDIR(mode) };

	return fold_add_name(out, listing->list, listing->directory, &whole);
}

static int add_name(struct row *row, const struct status_listing *listing,
		    const struct change *change)
{
	if (change->from &&
	    (add_path(&row->name, listing, change->from, change->before->mode) < 0 ||
	     buffer_add_string(&row->name, " -> ") < 0))
		return -ENOMEM;
	return add_path(&row->name, listing, change->path, change_mode(change));
}

static int add_attributes(struct buffer *text, const struct change *change)
{
	const struct change_side *before = change->before, *after = &change->after;
	int r = 0;

	if (change->kind == CHANGE_TYPE)
		return buffer_printf(text, "%s%s to %s", comma(text),
				     change_type_name(before->mode), change_type_name(after->mode));
	if (S_ISFIFO(change_mode(change)) || S_ISSOCK(change_mode(change)))
		r = buffer_printf(text, "%s%s", comma(text), change_type_name(change_mode(change)));
	if (r == 0 && (change->differs & DIFFERS_MODE))
		r = buffer_printf(text, "%smode %o to %o", comma(text), before->mode & ALLPERMS,
				  after->mode & ALLPERMS);
	if (r == 0 && (change->differs & DIFFERS_OWNER))
		r = buffer_printf(text, "%sowner %u:%u to %u:%u", comma(text), before->uid,
				  before->gid, after->uid, after->gid);
	if (r == 0 && (change->differs & DIFFERS_XATTRS))
		r = buffer_printf(text, "%sextended attributes", comma(text));
	if (r == 0 && (change->differs & DIFFERS_LINKS))
		r = buffer_printf(text, "%shard link", comma(text));
	return r;
}

static int add_target(struct buffer *text, const struct change_list *list,
		      const struct change_side *link)
{
	scoped_buffer target = { 0 };

	if (content_read(list, link, PATH_MAX, &target) < 0)
		return buffer_add_string(text, "symlink");
	return buffer_add_string(text, "link to ") ?: escape_name(text, target.data);
}

static int add_counts(struct buffer *text, const struct patch_stat *stat)
{
	if (stat->binary)
		return buffer_add_string(text, "binary");
	if (stat->additions > 0 && buffer_printf(text, "+%zu", stat->additions) < 0)
		return -ENOMEM;
	if (stat->deletions == 0)
		return 0;
	return buffer_printf(text, "%s-%zu", stat->additions > 0 ? " " : "", stat->deletions);
}

static int add_content(struct buffer *text, const struct change_list *list,
		       const struct change *change, struct error *err)
{
	const struct patch_file file = patch_file_of(change);
	struct patch_stat stat;

	if (S_ISLNK(file.new.mode))
		return add_target(text, list, &file.new) < 0 ? error_no_memory(err) : 0;
	if (file.same_content || !S_ISREG(change_mode(change)) || change->kind == CHANGE_TYPE)
		return 0;
	if (MAX(file.old.size, file.new.size) > BASE_KEPT_BYTES_MAX) {
		uint64_t size = file.new.mode ? file.new.size : file.old.size;

		return buffer_printf(text, "%" PRIu64 " bytes", size) < 0 ? error_no_memory(err)
									  : 0;
	}

	int r = patch_measure(list, &file, BASE_KEPT_BYTES_MAX, &stat, err);
	if (r < 0)
		return r;
	return add_counts(text, &stat) < 0 ? error_no_memory(err) : 0;
}

static int add_warnings(struct buffer *text, const struct change *change)
{
	if (change->conflict && buffer_printf(text, "conflict: %s", change->conflict) < 0)
		return -ENOMEM;
	if (change->risks && (buffer_printf(text, "%srisk: ", semicolon(text)) < 0 ||
			      add_risks(text, change->risks) < 0))
		return -ENOMEM;
	if (!change->held)
		return 0;
	if (change->held == HELD_RISKY)
		return buffer_add_string(text, "; held back");
	return buffer_printf(text, "%sheld back: %s", semicolon(text),
			     held_description(change->held));
}

static const enum cli_colour change_colours[] = {
	[CHANGE_ADDED] = COLOUR_GREEN,	[CHANGE_MODIFIED] = COLOUR_YELLOW,
	[CHANGE_DELETED] = COLOUR_RED,	[CHANGE_RENAMED] = COLOUR_CYAN,
	[CHANGE_TYPE] = COLOUR_MAGENTA, [CHANGE_METADATA] = COLOUR_BLUE,
};

static int print_change(const struct status_listing *listing, const struct change *change,
			struct error *err)
{
	scoped_row row = { change_kind_name(change->kind), change_colours[change->kind] };
	int r = add_content(&row.details, listing->list, change, err);

	if (r < 0)
		return r;
	if (add_name(&row, listing, change) < 0 || add_attributes(&row.details, change) < 0 ||
	    add_warnings(&row.warnings, change) < 0)
		return error_no_memory(err);
	row_print(&row);
	return 0;
}

/* A directory that is added or deleted goes without saying once what it holds is listed. */
static bool goes_without_saying(const struct change_list *list, const struct change *change)
{
	const struct change *next =
		change->index + 1 < list->count ? list->records[change->index + 1] : NULL;

	return (change->kind == CHANGE_ADDED || change->kind == CHANGE_DELETED) &&
	       !change->conflict && !change->risks && next && next->parent == change &&
	       change_is_chosen(next);
}

/* Risks and conflicts are only counted in an ignored or temp tree, which may have thousands. */
static bool stands_alone(const struct change *change, const struct fold *fold)
{
	bool is_counted =
		(fold->kind == FOLD_IGNORED || fold->kind == FOLD_TEMP) && fold->is_directory;

	return fold->kind == FOLD_NONE || (change->named && !S_ISDIR(change_mode(change))) ||
	       ((change->risks || change->conflict) && !is_counted);
}

/* Whether the line of a new or deleted directory says all that there is to say of the change. */
static bool goes_with_tree(const struct change_list *list, const struct change *tree,
			   const struct change *change)
{
	return change_is_chosen(change) && !change->held && change->kind == tree->kind &&
	       !change->named && !change->risks && !change->conflict &&
	       path_is_within(change->path, tree->path) && fold_of(list, change).kind == FOLD_NONE;
}

static size_t count_tree(const struct change_list *list, const struct change *tree)
{
	size_t count = 0;

	if ((tree->kind != CHANGE_ADDED && tree->kind != CHANGE_DELETED) ||
	    !goes_with_tree(list, tree, tree))
		return 0;
	for (size_t i = tree->index;
	     i < list->count && path_is_within(list->records[i]->path, tree->path); i++)
		count += goes_with_tree(list, tree, list->records[i]);
	return count;
}

static int print_tree(struct status_listing *listing, const struct change *tree, size_t count,
		      struct error *err)
{
	scoped_row row = { change_kind_name(tree->kind), change_colours[tree->kind] };

	if (add_name(&row, listing, tree) < 0 ||
	    buffer_printf(&row.details, "%zu changes", count) < 0)
		return error_no_memory(err);
	row_print(&row);
	listing->tree = tree;
	return 0;
}

static int list_change(struct status_listing *listing, const struct change *change,
		       struct error *err)
{
	const struct fold fold = fold_of(listing->list, change);

	listing->conflicts += change->conflict && !change->held;
	listing->guarded += (change->risks & RISKS_GUARDED) && !change->held;
	if (listing->form == LISTING_EXPANDED)
		return print_change(listing, change, err);
	if (change->held)
		return 0;
	if (!stands_alone(change, &fold))
		return folds_add(&listing->folds, &fold) < 0 ? error_no_memory(err) : 0;
	if (listing->tree && goes_with_tree(listing->list, listing->tree, change))
		return 0;

	size_t count = count_tree(listing->list, change);
	if (count >= TREE_CHANGES_MIN)
		return print_tree(listing, change, count, err);
	return goes_without_saying(listing->list, change) ? 0 : print_change(listing, change, err);
}

/* ---- Folds ---- */

static const char *const fold_words[FOLD_KINDS] = {
	[FOLD_IGNORED] = "ignored", [FOLD_DISOWNED] = "added", [FOLD_GIT] = "git",
	[FOLD_OUTSIDE] = "outside", [FOLD_TEMP] = "temp",
};

/* A repository beneath the fold's own is a submodule, and is named. */
static int add_summary(struct buffer *text, const struct git_news *news, const struct fold *fold)
{
	const char *beneath = news->repository + fold->length;

	if (buffer_add_string(text, comma(text)) < 0 || escape_line(text, news->summary) < 0)
		return -ENOMEM;
	if (*beneath != '/')
		return 0;
	return buffer_add_string(text, " in ") ?: escape_name(text, beneath + 1);
}

static int add_news(struct buffer *text, const struct git_report *git, const struct fold *fold)
{
	for (size_t i = 0; i < git->news_count; i++) {
		const struct git_news *news = &git->news[i];

		if (news->summary[0] && strlen(news->repository) >= fold->length &&
		    strncmp(news->repository, fold->path, fold->length) == 0 &&
		    add_summary(text, news, fold) < 0)
			return -ENOMEM;
	}
	return 0;
}

static int print_risks_within(const struct status_listing *listing, const struct fold *fold)
{
	scoped_row row = { "risky", COLOUR_RED };

	if (fold_add_name(&row.name, listing->list, listing->directory, fold) < 0 ||
	    buffer_printf(&row.warnings, "%zu risk%s: ", fold->risky, plural(fold->risky)) < 0 ||
	    add_risks(&row.warnings, fold->risks) < 0)
		return -ENOMEM;
	row_print(&row);
	return 0;
}

static int add_size(struct buffer *text, const struct fold *fold)
{
	if (buffer_printf(text, "%s%zu change%s", comma(text), fold->count, plural(fold->count)) <
	    0)
		return -ENOMEM;
	return fold->deleted > 0 ? buffer_printf(text, ", %zu deleted", fold->deleted) : 0;
}

static int print_fold(const struct status_listing *listing, const struct fold *fold)
{
	scoped_row row = { fold_words[fold->kind], COLOUR_DIM };
	struct buffer *details = &row.details;

	if (fold_add_name(&row.name, listing->list, listing->directory, fold) < 0 ||
	    (fold->kind == FOLD_GIT && add_news(details, listing->git, fold) < 0) ||
	    add_size(details, fold) < 0)
		return -ENOMEM;
	if (fold->kind == FOLD_DISOWNED &&
	    buffer_add_string(details, ", ignored by the session's .gitignore") < 0)
		return -ENOMEM;
	if (fold->conflicts > 0 && buffer_add_string(&row.warnings, "conflict") < 0)
		return -ENOMEM;
	row_print(&row);
	return fold->risky > 0 ? print_risks_within(listing, fold) : 0;
}

static int print_remainder(const struct fold *rest, size_t places)
{
	scoped_row row = { fold_words[rest->kind], COLOUR_DIM };

	if (buffer_printf(&row.name, "(%zu more place%s)", places, plural(places)) < 0 ||
	    add_size(&row.details, rest) < 0)
		return -ENOMEM;
	row_print(&row);
	return 0;
}

static int print_folds_of_kind(const struct status_listing *listing, enum fold_kind kind)
{
	struct fold rest = { kind };
	size_t lines = 0, places = 0;

	for (size_t i = 0; i < listing->folds.count; i++) {
		const struct fold *fold = &listing->folds.items[i];

		if (fold->kind != kind)
			continue;
		if (++lines < FOLDS_OF_A_KIND_MAX || fold->risky > 0 || fold->conflicts > 0 ||
		    kind == FOLD_GIT) {
			if (print_fold(listing, fold) < 0)
				return -ENOMEM;
		} else {
			places++;
			rest.count += fold->count;
			rest.deleted += fold->deleted;
		}
	}
	return places > 0 ? print_remainder(&rest, places) : 0;
}

/* ---- What is held back ---- */

static int print_held_tree(const struct status_listing *listing, const struct held_item *item)
{
	scoped_row row = { "ignored", COLOUR_YELLOW };

	if (held_add_name(&row.name, listing->review, item) < 0 ||
	    add_size(&row.details,
		     &(struct fold){ .count = item->count, .deleted = item->deleted }) < 0 ||
	    buffer_printf(&row.warnings, "held back: %s", held_description(item->change->held)) < 0)
		return -ENOMEM;
	row_print(&row);
	return 0;
}

static int list_held(const struct status_listing *listing, struct error *err)
{
	for (struct held_item item = { 0 }; held_next(listing->list, &item);) {
		if (item.count == 1 && print_change(listing, item.change, err) < 0)
			return error_result(err);
		if (item.count > 1 && print_held_tree(listing, &item) < 0)
			return error_no_memory(err);
	}
	return 0;
}

/* ---- The whole ---- */

static void print_advice(const struct status_listing *listing)
{
	const struct git_report *git = listing->git;

	if (listing->conflicts > 0 || listing->guarded > 0 || git->note_count > 0 ||
	    git->refusal.code || held_next(listing->list, &(struct held_item){ 0 }))
		putchar('\n');
	held_print_advice(stdout, listing->list);
	if (listing->conflicts > 0 && !git->refusal.code)
		printf("A commit stops at conflicts: choose a side with 'commit --on-conflict'.\n");
	if (listing->guarded > 0)
		printf("Git hooks, git commands and setuid bits are committed only when named, or\n"
		       "with --allow-risky.\n");
	for (size_t i = 0; i < git->note_count; i++)
		cli_print(stdout, "%s\n", git->notes[i]);
	git_report_advise(stdout, git, listing->review->layer->session->name, false);
	if (git->refusal.code)
		cli_print(stdout, "A commit would stop: %s\n", git->refusal.message);
	if (git->refusal.code && cli_hint_of(&git->refusal))
		cli_print(stdout, "  %s\n", cli_hint_of(&git->refusal)->text);
}

static int list_place(struct status_listing *listing, enum change_place place, struct error *err)
{
	for (size_t i = 0; i < listing->list->count; i++) {
		const struct change *change = listing->list->records[i];

		if (change_is_chosen(change) && change->place == place &&
		    list_change(listing, change, err) < 0)
			return error_result(err);
	}
	return 0;
}

static int print_all(struct status_listing *listing, struct error *err)
{
	for (enum change_place place = PLACE_WORKSPACE; place <= PLACE_TEMP; place++)
		if (list_place(listing, place, err) < 0)
			return error_result(err);
	if (listing->form == LISTING_FOLDED && list_held(listing, err) < 0)
		return error_result(err);
	folds_sort(&listing->folds);
	for (enum fold_kind kind = FOLD_IGNORED; kind < FOLD_KINDS; kind++)
		if (print_folds_of_kind(listing, kind) < 0)
			return error_no_memory(err);
	if (listing->review->is_whole)
		git_report_print(listing->git, listing->list->source.workspace);
	print_advice(listing);
	return 0;
}

int listing_print(const struct review *review, const struct git_report *git, enum listing_form form,
		  struct error *err)
{
	struct status_listing listing = { review, review->list, review->directory, git, form };
	const struct change_counts counts = summary_count(review->list);
	size_t count = changes_count_chosen(review->list), total = counts_total(&counts);

	cli_print(stdout, "%s, revision %" PRIu64 ": ", review->layer->session->name,
		  review->layer->revision);
	if (count == 0 && total > 0)
		printf("no changes there, but %zu elsewhere\n", total);
	else if (count == 0)
		puts(cli_tell_host_writes(review->layer->session, NULL) ? "the layer is empty"
									: "no changes");
	else
		printf("%zu change%s\n", count, plural(count));

	int r = print_all(&listing, err);
	folds_free(&listing.folds);
	(void)cli_tell_host_writes(review->layer->session, stdout);
	return r;
}
