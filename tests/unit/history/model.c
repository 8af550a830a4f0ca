/*
 * Random work on both sides, and every verb of the history in any order.
 *
 * After each step, fsck must find nothing, and both trees must be what the step promises. Whatever
 * is taken back at once restores both exactly. Taken back later, it keeps every later line, or is
 * refused and changes nothing. HISTORY_SEED is the first seed, HISTORY_STEPS how long it goes on,
 * and HISTORY_TRACE prints each step.
 */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <inttypes.h>
#include <string.h>

#include "base/array.h"
#include "journal/changes/choice.h"
#include "tests/unit/history/world.h"

#define STEPS_PER_SEED 40
#define QUICK_STEPS 2000
#define NUMBERS_MAX 512

struct trees {
	struct buffer host, session, changes;
};

/* How things were just before a step. */
struct moment {
	struct trees trees;
	unsigned next_number;
	uint64_t entry;		/* that the step added to the history, or 0 */
	uint64_t before, after; /* of the layer, if the step was work in the session */
	bool has_published;	/* it was a commit, or the undo of one */
};

static struct model {
	struct world world;
	unsigned seed, step, next_number;
	unsigned short random[3];
	struct moment moments[STEPS_PER_SEED];
	struct trees now;

	/* The session stands on host files that have changed since, or were never there. */
	bool has_diverged;
	bool was_removed[NUMBERS_MAX]; /* that line, on purpose, in the session */
	bool has_resumed;	       /* as this step began */
	bool traces;
	size_t taken_back, refused, merged;
} model;

void world_fail(const char *what, const char *file, int line)
{
	(void)fprintf(stderr, "%s:%d: seed %u, step %u: %s\n", file, line, model.seed, model.step,
		      what);
	abort();
}

#define trace(...) (model.traces ? (void)fprintf(stderr, __VA_ARGS__) : (void)0)

static unsigned below(size_t limit)
{
	return (unsigned)((size_t)nrand48(model.random) % limit);
}

static void trees_free(struct trees *trees)
{
	buffer_free(&trees->host);
	buffer_free(&trees->session);
	buffer_free(&trees->changes);
}

static void look(void)
{
	world_describe(&model.world, HOST, &model.now.host);
	world_describe(&model.world, SESSION, &model.now.session);
	verb_status(&model.world, &model.now.changes);
	trace("-- host\n%s-- session\n%s-- changes\n%s", model.now.host.data,
	      model.now.session.data, model.now.changes.data);
	world_fsck(&model.world);
}

static const struct trees *before_step(void)
{
	return &model.moments[model.step].trees;
}

#define must_equal(a, b) must(strcmp((a).data, (b).data) == 0)

static void must_be_unchanged(void)
{
	must_equal(model.now.host, before_step()->host);
	must_equal(model.now.changes, before_step()->changes);

	/* A file that the host has removed can be read only for as long as it stays open. */
	if (!model.has_resumed || !strstr(model.now.session.data, "(lost)"))
		must_equal(model.now.session, before_step()->session);
}

/* The number of the next line from *at on that `tree` lacks, or 0. */
static unsigned next_missing(const char **at, const struct buffer *tree)
{
	while ((*at = strchr(*at, '<'))) {
		char line[sizeof("<4294967295>")];

		(void)snprintf(line, sizeof(line), "%.*s", (int)strcspn(*at, ">") + 1, *at);
		++*at;
		if (!strstr(tree->data, line))
			return (unsigned)strtoul(*at, NULL, 10);
	}
	return 0;
}

/* Each line from `first` on that `before` has, `after` has too. */
static void must_keep_lines(const struct buffer *before, const struct buffer *after, unsigned first)
{
	const char *at = before->data;

	for (unsigned number; (number = next_missing(&at, after));)
		must(number < first);
}

static void note_lines_missing_from(const char *text, const struct buffer *tree)
{
	for (unsigned number; (number = next_missing(&text, tree));)
		model.was_removed[number] = true;
}

static void note_removed_lines(void)
{
	note_lines_missing_from(before_step()->session.data, &model.now.session);
}

/* Whatever has come back into the session, and on whatever base. */
static void must_keep_host_lines(void)
{
	const char *at = before_step()->host.data;

	for (unsigned number; (number = next_missing(&at, &model.now.host));) {
		char line[sizeof("<4294967295>")];

		/* Half of a rename may be committed, and the session keeps the other half. */
		(void)snprintf(line, sizeof(line), "<%u>", number);
		model.was_removed[number] |= strstr(model.now.session.data, line) != NULL;
		must(model.was_removed[number]);
	}
}

/* ---- Work ---- */

static const char *random_path(char text[static 6])
{
	static const unsigned depths[] = { 1, 1, 1, 2, 2, 2, 3 };
	const size_t depth = depths[below(ARRAY_SIZE(depths))];

	for (size_t i = 0; i < depth; i++) {
		text[2 * i] = (char)('a' + below(3));
		text[2 * i + 1] = i + 1 < depth ? '/' : '\0';
	}
	return text;
}

static void operate(enum side side, unsigned count)
{
	static const unsigned kinds[] = { WRITE,  EDIT,	 EDIT,	  EDIT,	  SAVE,	  MKDIR,
					  MKDIR,  MKDIR, REMOVE,  REMOVE, RENAME, RENAME,
					  RENAME, LINK,	 SYMLINK, CHMOD,  TOUCH };
	static const char *const words[] = { "write",  "edit", "save",	  "mkdir", "remove",
					     "rename", "link", "symlink", "chmod", "touch" };

	while (count-- > 0) {
		scoped_buffer removed = { 0 };
		char path[6], other[6];
		struct operation operation = { kinds[below(ARRAY_SIZE(kinds))] };

		operation.path = random_path(path);
		operation.other = random_path(other);
		operation.number = model.next_number++;
		trace("== %s: %s %s %s <%u>\n", side == HOST ? "host" : "session",
		      words[operation.kind], path, other, operation.number);

		/* A removal can uncover the host's file, so comparing the trees would miss it. */
		operation.removed = model.has_diverged ? &removed : NULL;
		world_operate(&model.world, side, &operation);
		note_lines_missing_from(removed.data ?: "", &(struct buffer){ (char[]){ "" } });
	}
}

static void work_in_session(void)
{
	struct moment *moment = &model.moments[model.step];

	moment->before = world_hold(&model.world);
	operate(SESSION, 1 + below(6));
	moment->after = world_hold(&model.world);
	look();
	note_removed_lines();
	must_equal(model.now.host, before_step()->host);
}

/* Only half of the seeds have this, so that the rest can be held to exact trees throughout. */
static void work_on_host(void)
{
	if (model.seed % 4 < 2) {
		work_in_session();
		return;
	}
	model.has_diverged = true;
	operate(HOST, 1 + below(2));
	look();
}

static void resume(void)
{
	trace("== resume\n");
	world_resume(&model.world, 0);
	look();
	if (!model.has_diverged)
		must_be_unchanged();
}

/* ---- Verbs ---- */

static void load_history(struct history *history)
{
	must(history_load(model.world.session.home_fd, history, &(struct error){ 0 }) == 0);
}

static void note_entry(void)
{
	scoped_history history = { 0 };

	load_history(&history);
	must(history.count > 0);
	model.moments[model.step].entry = history.entries[0].id;
}

static unsigned random_choice(void)
{
	return below(2) ? ALL_CHANGES : 1 + below(1000);
}

static void commit(void)
{
	static const enum resolution ways[] = { RESOLVE_STOP, RESOLVE_HOST, RESOLVE_SESSION };
	const unsigned choice = random_choice(), way = below(ARRAY_SIZE(ways));

	trace("== commit %u, resolving by %u\n", choice, way);
	const struct commit_outcome outcome = verb_commit(&model.world, choice, (int)ways[way]);
	look();
	if (!outcome.is_done) {
		must_be_unchanged();
		return;
	}
	note_entry();

	/* As with `git merge -X`, lines that were moved into a conflict go with the side that
	 * loses. */
	if (ways[way] == RESOLVE_HOST && !outcome.is_plain)
		note_removed_lines();
	if (ways[way] != RESOLVE_SESSION)
		must_keep_host_lines();
	model.has_diverged |= !outcome.is_plain;
	if (model.has_diverged)
		return;
	must_equal(model.now.session, before_step()->session);
	if (choice == ALL_CHANGES) {
		must_equal(model.now.host, model.now.session);
		must(model.now.changes.size == 0);
	}
}

static void discard(void)
{
	const unsigned choice = random_choice();

	trace("== discard %u\n", choice);
	if (verb_discard(&model.world, choice))
		note_entry();
	look();
	note_removed_lines();
	must_equal(model.now.host, before_step()->host);
	if (choice == ALL_CHANGES && !model.has_diverged)
		must_equal(model.now.session, model.now.host);
}

/* An earlier step that has `wanted`, more often a late one; or -1. */
static int earlier_step(bool (*wanted)(const struct moment *moment))
{
	for (int step = (int)model.step - 1; step >= 0; step--)
		if (wanted(&model.moments[step]) && below(3) > 0)
			return step;
	return -1;
}

static bool is_work(const struct moment *moment)
{
	return moment->before != 0;
}

static bool has_entry(const struct moment *moment)
{
	return moment->entry != 0;
}

static bool has_published_since(unsigned step)
{
	while (++step <= model.step)
		if (!buffer_equal(&model.moments[step].trees.host,
				  &model.moments[step - 1].trees.host))
			return true;
	return false;
}

static void restore(void)
{
	const int step = earlier_step(is_work);
	scoped_history_entry entry = { .action = HISTORY_RESTORE };

	if (step < 0)
		return;
	trace("== restore to before step %d\n", step);
	entry.before = world_hold(&model.world);
	entry.after = model.moments[step].before;
	world_resume(&model.world, entry.after);
	must(history_note(&model.world.session, &entry, NULL, &(struct error){ 0 }) == 0);
	note_entry();
	look();
	note_removed_lines();

	for (unsigned later = (unsigned)step; later < model.step; later++)
		model.has_diverged |= model.moments[later].has_published;
	model.has_diverged |= has_published_since((unsigned)step);
	if (!model.has_diverged)
		must_equal(model.now.session, model.moments[step].trees.session);
}

/* Says whether it was taken back. */
static bool judge(int result, const struct error *err, const struct undo_report *report,
		  unsigned step, bool only_try)
{
	const unsigned first_later =
		step + 1 < model.step ? model.moments[step + 1].next_number : model.next_number;

	trace("== %s\n", result < 0 ? err->message : "done");
	for (size_t i = 0; i < report->conflicts.count; i++)
		trace("== in the way: %s\n", report->conflicts.items[i]);
	if (result < 0 && result != -ETXTBSY && result != -ESTALE)
		world_fail(err->message, __FILE__, __LINE__);
	if (report->warning.code)
		world_fail(report->warning.message, __FILE__, __LINE__);
	look();
	must(result == 0 || step + 1 < model.step || model.has_diverged);
	model.refused += result < 0;
	if (result < 0 || only_try) {
		must_equal(model.now.host, before_step()->host);
		if (!model.has_diverged)
			must_be_unchanged();
		return false;
	}

	model.taken_back++;
	model.merged += report->merged.count;
	if (!model.has_diverged)
		must_keep_lines(&before_step()->session, &model.now.session, first_later);
	must_keep_lines(&before_step()->host, &model.now.host, first_later);
	if (step + 1 == model.step) {
		must_equal(model.now.host, model.moments[step].trees.host);
		if (!model.has_diverged)
			must_equal(model.now.session, model.moments[step].trees.session);
	}
	return true;
}

static void undo_entry(const struct history *history, const struct history_entry *entry,
		       unsigned step)
{
	const struct commit_session *session = &model.world.session;
	const struct undo_options options = {
		.only_try = below(8) == 0,
		.keep_later = entry->action == HISTORY_DISCARD && below(2),
	};
	scoped(undo_report_free) struct undo_report report = { 0 };
	const bool is_commit = entry->action == HISTORY_COMMIT;
	struct error err = { 0 };

	trace("== undo the %s of step %u; try %d, keep %d\n", history_action_name(entry->action),
	      step, options.only_try, options.keep_later);
	int r = is_commit ? undo_published(session, history, entry, &options, &report, &err)
			  : undo_in_layer(session, entry, &options, &report, &err);
	if (r == 0 && is_commit && report.snapshot.text[0]) {
		must(model.has_diverged || !history_leads_through(history, entry));
		model.has_diverged = true;
	}

	/* What undiscard brings back stands on the host as it was, and hides what came since. */
	model.has_diverged |= r == 0 && options.keep_later && has_published_since(step);
	if (!judge(r, &err, &report, step, options.only_try))
		return;

	if (!is_commit)
		note_removed_lines();
	model.moments[step].entry = 0;
	model.moments[model.step].has_published = is_commit;
	if (!is_commit)
		must_equal(model.now.host, before_step()->host);
	if (is_commit && !model.has_diverged)
		must_equal(model.now.session, before_step()->session);
	if (step + 1 == model.step && !model.has_diverged)
		must_equal(model.now.changes, model.moments[step].trees.changes);

	model.has_diverged |= !is_commit && has_published_since(step);
}

static void undo(void)
{
	const int step = earlier_step(has_entry);
	scoped_history history = { 0 };

	load_history(&history);
	for (size_t i = 0; step >= 0 && i < history.count; i++)
		if (history.entries[i].id == model.moments[step].entry)
			undo_entry(&history, &history.entries[i], (unsigned)step);
}

static void revert(void)
{
	const int step = earlier_step(is_work);
	scoped(undo_report_free) struct undo_report report = { 0 };
	struct error err = { 0 };

	if (step < 0)
		return;
	trace("== revert step %d\n", step);

	const struct undo_range range = { model.moments[step].before, model.moments[step].after };
	int r = undo_revert(&model.world.session, &range, "step", &(struct undo_options){ 0 },
			    &report, &err);
	if (!judge(r, &err, &report, (unsigned)step, false))
		return;
	must_equal(model.now.host, before_step()->host);
	note_removed_lines();
	model.has_diverged |= has_published_since((unsigned)step);

	/* Undoing a revert does all of the step again, also what was gone before the revert. */
	if ((unsigned)step + 1 == model.step)
		model.moments[model.step].entry = report.kept_as;
}

/* ---- Seeds ---- */

static void copy_tree(struct buffer *to, const struct buffer *from)
{
	must(buffer_add_string(to, from->data) == 0);
}

static void take_step(void)
{
	static void (*const steps[])(void) = {
		work_in_session,
		work_in_session,
		work_in_session,
		work_in_session,
		work_on_host,
		commit,
		commit,
		discard,
		discard,
		undo,
		undo,
		undo,
		undo,
		revert,
		revert,
		restore,
		resume,
	};
	struct moment *moment = &model.moments[model.step];

	trace("\n==== step %u\n", model.step);
	*moment = (struct moment){ .next_number = model.next_number };
	copy_tree(&moment->trees.host, &model.now.host);
	copy_tree(&moment->trees.session, &model.now.session);
	copy_tree(&moment->trees.changes, &model.now.changes);

	/* A verb also meets a tree that has nothing in memory. */
	model.has_resumed = below(16) == 0;
	if (model.has_resumed)
		world_resume(&model.world, 0);

	void (*const step)(void) = steps[below(ARRAY_SIZE(steps))];
	step();
	moment->has_published |= step == commit && moment->entry;
}

static void run_seed(unsigned seed)
{
	model.seed = seed;
	model.next_number = 1;
	model.has_diverged = false;
	memset(model.was_removed, 0, sizeof(model.was_removed));
	memcpy(model.random, (unsigned short[]){ 0x330e, (unsigned short)seed, seed >> 16 },
	       sizeof(model.random));

	world_open(&model.world, seed % 2);
	operate(HOST, 25);
	look();
	for (model.step = 0; model.step < STEPS_PER_SEED; model.step++)
		take_step();
	for (unsigned step = 0; step < STEPS_PER_SEED; step++)
		trees_free(&model.moments[step].trees);
	trees_free(&model.now);
	world_close(&model.world);
}

static unsigned setting(const char *name, unsigned otherwise)
{
	const char *text = getenv(name);

	return text ? (unsigned)strtoul(text, NULL, 10) : otherwise;
}

static void every_verb_in_any_order(maybe_unused void **state)
{
	const unsigned first = setting("HISTORY_SEED", 0);
	const unsigned seeds = setting("HISTORY_STEPS", QUICK_STEPS) / STEPS_PER_SEED;

	model.traces = getenv("HISTORY_TRACE");
	for (unsigned seed = first; seed < first + seeds; seed++)
		run_seed(seed);
	print_message("%zu taken back, %zu of them with a merge; %zu refused\n", model.taken_back,
		      model.merged, model.refused);
	assert_true(seeds < 40 || (model.taken_back > seeds && model.refused > 0));
	assert_true(first != 0 || seeds < 40 || model.merged > 0);
}

/* Each met a fault that the first thousands of seeds do not. */
static void rare_seeds(maybe_unused void **state)
{
	static const unsigned seeds[] = { 100438, 100649, 101975, 102450, 103695, 105177, 105341,
					  105955, 109396, 111318, 114516, 114950, 115677, 117704,
					  119107, 119827, 120256, 122549, 503195, 503304, 503564,
					  503885, 505776, 512456, 621577, 700226, 703588, 704503,
					  722568, 724357, 732631, 808915, 816781, 818173 };

	for (size_t i = 0; i < ARRAY_SIZE(seeds); i++)
		run_seed(seeds[i]);
}

static void an_entry_is_kept_for_its_time(maybe_unused void **state)
{
	static const struct {
		enum history_action action;
		int hours;
		bool stays;
	} cases[] = {
		{ HISTORY_DISCARD, 23, true },
		{ HISTORY_DISCARD, 25, false },
		{ HISTORY_COMMIT, 7 * 24 - 1, true },
		{ HISTORY_COMMIT, 7 * 24 + 1, false },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		const struct commit_session *session = &model.world.session;
		scoped_history_entry entry = { .action = cases[i].action };
		scoped_history history = { 0 };
		struct error err = { 0 };

		world_open(&model.world, false);
		world_operate(&model.world, SESSION, &(struct operation){ WRITE, "a" });
		assert_int_equal(overlay_freeze(model.world.overlay, &entry.before, &err), 0);
		entry.time_ns = clock_ns(CLOCK_REALTIME) - cases[i].hours * (HISTORY_DAY_NS / 24);
		assert_int_equal(history_note(session, &entry, NULL, &err), 0);
		assert_int_equal(history_tidy(session, &err), 0);
		load_history(&history);
		assert_int_equal(history.count, cases[i].stays);
		assert_int_equal(history_is_held(session, entry.before), cases[i].stays);
		world_close(&model.world);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_entry_is_kept_for_its_time),
		cmocka_unit_test(every_verb_in_any_order),
		cmocka_unit_test(rare_seeds),
	};

	if (getenv("HISTORY_SEED"))
		cmocka_set_test_filter("every_verb*");
	world_enter();
	return cmocka_run_group_tests(tests, NULL, NULL);
}
