/* STORE1 for store_sync(). Closing a store without a checkpoint leaves what a crash would. */
#include <fcntl.h>
#include <string.h>
#include <sys/wait.h>

#include "base/fault.h"
#include "base/io.h"
#include "base/path.h"
#include "overlay/store/history.h"
#include "tests/unit/store/fixture.h"

#define LOG "intents-1"
#define SECTOR ((size_t)512)
#define RECORD (4 * KIB)

static unsigned nth;

/* The first fsync is a checkpoint. */
static void start_logging(struct fixture *fx)
{
	put_text(fx, 2, "checkpointed");
	assert_false(fixture_sync(fx));
}

static void log_text(struct fixture *fx, uint64_t id, const char *text)
{
	put_text(fx, id, text);
	assert_true(fixture_sync(fx));
}

static void assert_present(struct fixture *fx, uint64_t id, const char *text)
{
	assert_text(fx->store, store_revision(fx->store), id, text);
}

static void flip_in_log(struct fixture *fx, uint64_t offset)
{
	scoped_fd fd = path_open(fx->dir_fd, LOG, O_RDWR, 0);
	char byte;

	assert_int_equal(io_read_at(fd, &byte, 1, offset), 1);
	byte ^= 4;
	assert_ok(io_write_at(fd, &byte, 1, offset));
}

/* The last record takes three sectors. */
static void crash_after_two_records(struct fixture *fx)
{
	char text[2 * SECTOR + 1] = "";

	fixture_wipe(fx);
	fixture_reopen(fx, STORE_WRITE);
	start_logging(fx);
	log_text(fx, 3, "first");
	log_text(fx, 3, memset(text, 'x', 2 * SECTOR));
	fixture_close(fx);
}

static void all_that_a_checkpoint_would_save_is_replayed(void **state)
{
	struct fixture *fx = *state;
	struct fingerprint read;
	uint32_t device;
	uint64_t found;

	start_logging(fx);
	log_text(fx, 3, "before the step");
	const uint64_t step = fixture_hold_step(fx), id = store_new_node_id(fx->store);
	assert_ok(store_note_read(fx->store, "/read", &(struct fingerprint){ .ino = 7 }));
	assert_ok(store_device_number(fx->store, 2049, &device));
	batch_set_mark(fixture_batch(fx), 5);
	log_text(fx, 3, "after it");
	put_text(fx, 4, "never synced");

	fixture_close(fx);
	assert_true(store_needs_recovery(fx->dir_fd));
	fixture_reopen(fx, STORE_WRITE);
	assert_true(store_revision(fx->store) > step + 2);
	assert_present(fx, 3, "after it");
	assert_present(fx, 4, NULL);
	assert_ok(store_get_snapshot(fx->store, STEP_SNAPSHOT_PREFIX "2", &found));
	assert_text(fx->store, found, 3, "before the step");
	assert_ok(store_get_read(fx->store, "/read", &read));
	assert_ok(store_device_number(fx->store, 2050, &device));
	assert_int_equal(device, 1);
	assert_int_equal(store_get_mark(fx->store), 5);
	assert_true(store_new_node_id(fx->store) > id);

	fixture_close(fx);
	assert_false(store_needs_recovery(fx->dir_fd));
}

static void records_from_before_a_checkpoint_are_not_replayed(void **state)
{
	struct fixture *fx = *state;

	start_logging(fx);
	log_text(fx, 3, "first");
	log_text(fx, 3, "second");
	put_text(fx, 3, "third");
	fixture_checkpoint(fx);
	log_text(fx, 4, "over the first record");

	fixture_reopen(fx, STORE_WRITE);
	assert_present(fx, 3, "third");
	assert_present(fx, 4, "over the first record");
}

static void a_torn_last_record_is_dropped_and_any_other_is_damage(void **state)
{
	struct fixture *fx = *state;
	static const uint64_t unwritten[] = { 0, RECORD, RECORD + SECTOR, RECORD + 2 * SECTOR };
	static const char zeros[SECTOR];

	for (size_t i = 0; i < sizeof(unwritten) / sizeof(*unwritten); i++) {
		crash_after_two_records(fx);

		scoped_fd fd = path_open(fx->dir_fd, LOG, O_WRONLY, 0);
		assert_ok(io_write_at(fd, zeros, SECTOR, unwritten[i]));
		assert_int_equal(store_open(fx->dir_fd, STORE_WRITE, &fx->store, &fx->err),
				 i == 0 ? -EBADMSG : 0);
		if (i > 0)
			assert_present(fx, 3, "first");
	}
}

static void a_changed_byte_in_the_last_record_is_damage(void **state)
{
	struct fixture *fx = *state;

	crash_after_two_records(fx);
	for (uint64_t offset = RECORD; offset < RECORD + 3 * SECTOR; offset += 3) {
		flip_in_log(fx, offset);
		assert_int_equal(store_open(fx->dir_fd, STORE_WRITE, &fx->store, &fx->err),
				 -EBADMSG);
		flip_in_log(fx, offset);
	}
	fixture_reopen(fx, STORE_WRITE);

	scoped_body *body = open_file_body(fx->store, store_revision(fx->store), 3);
	assert_int_equal(body_size(body), 2 * SECTOR);
}

/* INTENT2 */
static void what_the_log_cannot_give_back_takes_a_checkpoint(void **state)
{
	struct fixture *fx = *state;
	scoped_free uint8_t *data = random_bytes(2 * MIB, 1);
	struct body *early, *large;

	start_logging(fx);
	assert_ok(body_from_bytes(fx->store, "early", 5, &early));
	fixture_checkpoint(fx);
	put_file(fx, 3, early);
	assert_false(fixture_sync(fx));
	body_close(early);

	assert_ok(body_from_bytes(fx->store, data, 2 * MIB, &large));
	put_file(fx, 4, large);
	assert_false(fixture_sync(fx));
	body_close(large);

	store_promise_snapshot(fx->store, fixture_freeze(fx), "command");
	put_text(fx, 5, "after a promise");
	assert_false(fixture_sync(fx));

	log_text(fx, 6, "logged");
	fixture_reopen(fx, STORE_WRITE);
	assert_present(fx, 3, "early");
}

static void the_log_is_bounded(void **state)
{
	struct fixture *fx = *state;
	scoped_free uint8_t *data = random_bytes(100 * KIB, 1);
	scoped_body *body = NULL;
	unsigned checkpoints = 0;

	start_logging(fx);
	assert_ok(body_create(fx->store, &body));
	put_file(fx, 3, body);
	for (unsigned i = 0; i < 100; i++) {
		assert_ok(body_write(body, data, 100 * KIB, 0));
		checkpoints += !fixture_sync(fx);
	}
	assert_int_equal(checkpoints, 2);
	assert_in_range(fixture_bytes(fx, LOG), 3 * MIB, 4 * MIB);
}

/* Overwrites, shrinks and clones a large body that has a row, all in the log. */
static void log_large_changes(struct fixture *fx, uint8_t *data)
{
	scoped_body *body = NULL, *clone = NULL;

	assert_ok(body_from_bytes(fx->store, data, MIB, &body));
	put_file(fx, 3, body);
	start_logging(fx);
	memset(data + 5000, 0, 7);
	assert_ok(body_write(body, data + 5000, 7, 5000));
	assert_ok(body_truncate(body, MIB / 2 + 1));
	fixture_hold_step(fx);
	assert_ok(body_clone(fx->store, body, body_size(body), &clone));
	assert_ok(body_write(clone, data + MIB / 2 + 1, MIB / 2 - 1, MIB / 2 + 1));
	put_file(fx, 3, clone);
	assert_true(fixture_sync(fx));
}

static void recover_until_killed(struct fixture *fx)
{
	fault_arm(nth, FAULT_KILL);
	fixture_reopen(fx, STORE_WRITE);
}

static void a_recovery_can_be_killed_or_fail_anywhere(void **state)
{
	struct fixture *fx = *state;
	int status = SIGKILL;

	for (nth = 1; status != 0; nth++) {
		scoped_free uint8_t *data = random_bytes(MIB, 1);

		fixture_wipe(fx);
		fixture_reopen(fx, STORE_WRITE);
		log_large_changes(fx, data);
		fixture_close(fx);

		fault_arm(nth, ENOSPC);
		(void)store_open(fx->dir_fd, STORE_WRITE, &fx->store, &fx->err);
		const bool fired = fault_disarm();
		fixture_close(fx);
		status = fixture_in_child(fx, recover_until_killed) | fired;

		fixture_reopen(fx, STORE_WRITE);
		scoped_body *body = open_file_body(fx->store, store_revision(fx->store), 3);
		assert_body(body, data, MIB);
	}
	assert_true(nth > 10);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		STORE_TEST(all_that_a_checkpoint_would_save_is_replayed),
		STORE_TEST(records_from_before_a_checkpoint_are_not_replayed),
		STORE_TEST(a_torn_last_record_is_dropped_and_any_other_is_damage),
		STORE_TEST(a_changed_byte_in_the_last_record_is_damage),
		STORE_TEST(what_the_log_cannot_give_back_takes_a_checkpoint),
		STORE_TEST(the_log_is_bounded),
		STORE_TEST(a_recovery_can_be_killed_or_fail_anywhere),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
