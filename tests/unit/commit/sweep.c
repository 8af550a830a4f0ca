/* Fails, and separately kills, a commit, an undo and their recovery at every system call. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/array.h"
#include "base/scope.h"
#include "tests/unit/commit/scene.h"
#include "tests/unit/commit/tracer.h"

#define KILL 0

/* Each of thousands of forks would copy the page tables of ASan's usual 256 MiB of freed memory. */
const char *__asan_default_options(void);
const char *__asan_default_options(void)
{
	return "quarantine_size_mb=2";
}

static void after_commit(void)
{
	scene_reset();
	assert_int_equal(scene_commit(), 0);
}

static bool exists(const char *path)
{
	return access(path, F_OK) == 0;
}

/* Kills the work at the first call at which `reached` holds. */
static unsigned find_kill_point(void (*prepare)(void), int (*work)(void), bool (*reached)(void))
{
	for (unsigned nth = 1;; nth++) {
		prepare();
		assert_true(trace_run(work, (struct fault){ nth, KILL }).killed);
		if (reached())
			return nth;
	}
}

/* All done or all undone, with the layer told the same, and the way on is open in either case. */
static enum scene_tree check_whole(const struct trace *trace, unsigned nth)
{
	assert_int_equal(scene_recover(), 0);
	assert_false(scene_is_pending());

	const enum scene_tree tree = scene_tree();
	if (tree == TREE_MIXED || tree != scene_layer())
		fail_msg("tree %d and layer %d after call %u, %s", tree, scene_layer(), nth,
			 trace->fired_in);
	assert_false(exists("store/commits/new") || exists("store/commits/undo"));
	assert_int_equal(scene_entry_count(), tree == TREE_AFTER);
	if (tree == TREE_AFTER && scene_undo() != 0)
		fail_msg("no undo after call %u, %s", nth, trace->fired_in);
	assert_int_equal(scene_tree(), TREE_BEFORE);
	return tree;
}

static void sweep(void (*prepare)(void), int (*work)(void), int code, enum scene_tree goal)
{
	unsigned ends[2] = { 0 };

	for (unsigned nth = 1;; nth++) {
		prepare();

		const struct trace trace = trace_run(work, (struct fault){ nth, code });
		const enum scene_tree tree = check_whole(&trace, nth);
		if (!trace.killed && trace.result == 0 && tree != goal)
			fail_msg("success without the work, after call %u, %s", nth,
				 trace.fired_in);
		ends[tree]++;
		if (!trace.fired) {
			assert_int_equal(trace.result, 0);
			break;
		}
	}
	print_message("%u ended before the commit, %u after\n", ends[TREE_BEFORE],
		      ends[TREE_AFTER]);
	assert_true(ends[goal] > 10);
}

static void a_failing_commit_ends_whole(void **state maybe_unused)
{
	sweep(scene_reset, scene_commit, EIO, TREE_AFTER);
}

static void a_killed_commit_ends_whole(void **state maybe_unused)
{
	sweep(scene_reset, scene_commit, KILL, TREE_AFTER);
}

static void a_failing_undo_ends_whole(void **state maybe_unused)
{
	sweep(after_commit, scene_undo, ENOSPC, TREE_BEFORE);
}

static void a_killed_undo_ends_whole(void **state maybe_unused)
{
	sweep(after_commit, scene_undo, KILL, TREE_BEFORE);
}

/* However far it got, the history has the one entry that leads to the other tree. */
static void an_undo_with_no_session_ends_whole(void **state maybe_unused)
{
	for (unsigned nth = 1;; nth++) {
		after_commit();
		scene_lose_layer();

		const struct trace trace = trace_run(scene_undo, (struct fault){ nth, KILL });
		assert_int_equal(scene_recover(), 0);

		const enum scene_tree tree = scene_tree();
		if (tree == TREE_MIXED || scene_entry_count() != 1 || scene_undo() != 0)
			fail_msg("tree %d after call %u, %s", tree, nth, trace.fired_in);
		assert_int_equal(scene_tree(), tree == TREE_BEFORE ? TREE_AFTER : TREE_BEFORE);
		if (!trace.fired) {
			assert_int_equal(tree, TREE_BEFORE);
			return;
		}
	}
}

static void sweep_migration(int code)
{
	for (unsigned nth = 1;; nth++) {
		after_commit();
		scene_downgrade();

		const struct trace trace = trace_run(scene_migrate, (struct fault){ nth, code });
		if (scene_migrate() != 0 || scene_entry_count() != 2 || scene_undo() != 0)
			fail_msg("after call %u, %s", nth, trace.fired_in);
		assert_int_equal(scene_tree(), TREE_BEFORE);
		if (!trace.fired) {
			assert_true(nth > 10);
			return;
		}
	}
}

static void an_interrupted_migration_loses_nothing(void **state maybe_unused)
{
	sweep_migration(KILL);
	sweep_migration(EIO);
}

/* The state that recovery starts from: the work, killed at one call. */
static struct {
	void (*prepare)(void);
	int (*work)(void);
	unsigned nth;
} crash;

static void after_crash(void)
{
	crash.prepare();
	assert_true(trace_run(crash.work, (struct fault){ crash.nth, KILL }).killed);
}

static bool is_published(void)
{
	return exists("store/commits/new/published") || exists("store/commits/undo/published");
}

/* Bisects: from that call on, the work is always finished. */
static void crash_as_published(void (*prepare)(void), int (*work)(void), enum scene_tree goal)
{
	crash.prepare = prepare;
	crash.work = work;
	prepare();

	unsigned low = 1, high = trace_run(work, (struct fault){ 0 }).calls;
	while (low < high) {
		crash.nth = (low + high) / 2;
		after_crash();
		assert_int_equal(scene_recover(), 0);
		if (scene_tree() == goal)
			high = crash.nth;
		else
			low = crash.nth + 1;
	}
	crash.nth = low;
	after_crash();
	assert_true(is_published());
}

static void sweep_recovery(void (*prepare)(void), int (*work)(void), enum scene_tree goal)
{
	const enum scene_tree start = goal == TREE_AFTER ? TREE_BEFORE : TREE_AFTER;

	crash_as_published(prepare, work, goal);
	sweep(after_crash, scene_recover, EIO, goal);
	sweep(after_crash, scene_recover, KILL, goal);

	crash.nth--; /* with every operation still to take back */
	sweep(after_crash, scene_recover, EIO, start);
	sweep(after_crash, scene_recover, KILL, start);
}

static void recovery_of_a_commit_ends_whole(void **state maybe_unused)
{
	sweep_recovery(scene_reset, scene_commit, TREE_AFTER);
}

static void recovery_of_an_undo_ends_whole(void **state maybe_unused)
{
	sweep_recovery(after_commit, scene_undo, TREE_BEFORE);
}

static void assert_synced_in_order(int (*work)(void), unsigned journal_steps)
{
	const struct trace trace = trace_run(work, (struct fault){ 0 });

	assert_int_equal(trace.result, 0);
	assert_int_equal(trace.journal_steps, journal_steps);
	if (trace.sync_fault)
		fail_msg("%s", trace.sync_fault);
}

/* J1, J2, J4 */
static void syncs_come_in_the_order_that_a_power_cut_needs(void **state maybe_unused)
{
	scene_reset();
	assert_synced_in_order(scene_commit, 4);
	assert_synced_in_order(scene_undo, 4);

	crash_as_published(scene_reset, scene_commit, TREE_AFTER);
	crash.nth--;
	after_crash();
	assert_synced_in_order(scene_recover, 2);
}

static bool has_draft(void)
{
	struct stat st;

	return stat("store/commits/new/draft", &st) == 0 && st.st_size > 0;
}

/* J3: the draft is the only part of a journal that is ever unsynced. */
static void a_cut_or_damaged_draft_is_dropped(void **state maybe_unused)
{
	static const off_t lengths[] = { 0, 1, 17, 300, 100000 };

	crash.prepare = scene_reset;
	crash.work = scene_commit;
	crash.nth = find_kill_point(scene_reset, scene_commit, has_draft);
	for (size_t i = 0; i < ARRAY_SIZE(lengths); i++) {
		after_crash();
		assert_int_equal(truncate("store/commits/new/draft", lengths[i]), 0);
		assert_int_equal(check_whole(&(struct trace){ .fired_in = "" }, 0), TREE_BEFORE);
	}
}

static void crash_before_published(void)
{
	crash_as_published(scene_reset, scene_commit, TREE_AFTER);
	crash.nth--;
	after_crash();
}

/* J3 */
static void a_damaged_sealed_journal_is_never_skipped(void **state maybe_unused)
{
	crash_before_published();
	assert_int_equal(truncate("store/commits/new/detached", 300), 0);

	assert_int_equal(scene_recover(), -EBADMSG);
	assert_true(scene_is_pending());
	assert_int_equal(scene_commit(), -EAGAIN);
	assert_true(exists("store/commits/new/stash-0"));
}

static void recovery_keeps_an_edit_made_after_the_crash(void **state maybe_unused)
{
	struct error err = { 0 };
	struct recovery recovery;

	crash_before_published();
	scene_write("host/edited", "the user's");

	assert_int_equal(scene_recover_reporting(&recovery, &err), 0);
	assert_true(scene_file_has("host/edited", "the user's"));
	assert_true(scene_file_has("host/gone/file", "bye"));

	char *kept = strchr(recovery.warning.message, '\'') + 1;
	*strchr(kept, '\'') = '\0';
	assert_true(scene_file_has(kept, "old"));
}

static void save_as_an_editor(void)
{
	scene_write("host/saved", "the user's");
	if (rename("host/saved", "host/edited") < 0)
		abort();
}

/* Whenever the save comes, it is on the host afterwards. */
static void an_editors_save_at_any_moment_is_kept(void **state maybe_unused)
{
	unsigned refusals = 0;

	for (unsigned nth = 1;; nth++) {
		scene_reset();

		const struct trace trace = trace_run(
			scene_commit, (struct fault){ nth, .instead = save_as_an_editor });
		if (!trace.fired)
			break;
		if (!scene_file_has("host/edited", "the user's"))
			fail_msg("lost a save before call %u, %s", nth, trace.fired_in);
		refusals += trace.result == -ESTALE;
		assert_true(trace.result == 0 || trace.result == -ESTALE);
		assert_int_equal(exists("host/gone"), trace.result != 0);
	}
	assert_true(refusals > 10);
}

/* An argument picks tests by name, with * and ?. */
int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(syncs_come_in_the_order_that_a_power_cut_needs),
		cmocka_unit_test(a_failing_commit_ends_whole),
		cmocka_unit_test(a_killed_commit_ends_whole),
		cmocka_unit_test(a_failing_undo_ends_whole),
		cmocka_unit_test(a_killed_undo_ends_whole),
		cmocka_unit_test(an_undo_with_no_session_ends_whole),
		cmocka_unit_test(an_interrupted_migration_loses_nothing),
		cmocka_unit_test(recovery_of_a_commit_ends_whole),
		cmocka_unit_test(recovery_of_an_undo_ends_whole),
		cmocka_unit_test(a_cut_or_damaged_draft_is_dropped),
		cmocka_unit_test(a_damaged_sealed_journal_is_never_skipped),
		cmocka_unit_test(recovery_keeps_an_edit_made_after_the_crash),
		cmocka_unit_test(an_editors_save_at_any_moment_is_kept),
	};

	if (argc > 1)
		cmocka_set_test_filter(argv[1]);
	scene_enter();
	return cmocka_run_group_tests(tests, NULL, NULL);
}
