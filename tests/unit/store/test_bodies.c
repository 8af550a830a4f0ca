#include <fcntl.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/io.h"
#include "tests/unit/store/fixture.h"

static struct body *random_body(struct fixture *fx, size_t size, uint64_t seed)
{
	scoped_free uint8_t *data = random_bytes(size, seed);
	struct body *body;

	assert_ok(body_from_bytes(fx->store, data, size, &body));
	return body;
}

static void put_random(struct fixture *fx, uint64_t id, size_t size)
{
	struct body *body = random_body(fx, size, id);

	put_file(fx, id, body);
	body_close(body);
}

static void assert_random(struct body *body, size_t size, uint64_t seed)
{
	scoped_free uint8_t *data = random_bytes(size, seed);

	assert_body(body, data, size);
}

static void short_lived_files_never_reach_the_disk(void **state)
{
	struct fixture *fx = *state;

	for (unsigned i = 0; i < 1000; i++)
		body_close(random_body(fx, 10 * KIB, i));
	fixture_checkpoint(fx);
	assert_int_equal(fixture_bytes(fx, "pack-") + fixture_bytes(fx, "file-"), 0);
}

static void holes_stay_holes_past_four_gib(void **state)
{
	struct fixture *fx = *state;
	const uint64_t far = (uint64_t)5 << 30;
	struct body *body, *copy;
	char byte = 1;

	assert_ok(body_create(fx->store, &body));
	assert_ok(body_write(body, "x", 1, far));
	assert_ok(body_clone(fx->store, body, far + MIB, &copy));
	assert_in_range(body_blocks(copy), 1, 4096);
	assert_int_equal(body_seek(copy, 0, SEEK_DATA), far);
	assert_int_equal(body_seek(copy, far + MIB, SEEK_HOLE), -ENXIO);
	assert_int_equal(body_read(copy, &byte, 1, far), 1);
	assert_int_equal(byte, 'x');
	assert_int_equal(body_write(body, "x", 1, INT64_MAX), -EFBIG);
	body_close(body);
	body_close(copy);
}

/* STORE4 */
static void an_open_body_outlives_its_rows(void **state)
{
	struct fixture *fx = *state;
	struct body *body = random_body(fx, MIB, 1);

	put_file(fx, 2, body);
	fixture_checkpoint(fx);
	assert_ok(batch_drop_node(fixture_batch(fx), 2));
	fixture_checkpoint(fx);
	assert_random(body, MIB, 1);

	body_close(body);
	fixture_checkpoint(fx);
	assert_int_equal(fixture_bytes(fx, "file-"), 0);
}

static void drop_all_but_every_tenth(struct fixture *fx, uint64_t count)
{
	for (uint64_t id = 1; id <= count; id++)
		if (id % 10 != 0)
			assert_ok(batch_drop_node(fixture_batch(fx), id));
	fixture_checkpoint(fx);
}

/* Opens a body, lets the parent compact its pack away, and only then reads. */
static void read_across_compaction(struct fixture *fx, int peer)
{
	char byte;

	setenv("CMOCKA_TEST_ABORT", "1", 1);
	fixture_reopen(fx, STORE_READ);
	struct body *body = open_file_body(fx->store, store_revision(fx->store), 10);
	assert_ok(io_write(peer, "", 1));
	assert_int_equal(io_read(peer, &byte, 1), 1);
	assert_random(body, 50 * KIB, 10);
	_exit(0);
}

static void compaction_frees_space_and_disturbs_no_reader(void **state)
{
	struct fixture *fx = *state;
	int pair[2], status;
	char byte;

	for (uint64_t id = 1; id <= 200; id++)
		put_random(fx, id, 50 * KIB);
	fixture_checkpoint(fx);
	fixture_close(fx);

	assert_ok(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair));
	pid_t child = fork();
	close_fd_at(&pair[child == 0 ? 0 : 1]);
	if (child == 0)
		read_across_compaction(fx, pair[1]);
	assert_int_equal(io_read(pair[0], &byte, 1), 1);

	fixture_reopen(fx, STORE_WRITE);
	struct body *unlinked = open_file_body(fx->store, store_revision(fx->store), 7);
	drop_all_but_every_tenth(fx, 200);
	assert_in_range(fixture_bytes(fx, "pack-"), MIB, 2 * MIB);
	assert_random(unlinked, 50 * KIB, 7);
	body_close(unlinked);

	assert_ok(io_write(pair[0], "", 1));
	assert_int_equal(waitpid(child, &status, 0), child);
	assert_int_equal(status, 0);
	close_fd_at(&pair[0]);
}

static void garbage_from_many_short_runs_is_reclaimed(void **state)
{
	struct fixture *fx = *state;

	for (unsigned run = 0; run < 12; run++) {
		for (uint64_t id = 1; id <= 10; id++)
			put_random(fx, id, 100 * KIB);
		fixture_checkpoint(fx);
		fixture_reopen(fx, STORE_WRITE);
	}
	assert_in_range(fixture_bytes(fx, "pack-"), 1000 * KIB, 6 * MIB);
}

static void the_quota_refuses_and_deleting_makes_room(void **state)
{
	struct fixture *fx = *state;
	scoped_free uint8_t *data = random_bytes(MIB, 0);
	struct statvfs room;
	struct body *body;
	uint64_t count = 0;

	store_set_quota(fx->store, 2 * MIB);
	put_random(fx, 1000, MIB);
	assert_false(store_hit_quota(fx->store));
	while (body_from_bytes(fx->store, data, 10 * KIB, &body) == 0) {
		put_file(fx, ++count, body);
		body_close(body);
	}
	assert_in_range(count, 90, 102);
	assert_true(store_hit_quota(fx->store));
	assert_int_equal(body_from_bytes(fx->store, data, 500 * KIB, &body), -ENOSPC);
	fixture_checkpoint(fx);
	assert_ok(store_statfs(fx->store, &room));
	assert_int_equal(room.f_blocks * room.f_frsize, 2 * MIB);
	assert_in_range(room.f_bavail * room.f_frsize, 0, 20 * KIB);

	store_waive_limits(fx->store);
	body_close(random_body(fx, 30 * KIB, 0));
	store_restore_limits(fx->store);
	assert_int_equal(body_from_bytes(fx->store, data, 500 * KIB, &body), -ENOSPC);
	drop_all_but_every_tenth(fx, count);
	assert_ok(body_from_bytes(fx->store, data, 500 * KIB, &body));
	body_close(body);
}

static void use_many_files_with_few_descriptors(struct fixture *fx)
{
	const size_t count = 300;
	struct body *bodies[300];

	assert_ok(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 256, 256 }));
	fixture_reopen(fx, STORE_WRITE);
	for (size_t i = 0; i < count; i++) {
		assert_ok(body_create(fx->store, &bodies[i]));
		assert_ok(body_write(bodies[i], &i, sizeof(i), MIB));
	}
	for (size_t i = 0, found; i < count; i++) {
		assert_int_equal(body_read(bodies[i], &found, sizeof(found), MIB), sizeof(found));
		assert_int_equal(found, i);
	}
}

static void descriptors_are_bounded_and_orphans_removed(void **state)
{
	struct fixture *fx = *state;

	fixture_close(fx);
	assert_int_equal(fixture_in_child(fx, use_many_files_with_few_descriptors), 0);
	assert_true(fixture_bytes(fx, "file-") > 0);
	fixture_reopen(fx, STORE_WRITE);
	assert_int_equal(fixture_bytes(fx, "file-"), 0);
}

static void change_lengths_and_crash(struct fixture *fx)
{
	scoped_free uint8_t *data = random_bytes(MIB, 0);
	struct body *bodies[3];

	fixture_reopen(fx, STORE_WRITE);
	for (uint64_t i = 0; i < 3; i++) {
		bodies[i] = random_body(fx, MIB, i);
		put_file(fx, i + 1, bodies[i]);
	}
	fixture_checkpoint(fx);
	assert_ok(body_truncate(bodies[0], 0));
	assert_ok(body_write(bodies[0], data, MIB / 2, 0));
	assert_ok(body_truncate(bodies[1], MIB / 2));
	assert_ok(body_write(bodies[2], data, MIB, MIB));
}

/* LARGE1, LARGE2 */
static void a_crash_leaves_large_bodies_whole_and_nothing_stale(void **state)
{
	struct fixture *fx = *state;
	static const char zeros[4096];
	char found[sizeof(zeros)];

	fixture_close(fx);
	assert_int_equal(fixture_in_child(fx, change_lengths_and_crash), 0);
	fixture_reopen(fx, STORE_WRITE);
	for (uint64_t i = 0; i < 3; i++) {
		struct body *body = open_file_body(fx->store, store_revision(fx->store), i + 1);

		assert_random(body, MIB, i);
		assert_ok(body_truncate(body, 2 * MIB));
		assert_int_equal(body_read(body, found, sizeof(found), MIB), sizeof(found));
		assert_memory_equal(found, zeros, sizeof(zeros));
		body_close(body);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		STORE_TEST(short_lived_files_never_reach_the_disk),
		STORE_TEST(holes_stay_holes_past_four_gib),
		STORE_TEST(an_open_body_outlives_its_rows),
		STORE_TEST(compaction_frees_space_and_disturbs_no_reader),
		STORE_TEST(garbage_from_many_short_runs_is_reclaimed),
		STORE_TEST(the_quota_refuses_and_deleting_makes_room),
		STORE_TEST(descriptors_are_bounded_and_orphans_removed),
		STORE_TEST(a_crash_leaves_large_bodies_whole_and_nothing_stale),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
