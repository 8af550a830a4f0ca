/* Changes and sweeps that take several transactions. Closing a store leaves what a crash would. */
#include <sys/wait.h>

#include "base/fault.h"
#include "overlay/store/history.h"
#include "tests/unit/store/fixture.h"

#define MANY 20000 /* more than one transaction sweeps */

static unsigned nth;

static uint64_t last_changed(struct fixture *fx, uint64_t id)
{
	struct node_row row;

	assert_ok(store_get_node(fx->store, store_revision(fx->store), id, &row));
	return row.revision;
}

static void write_earlier_state(struct fixture *fx)
{
	fixture_wipe(fx);
	fixture_reopen(fx, STORE_WRITE);
	put_text(fx, 2, "old");
	put_text(fx, 3, "dropped");
	fixture_checkpoint(fx);
	assert_false(store_can_take_parts(fx->store));
}

static void write_in_parts(struct fixture *fx)
{
	fixture_reopen(fx, STORE_WRITE);
	fault_arm(nth, FAULT_KILL);
	assert_true(store_can_take_parts(fx->store));

	const uint64_t before = fixture_freeze(fx);
	assert_ok(store_begin_parts(fx->store, before, &fx->err));
	store_thaw(fx->store, before);
	put_text(fx, 2, "new");
	fixture_checkpoint(fx);
	assert_ok(batch_drop_node(fixture_batch(fx), 3));
	fixture_checkpoint(fx);
	put_text(fx, 4, "added");
	batch_set_mark(fixture_batch(fx), 7);
	batch_end_parts(fixture_batch(fx));
	assert_false(fixture_sync(fx));
	fixture_close(fx);
}

static void recover_until_killed(struct fixture *fx)
{
	fault_arm(nth % 5 + 1, FAULT_KILL);
	fixture_reopen(fx, STORE_WRITE);
}

static int refuse_any(maybe_unused const struct snapshot *snapshot, maybe_unused void *context)
{
	return -EEXIST;
}

static void a_crash_leaves_all_parts_or_none(void **state)
{
	struct fixture *fx = *state;
	bool was_killed = true;

	for (nth = 1; was_killed; nth++) {
		write_earlier_state(fx);
		const uint64_t changed = last_changed(fx, 2);
		fixture_close(fx);
		was_killed = WIFSIGNALED(fixture_in_child(fx, write_in_parts));
		(void)fixture_in_child(fx, recover_until_killed);

		fixture_reopen(fx, store_needs_recovery(fx->dir_fd) ? STORE_WRITE : STORE_READ);
		const uint64_t revision = store_revision(fx->store);
		const bool is_done = store_get_mark(fx->store) == 7;
		assert_true(is_done || (was_killed && last_changed(fx, 2) == changed));
		assert_text(fx->store, revision, 2, is_done ? "new" : "old");
		assert_text(fx->store, revision, 3, is_done ? NULL : "dropped");
		assert_text(fx->store, revision, 4, is_done ? "added" : NULL);
		assert_ok(store_list_snapshots(fx->store, refuse_any, NULL));
	}
	assert_in_range(nth, 10, 50);
}

static void a_long_sweep_is_finished(void **state)
{
	struct fixture *fx = *state;
	struct node_row row;

	for (uint64_t id = 2; id < MANY; id++)
		put_file(fx, id, NULL);
	const uint64_t held = fixture_freeze(fx);
	for (uint64_t id = 2; id < MANY; id++)
		assert_ok(batch_drop_node(fixture_batch(fx), id));
	fixture_checkpoint(fx);
	assert_ok(store_get_node(fx->store, held, MANY - 1, &row));

	store_thaw(fx->store, held);
	fixture_checkpoint(fx);
	assert_int_equal(store_get_node(fx->store, held, MANY - 1, &row), -ENOENT);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		STORE_TEST(a_crash_leaves_all_parts_or_none),
		STORE_TEST(a_long_sweep_is_finished),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
