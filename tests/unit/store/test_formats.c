/* Layers as each format has them, and the way from format 1 to the present one. */
#include <fcntl.h>
#include <sys/wait.h>

#include "base/fault.h"
#include "base/io.h"
#include "base/path.h"
#include "overlay/store/history.h"
#include "tests/unit/store/sample.h"

#define FAR (200 * KIB)

static unsigned nth;

static void assert_format(int dir_fd, const char *line)
{
	scoped_fd fd = path_open(dir_fd, "rows/format", O_RDONLY, 0);
	scoped_buffer text = { 0 };

	assert_ok(io_read_all(fd, SIZE_MAX, &text));
	assert_string_equal(text.data, line);
}

/* Changes the large file's first byte for a while. */
static bool notices_a_changed_byte(struct fixture *fx, struct store *store)
{
	scoped_fd fd = path_open(fx->dir_fd, "file-1", O_WRONLY, 0);
	scoped_body *body = open_file_body(store, store_revision(store), LARGE);
	char byte;

	assert_ok(io_write_at(fd, "x", 1, 0));
	const ssize_t n = body_read(body, &byte, 1, 0);
	assert_ok(io_write_at(fd, "", 1, 0));
	return n == -EBADMSG;
}

static void assert_migrates(struct fixture *fx)
{
	fixture_reopen(fx, STORE_WRITE);
	assert_format(fx->dir_fd, "scratchfs layer 2\nscratchfs layer 2\n");
	assert_whole_sample(fx);
	assert_true(notices_a_changed_byte(fx, fx->store));
}

static void format_1_is_read_as_it_is_and_converted_by_a_writer(void **state)
{
	struct fixture *fx = *state;

	sample_install(fx, "format-1");
	assert_whole_sample(fx);
	assert_format(fx->dir_fd, "scratchfs layer 1\n");
	assert_false(notices_a_changed_byte(fx, fx->store));
	assert_migrates(fx);

	fixture_reopen(fx, STORE_WRITE);
	assert_true(store_new_node_id(fx->store) > SMALL);
	put_text(fx, SMALL, "third");
	assert_ok(batch_drop_node(fixture_batch(fx), LARGE));
	fixture_checkpoint(fx);
	assert_text(fx->store, store_revision(fx->store), SMALL, "third");
	assert_ok(store_drop_snapshot(fx->store, "before", &fx->err));
	assert_int_equal(fixture_bytes(fx, "file-"), 0);
}

static void a_fork_of_format_1_is_converted_in_its_turn(void **state)
{
	struct fixture *fx = *state;
	struct store *fork;

	sample_install(fx, "format-1");
	fixture_reopen(fx, STORE_READ);
	assert_ok(mkdirat(fx->dir_fd, "fork", 0700));
	scoped_fd fork_fd = path_open(fx->dir_fd, "fork", O_RDONLY | O_DIRECTORY, 0);
	assert_ok(store_fork(fx->store, store_revision(fx->store), "before", fork_fd, &fx->err));

	assert_ok(store_open(fork_fd, STORE_WRITE, &fork, &fx->err));
	assert_text(fork, store_revision(fork), SMALL, "first");
	assert_true(notices_a_changed_byte(fx, fork));
	store_close(fork);
	assert_migrates(fx);
}

static void a_file_that_was_lost_in_format_1_costs_only_itself(void **state)
{
	struct fixture *fx = *state;
	char byte;

	sample_install(fx, "format-1");
	assert_ok(unlinkat(fx->dir_fd, "file-1", 0));
	fixture_reopen(fx, STORE_WRITE);
	assert_text(fx->store, store_revision(fx->store), SMALL, "second");

	scoped_body *body = open_file_body(fx->store, store_revision(fx->store), LARGE);
	assert_int_equal(body_read(body, &byte, 1, 0), -EBADMSG);
}

static void migrate_until_killed(struct fixture *fx)
{
	fault_arm(nth, FAULT_KILL);
	fixture_reopen(fx, STORE_WRITE);
}

static void an_interrupted_migration_loses_nothing(void **state)
{
	static const int codes[] = { FAULT_KILL, ENOSPC, EIO };
	struct fixture *fx = *state;

	for (size_t i = 0; i < sizeof(codes) / sizeof(*codes); i++) {
		bool fired = true;

		for (nth = 1; fired; nth++) {
			sample_install(fx, "format-1");
			if (codes[i] == FAULT_KILL) {
				fired = fixture_in_child(fx, migrate_until_killed) != 0;
			} else {
				fault_arm(nth, codes[i]);
				(void)store_open(fx->dir_fd, STORE_WRITE, &fx->store, &fx->err);
				fired = fault_disarm();
			}
			assert_whole_sample(fx);
			assert_migrates(fx);
		}
		assert_true(nth > 5);
	}
}

/* How format-2/ was made: the sample, a file in two files, and a crash after an fsync. */
static void write_format_2(struct fixture *fx)
{
	scoped_body *first = NULL, *second = NULL;

	sample_write(fx);
	store_thaw(fx->store, fixture_freeze(fx));
	scoped_body *large = open_file_body(fx->store, store_revision(fx->store), LARGE);
	assert_ok(body_clone(fx->store, large, FAR, &first));
	sample_put_large(fx, first);
	store_thaw(fx->store, fixture_freeze(fx));

	assert_ok(body_clone(fx->store, first, FAR, &second));
	assert_ok(body_write(second, "rows, sums", 10, FAR));
	sample_put_large(fx, second);
	assert_false(fixture_sync(fx));
	assert_ok(body_write(second, "logs", 4, FAR));
	assert_true(fixture_sync(fx));
}

static void assert_format_2(struct fixture *fx)
{
	char text[11] = "";

	fixture_reopen(fx, STORE_WRITE);
	assert_whole_sample(fx);

	scoped_body *body = open_file_body(fx->store, store_revision(fx->store), LARGE);
	assert_int_equal(body_read(body, text, sizeof(text), FAR), 10);
	assert_string_equal(text, "logs, sums");
}

static void format_2_opens_with_its_log(void **state)
{
	struct fixture *fx = *state;

	write_format_2(fx);
	assert_format_2(fx);
	sample_install(fx, "format-2");
	assert_format_2(fx);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		STORE_TEST(format_1_is_read_as_it_is_and_converted_by_a_writer),
		STORE_TEST(a_fork_of_format_1_is_converted_in_its_turn),
		STORE_TEST(a_file_that_was_lost_in_format_1_costs_only_itself),
		STORE_TEST(an_interrupted_migration_loses_nothing),
		STORE_TEST(format_2_opens_with_its_log),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
