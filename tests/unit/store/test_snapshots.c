/* SNAP2: automatic snapshots by the thousand. Our fstatvfs() replaces the library's. */
#include <inttypes.h>
#include <sys/statvfs.h>

#include "overlay/store/history.h"
#include "tests/unit/store/fixture.h"

#define GIB ((uint64_t)1 << 30)

static uint64_t disk_bytes = 1000 * GIB, free_bytes = 500 * GIB;

int fstatvfs(maybe_unused int fildes, struct statvfs *buf)
{
	*buf = (struct statvfs){ .f_frsize = KIB,
				 .f_blocks = disk_bytes / KIB,
				 .f_bavail = free_bytes / KIB };
	return 0;
}

static bool is_kept(struct fixture *fx, const char *prefix, uint64_t revision)
{
	char name[64];

	(void)snprintf(name, sizeof(name), "%s%" PRIu64, prefix, revision);
	return store_get_snapshot(fx->store, name, &revision) == 0;
}

static void put_number(struct fixture *fx, unsigned number)
{
	char text[16];

	(void)snprintf(text, sizeof(text), "%u", number);
	put_text(fx, 2, text);
}

static int add_child(const struct entry_row *entry, void *sum)
{
	*(uint64_t *)sum += entry->child;
	return 0;
}

static void a_listing_finds_its_version_among_many(void **state)
{
	struct fixture *fx = *state;
	uint64_t steps[100];

	for (uint64_t i = 0; i < 100; i++) {
		assert_ok(batch_put_entry(fixture_batch(fx),
					  &(struct entry_row){ 1, .child = i + 1, .name = "a" }));
		assert_ok(batch_put_entry(
			fixture_batch(fx),
			&(struct entry_row){ 1, .child = 1000 * (i + 1), .name = "b" }));
		steps[i] = fixture_hold_step(fx);
	}
	fixture_checkpoint(fx);
	for (uint64_t i = 0; i < 100; i++) {
		uint64_t sum = 0;

		assert_ok(store_list_entries(fx->store, steps[i], 1, add_child, &sum));
		assert_int_equal(sum, 1001 * (i + 1));
	}
}

static void the_oldest_of_too_many_steps_go(void **state)
{
	const unsigned count = STEP_SNAPSHOTS_KEPT + STEP_SNAPSHOTS_KEPT / 10 + 1;
	struct fixture *fx = *state;
	uint64_t last = 0;

	for (unsigned i = 1; i <= count; i++) {
		put_number(fx, i);
		last = fixture_hold_step(fx);
		if (i % 5000 == 0)
			fixture_checkpoint(fx);
	}
	fixture_checkpoint(fx);

	const uint64_t oldest = last - STEP_SNAPSHOTS_KEPT + 1;
	assert_false(is_kept(fx, STEP_SNAPSHOT_PREFIX, oldest - 1));
	assert_text(fx->store, oldest - 1, 2, NULL);
	assert_true(is_kept(fx, STEP_SNAPSHOT_PREFIX, oldest));
	assert_text(fx->store, oldest, 2, "3002");
}

static void put_megabyte(struct fixture *fx, uint64_t id)
{
	scoped_free uint8_t *data = random_bytes(MIB, store_revision(fx->store));
	scoped_body *body = NULL;

	assert_ok(body_from_bytes(fx->store, data, MIB, &body));
	put_file(fx, id, body);
}

/* They may keep an eighth of this disk: 8 MiB. */
static void they_are_bounded_by_size_but_for_the_latest_run(void **state)
{
	struct fixture *fx = *state;
	uint64_t steps[30];

	disk_bytes = free_bytes = 64 * MIB;
	put_megabyte(fx, 2);
	const uint64_t named = fixture_freeze(fx);
	assert_ok(store_set_snapshot(fx->store, "mine", named, &fx->err));
	store_promise_snapshot(fx->store, named, "earlier");
	put_megabyte(fx, 2);
	const uint64_t run = fixture_freeze(fx);
	store_promise_snapshot(fx->store, run, "latest");

	for (size_t i = 0; i < 30; i++) {
		put_megabyte(fx, 2);
		steps[i] = fixture_hold_step(fx);
		fixture_checkpoint(fx);
	}
	assert_in_range(fixture_disk_bytes(fx, "file-"), 9 * MIB, 12 * MIB);
	assert_false(is_kept(fx, RUN_SNAPSHOT_PREFIX, named));
	assert_false(is_kept(fx, STEP_SNAPSHOT_PREFIX, steps[15]));
	assert_true(is_kept(fx, STEP_SNAPSHOT_PREFIX, steps[24]));
	assert_true(is_kept(fx, RUN_SNAPSHOT_PREFIX, run));
	assert_ok(store_get_snapshot(fx->store, "mine", &steps[0]));
}

static void what_they_share_with_the_present_does_not_count(void **state)
{
	struct fixture *fx = *state;
	scoped_free uint8_t *data = random_bytes(MIB, 1);
	scoped_body *body = NULL;
	uint64_t first = 0;

	disk_bytes = free_bytes = 64 * MIB;
	for (size_t i = 0; i < 20; i++) {
		scoped_body *old = take_ptr(body);

		assert_ok(body_clone(fx->store, old, body_size(old), &body));
		assert_ok(body_write(body, data, MIB, i * MIB));
		put_file(fx, 2, body);
		const uint64_t step = fixture_hold_step(fx);
		first = first ?: step;
		fixture_checkpoint(fx);
	}
	assert_true(is_kept(fx, STEP_SNAPSHOT_PREFIX, first));
}

static void the_last_of_the_disk_is_left_to_the_host(void **state)
{
	static const struct {
		uint64_t disk, free;
		int result;
	} cases[] = {
		{ 1000 * GIB, 4 * GIB, -ENOSPC },
		{ 1000 * GIB, 4 * GIB + 20 * MIB, 0 },
		{ 20 * GIB, GIB, -ENOSPC },
		{ 20 * GIB, GIB + 20 * MIB, 0 },
	};
	struct fixture *fx = *state;

	for (size_t i = 0; i < sizeof(cases) / sizeof(*cases); i++) {
		scoped_body *body = NULL;

		disk_bytes = cases[i].disk;
		free_bytes = cases[i].free;
		fixture_reopen(fx, STORE_WRITE);
		assert_int_equal(body_from_bytes(fx->store, "x", 1, &body), cases[i].result);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		STORE_TEST(a_listing_finds_its_version_among_many),
		STORE_TEST(the_oldest_of_too_many_steps_go),
		STORE_TEST(they_are_bounded_by_size_but_for_the_latest_run),
		STORE_TEST(what_they_share_with_the_present_does_not_count),
		STORE_TEST(the_last_of_the_disk_is_left_to_the_host),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
