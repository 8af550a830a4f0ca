/* Large bodies: what a clone shares, what comes back when one ends, and what damage does. */
#include <fcntl.h>
#include <string.h>

#include "base/fault.h"
#include "base/io.h"
#include "base/path.h"
#include "overlay/store/history.h"
#include "tests/unit/store/fixture.h"

#define CHUNK (128 * KIB)
#define SIZE (4 * MIB + 100)
#define ID 2

/* Its blocks, and a few for the filesystem's own use. */
static void assert_takes(struct fixture *fx, uint64_t bytes)
{
	assert_in_range(fixture_disk_bytes(fx, "file-"), bytes, bytes + bytes / 50 + 16 * KIB);
}

static uint8_t *put_large(struct fixture *fx)
{
	uint8_t *data = random_bytes(2 * SIZE, 1);
	scoped_body *body = NULL;

	assert_ok(body_from_bytes(fx->store, data, SIZE, &body));
	put_file(fx, ID, body);
	return data;
}

static uint64_t take_snapshot(struct fixture *fx, const char *name)
{
	const uint64_t revision = fixture_freeze(fx);

	assert_ok(store_set_snapshot(fx->store, name, revision, &fx->err));
	store_thaw(fx->store, revision);
	return revision;
}

static struct body *put_clone(struct fixture *fx)
{
	scoped_body *old = open_file_body(fx->store, store_revision(fx->store), ID);
	struct body *clone;

	assert_true(body_is_frozen(old));
	assert_ok(body_clone(fx->store, old, body_size(old), &clone));
	put_file(fx, ID, clone);
	return clone;
}

static void assert_content(struct store *store, uint64_t revision, const void *data, size_t size)
{
	scoped_body *body = open_file_body(store, revision, ID);

	assert_body(body, data, size);
}

static void appending_after_each_snapshot_copies_only_the_last_chunk(void **state)
{
	struct fixture *fx = *state;
	scoped_free uint8_t *data = put_large(fx);
	uint64_t revisions[20];

	for (size_t i = 0; i < 20; i++) {
		revisions[i] = take_snapshot(fx, (char[]){ (char)('a' + i), '\0' });

		scoped_body *body = put_clone(fx);
		assert_ok(body_write(body, data + SIZE + i, 1, SIZE + i));
		assert_in_range(body_blocks(body) * 512, SIZE, SIZE + CHUNK);
	}
	fixture_checkpoint(fx);
	assert_takes(fx, SIZE + KIB * 4 * 20);

	fixture_reopen(fx, STORE_READ);
	for (size_t i = 0; i < 20; i++)
		assert_content(fx->store, revisions[i], data, SIZE + i);
}

/* STORE4, where the lender ends first and where it ends last. */
static void chunks_that_nothing_uses_come_back(void **state)
{
	struct fixture *fx = *state;
	scoped_free uint8_t *data = put_large(fx);

	take_snapshot(fx, "s");
	scoped_body *body = put_clone(fx);
	assert_ok(body_write(body, data, MIB, 0));
	fixture_checkpoint(fx);
	assert_takes(fx, SIZE + MIB);

	assert_ok(store_drop_snapshot(fx->store, "s", &fx->err));
	assert_takes(fx, SIZE);
	assert_ok(body_write(body, data + 2 * MIB, MIB, 2 * MIB));
	fixture_checkpoint(fx);
	assert_takes(fx, SIZE);
	assert_body(body, data, SIZE);

	assert_ok(body_write(body, data, SIZE, 0));
	fixture_checkpoint(fx);
	assert_int_equal(fixture_bytes(fx, "file-"), SIZE);
}

static void a_handle_keeps_what_it_borrows_and_a_crash_does_not(void **state)
{
	struct fixture *fx = *state;
	scoped_free uint8_t *data = put_large(fx);

	store_thaw(fx->store, fixture_freeze(fx));
	struct body *nameless = put_clone(fx);
	batch_free(take_ptr(fx->batch));
	assert_ok(batch_drop_node(fixture_batch(fx), ID));
	fixture_checkpoint(fx);
	fixture_checkpoint(fx);
	assert_body(nameless, data, SIZE);

	body_close(nameless);
	fault_arm(1, ENOMEM); /* of removing the handle's own file */
	fixture_close(fx);
	assert_true(fault_disarm());
	fixture_reopen(fx, STORE_WRITE);
	assert_int_equal(fixture_bytes(fx, "file-"), 0);
}

/* SNAP3 */
static void a_fork_keeps_the_chunks_that_its_source_lets_go(void **state)
{
	struct fixture *fx = *state;
	scoped_free uint8_t *data = put_large(fx), *other = random_bytes(MIB, 2);
	struct store *fork;

	take_snapshot(fx, "s");
	scoped_body *body = put_clone(fx);
	assert_ok(body_write(body, data + 5, 10, 5));
	const uint64_t revision = fixture_freeze(fx);
	assert_ok(mkdirat(fx->dir_fd, "fork", 0700));
	scoped_fd fork_fd = path_open(fx->dir_fd, "fork", O_RDONLY | O_DIRECTORY, 0);
	assert_ok(store_fork(fx->store, revision, NULL, fork_fd, &fx->err));
	store_thaw(fx->store, revision);

	body_close(take_ptr(body));
	body = put_clone(fx);
	assert_ok(body_write(body, other, MIB, MIB));
	fixture_checkpoint(fx);
	assert_ok(store_drop_snapshot(fx->store, "s", &fx->err));

	assert_ok(store_open(fork_fd, STORE_WRITE, &fork, &fx->err));
	assert_content(fork, store_revision(fork), data, SIZE);
	store_close(fork);
}

static void flip(struct fixture *fx, const char *name, uint64_t offset)
{
	scoped_fd fd = path_open(fx->dir_fd, name, O_RDWR, 0);
	uint8_t byte;

	assert_int_equal(io_read_at(fd, &byte, 1, offset), 1);
	assert_ok(io_write_at(fd, &(uint8_t){ byte ^ 0x10 }, 1, offset));
}

static int copy_out(struct fixture *fx, struct body *body)
{
	scoped_fd fd = openat(fx->dir_fd, ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600);

	return body_copy_to_file(body, fd);
}

/* STORE5: in data, in a hole, in the last block, and after the chunk has moved to another file. */
static void a_changed_byte_is_never_read_copied_or_summed_afresh(void **state)
{
	static const uint64_t offsets[] = { 0, CHUNK + 4095, 2 * MIB + 7, SIZE - 1 };
	struct fixture *fx = *state;
	char byte;

	for (size_t i = 0; i < sizeof(offsets) / sizeof(*offsets); i++) {
		const uint64_t at = offsets[i];
		scoped_body *body = NULL;

		fixture_wipe(fx);
		fixture_reopen(fx, STORE_WRITE);
		scoped_free uint8_t *data = random_bytes(MIB, 1);
		assert_ok(body_from_bytes(fx->store, data, MIB, &body));
		assert_ok(body_write(body, data, 1000, SIZE - 1000));
		put_file(fx, ID, body);
		fixture_freeze(fx);
		assert_ok(copy_out(fx, body));

		flip(fx, "file-1", at);
		assert_int_equal(body_read(body, &byte, 1, at), -EBADMSG);
		assert_int_equal(body_read(body, &byte, 1, 3 * MIB), 1);
		assert_int_equal(copy_out(fx, body), -EBADMSG);

		scoped_body *clone = put_clone(fx);
		assert_int_equal(body_write(clone, "x", 1, at ^ 1), -EBADMSG);
		assert_int_equal(body_read(clone, &byte, 1, at), -EBADMSG);
		assert_ok(body_write(clone, data, 4 * KIB, at - at % (4 * KIB)));
		assert_ok(copy_out(fx, clone));
	}
}

static void overwrite_and_crash(struct fixture *fx)
{
	scoped_free uint8_t *data = random_bytes(SIZE, 1);
	struct body *bodies[2];

	fixture_reopen(fx, STORE_WRITE);
	for (uint64_t i = 0; i < 2; i++) {
		assert_ok(body_from_bytes(fx->store, data, SIZE, &bodies[i]));
		put_file(fx, ID + i, bodies[i]);
	}
	fixture_checkpoint(fx);
	assert_ok(body_write(bodies[0], &(uint8_t){ (uint8_t)~data[MIB] }, 1, MIB));
	assert_ok(body_write(bodies[1], "appended", 8, SIZE));
}

/* LARGE3 */
static void a_crash_excuses_only_the_file_that_was_being_overwritten(void **state)
{
	struct fixture *fx = *state;
	scoped_free uint8_t *data = random_bytes(SIZE, 1);
	char byte;

	fixture_close(fx);
	assert_int_equal(fixture_in_child(fx, overwrite_and_crash), 0);
	flip(fx, "file-2", MIB);
	assert_true(store_needs_recovery(fx->dir_fd));
	fixture_reopen(fx, STORE_WRITE);
	assert_int_equal(faccessat(fx->dir_fd, "overwriting-1", F_OK, 0), -1);
	fixture_reopen(fx, STORE_READ);

	data[MIB] = (uint8_t)~data[MIB];
	assert_content(fx->store, store_revision(fx->store), data, SIZE);

	scoped_body *appended = open_file_body(fx->store, store_revision(fx->store), ID + 1);
	assert_int_equal(body_read(appended, &byte, 1, SIZE - 1), 1);
	assert_int_equal(body_read(appended, &byte, 1, MIB), -EBADMSG);
}

/* Each block is then old or new, and none has a sum that does not fit it. */
static void a_change_that_fails_leaves_the_body_readable(void **state)
{
	struct fixture *fx = *state;
	scoped_free uint8_t *data = put_large(fx), *other = random_bytes(MIB, 2);
	scoped_body *body = NULL;

	take_snapshot(fx, "s");
	body = put_clone(fx);
	fixture_checkpoint(fx);
	fault_arm(2, ENOSPC); /* the marker, by when the sums are set */
	assert_int_equal(body_write(body, other, MIB, 100), -ENOSPC);
	assert_true(fault_disarm());
	assert_body(body, data, SIZE);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		STORE_TEST(appending_after_each_snapshot_copies_only_the_last_chunk),
		STORE_TEST(chunks_that_nothing_uses_come_back),
		STORE_TEST(a_handle_keeps_what_it_borrows_and_a_crash_does_not),
		STORE_TEST(a_fork_keeps_the_chunks_that_its_source_lets_go),
		STORE_TEST(a_changed_byte_is_never_read_copied_or_summed_afresh),
		STORE_TEST(a_crash_excuses_only_the_file_that_was_being_overwritten),
		STORE_TEST(a_change_that_fails_leaves_the_body_readable),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
