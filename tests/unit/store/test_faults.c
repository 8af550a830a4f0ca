/* STORE1: wherever a checkpoint fails or is killed, the layer is as it was before or after. */
#include <string.h>
#include <sys/wait.h>

#include "base/fault.h"
#include "tests/unit/store/fixture.h"

#define FILES 48
#define LARGE_ID (FILES + 1)

static unsigned nth;

static size_t size_of(uint64_t id)
{
	return id == LARGE_ID ? 300 * KIB : 120 * KIB;
}

/* Round 2 keeps only every sixth file, which makes its checkpoint compact the pack. */
static bool exists(unsigned round, uint64_t id)
{
	return round == 1 || (round == 2 && (id % 6 == 0 || id == LARGE_ID));
}

static uint64_t seed_of(unsigned round, uint64_t id)
{
	return id == LARGE_ID || id == FILES ? round * UINT64_C(1000) + id : id;
}

static int put_content(struct fixture *fx, unsigned round, uint64_t id)
{
	scoped_free uint8_t *data = random_bytes(size_of(id), seed_of(round, id));
	scoped_body *body = NULL;

	int r = body_from_bytes(fx->store, data, size_of(id), &body);
	if (r == 0)
		put_file(fx, id, body);
	return r;
}

static int play(struct fixture *fx, unsigned round)
{
	int r = 0;

	for (uint64_t id = 1; r == 0 && id <= LARGE_ID; id++) {
		if (!exists(round, id))
			r = batch_drop_node(fixture_batch(fx), id);
		else if (round == 1 || seed_of(round, id) != id)
			r = put_content(fx, round, id);
	}
	return r < 0 ? r : fixture_try_checkpoint(fx);
}

static unsigned round_on_disk(struct fixture *fx)
{
	struct node_row node;

	fixture_reopen(fx, STORE_WRITE);
	uint64_t revision = store_revision(fx->store);
	unsigned round = store_get_node(fx->store, revision, LARGE_ID, &node) < 0 ? 0
			 : store_get_node(fx->store, revision, 1, &node) == 0	  ? 1
										  : 2;

	for (uint64_t id = 1; id <= LARGE_ID; id++) {
		if (!exists(round, id)) {
			assert_text(fx->store, revision, id, NULL);
			continue;
		}

		scoped_free uint8_t *data = random_bytes(size_of(id), seed_of(round, id));
		scoped_body *body = open_file_body(fx->store, revision, id);
		assert_body(body, data, size_of(id));
	}
	return round;
}

/* The many appends of round 1 are all alike. */
static unsigned next_point(unsigned point)
{
	return point == 2 ? FILES - 2 : point + 1;
}

static void a_failed_checkpoint_can_be_tried_again(void **state)
{
	struct fixture *fx = *state;
	bool fired = true;

	for (nth = 1; fired; nth = next_point(nth)) {
		fixture_wipe(fx);
		fixture_reopen(fx, STORE_WRITE);
		fault_arm(nth, ENOMEM);
		for (unsigned round = 1; round <= 2; round++) {
			int r = play(fx, round);

			assert_true(r == 0 || r == -ENOMEM);
			assert_ok(r < 0 ? play(fx, round) : 0);
		}
		fired = fault_disarm();
		assert_int_equal(round_on_disk(fx), 2);
		assert_int_equal(fixture_bytes(fx, "file-"), size_of(LARGE_ID));
	}
	assert_true(nth > FILES + 20);
	assert_in_range(fixture_bytes(fx, "pack-"), 0, 2 * MIB);
}

static void play_until_killed(struct fixture *fx)
{
	fixture_reopen(fx, STORE_WRITE);
	fault_arm(nth, FAULT_KILL);
	assert_ok(play(fx, 1));
	assert_ok(play(fx, 2));
}

static void a_kill_leaves_a_whole_checkpoint_and_no_orphan(void **state)
{
	struct fixture *fx = *state;
	unsigned last = 0, seen = 0;
	int status = SIGKILL;

	for (nth = 1; status != 0; nth = next_point(nth)) {
		fixture_wipe(fx);
		status = fixture_in_child(fx, play_until_killed);
		assert_true(status == 0 || WTERMSIG(status) == SIGKILL);

		unsigned round = round_on_disk(fx);
		assert_true(round >= last);
		assert_int_equal(fixture_bytes(fx, "file-"), round > 0 ? size_of(LARGE_ID) : 0);
		last = round;
		seen |= 1U << round;
	}
	assert_int_equal(seen, 7);
}

/* The kernel reports lost writes once: a second sync would succeed, and vouch for nothing. */
static void an_io_error_in_a_sync_is_final(void **state)
{
	struct fixture *fx = *state;

	put_text(fx, 1, "durable");
	fixture_checkpoint(fx);
	put_text(fx, 1, "lost");
	fault_arm(2, EIO); /* after the append */
	assert_int_equal(fixture_try_checkpoint(fx), -EIO);
	assert_true(fault_disarm());
	assert_int_equal(fixture_try_checkpoint(fx), -EIO);

	fixture_reopen(fx, STORE_READ);
	assert_text(fx->store, store_revision(fx->store), 1, "durable");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		STORE_TEST(a_failed_checkpoint_can_be_tried_again),
		STORE_TEST(a_kill_leaves_a_whole_checkpoint_and_no_orphan),
		STORE_TEST(an_io_error_in_a_sync_is_final),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
