/* STORE5, and what fsck makes of damage. */
#include <fcntl.h>
#include <string.h>

#include "base/array.h"
#include "base/io.h"
#include "base/path.h"
#include "base/tree.h"
#include "overlay/store/fsck/fsck.h"
#include "overlay/store/layer/internal.h"
#include "tests/unit/store/sample.h"

#define DATA "rows/data.mdb"
#define PAGE 4096

static void write_file(struct fixture *fx, const char *name, const void *data, size_t size,
		       uint64_t offset)
{
	scoped_fd fd = path_open(fx->dir_fd, name, O_WRONLY | O_CREAT, 0600);

	assert_ok(io_write_at(fd, data, size, offset));
}

static void read_file(int dir_fd, const char *name, struct buffer *content)
{
	scoped_fd fd = path_open(dir_fd, name, O_RDONLY, 0);

	assert_ok(io_read_all(fd, SIZE_MAX, content));
}

static void make_sample(struct fixture *fx)
{
	fixture_wipe(fx);
	fixture_reopen(fx, STORE_WRITE);
	sample_write(fx);
	fixture_close(fx);
}

static void repair(struct fixture *fx)
{
	scoped_fsck_report report = { 0 };

	fixture_close(fx);
	if (fsck_repair(fx->dir_fd, &report, &fx->err) < 0)
		fail_msg("%s", fx->err.message);
	fixture_reopen(fx, STORE_WRITE);
	fixture_checkpoint(fx);
	assert_clean(fx);
}

static void assert_tree_has(struct fixture *fx, const char *lines)
{
	scoped_buffer text = { 0 };

	assert_ok(sample_describe(fx->store, store_revision(fx->store), &text));
	if (!strstr(text.data, lines))
		fail_msg("no\n%sin\n%s", lines, text.data);
}

static void a_newer_format_is_refused_and_left_alone(void **state)
{
	struct fixture *fx = *state;
	scoped_fsck_report report = { 0 };

	make_sample(fx);
	write_file(fx, "rows/format", "3", 1, strlen("scratchfs layer "));
	assert_int_equal(store_open(fx->dir_fd, STORE_WRITE, &fx->store, &fx->err), -EBADMSG);
	write_file(fx, "rows/format", "3", 1, strlen("scratchfs layer 3\nscratchfs layer "));
	assert_int_equal(store_open(fx->dir_fd, STORE_WRITE, &fx->store, &fx->err),
			 -EPROTONOSUPPORT);
	assert_non_null(strstr(fx->err.message, "newer format 3"));
	assert_int_equal(fsck_repair(fx->dir_fd, &report, &fx->err), -EPROTONOSUPPORT);

	write_file(fx, "rows/format", "2", 1, strlen("scratchfs layer "));
	write_file(fx, "rows/format", "2", 1, strlen("scratchfs layer 2\nscratchfs layer "));
	assert_whole_sample(fx);
}

/* Says whether the damage was noticed. If it was not, it must not matter. */
static bool is_refused(struct fixture *fx, enum store_access access)
{
	int r = store_open(fx->dir_fd, access, &fx->store, &fx->err);

	if (r < 0) {
		assert_int_equal(r, -EBADMSG);
		return true;
	}
	assert_tree(fx, sample_description);
	fixture_close(fx);
	return false;
}

static void a_changed_byte_anywhere_is_refused_or_harmless(void **state)
{
	struct fixture *fx = *state;
	scoped_buffer good = { 0 };
	uint64_t random = 1;
	size_t refused = 0;

	make_sample(fx);
	read_file(fx->dir_fd, DATA, &good);
	for (size_t at = 0; at < good.size; at += at % PAGE < 160 ? 1 : 13) {
		char changed = (char)(good.data[at] ^ (1 << next_random(&random) % 8));

		write_file(fx, DATA, &changed, 1, at);
		refused += is_refused(fx, STORE_READ);
		write_file(fx, DATA, &good.data[at], 1, at);
	}
	assert_true(refused > 300);
	assert_whole_sample(fx);
}

/* The older of LMDB's two meta pages is given the number of the next transaction. */
static void pretend_to_commit(struct fixture *fx)
{
	const size_t at = 144; /* of the number, with 64-bit words */
	scoped_buffer file = { 0 };
	uint64_t numbers[2];

	read_file(fx->dir_fd, DATA, &file);
	memcpy(&numbers[0], file.data + at, sizeof(uint64_t));
	memcpy(&numbers[1], file.data + PAGE + at, sizeof(uint64_t));

	size_t older = numbers[1] < numbers[0];
	assert_int_equal(numbers[older] + 1, numbers[!older]);
	write_file(fx, DATA, &(uint64_t){ numbers[older] + 2 }, sizeof(uint64_t),
		   older * PAGE + at);
}

static void a_commit_under_way_is_no_damage_but_an_old_tree_is(void **state)
{
	struct fixture *fx = *state;

	make_sample(fx);
	fixture_reopen(fx, STORE_READ);
	pretend_to_commit(fx);
	assert_ok(db_verify(fx->store->db));

	fixture_close(fx);
	assert_true(is_refused(fx, STORE_READ));
}

static void a_writer_checks_a_file_that_was_touched(void **state)
{
	struct fixture *fx = *state;
	scoped_buffer good = { 0 };
	size_t refused = 0;

	make_sample(fx);
	read_file(fx->dir_fd, DATA, &good);
	for (size_t page = 0; page < good.size / PAGE; page++) {
		scoped_free uint8_t *noise = random_bytes(PAGE, page);

		make_sample(fx);
		write_file(fx, DATA, noise, PAGE - 16, page * PAGE + 16);
		refused += is_refused(fx, STORE_WRITE);
		repair(fx);
	}
	assert_true(refused >= 4);
}

static void a_writer_whose_rows_are_replaced_writes_no_more(void **state)
{
	struct fixture *fx = *state;
	scoped_buffer backup = { 0 };

	make_sample(fx);
	read_file(fx->dir_fd, DATA, &backup);
	fixture_reopen(fx, STORE_WRITE);
	put_text(fx, SMALL, "third");
	fixture_checkpoint(fx);
	assert_false(store_was_disturbed(fx->store));

	assert_ok(unlinkat(fx->dir_fd, DATA, 0));
	write_file(fx, DATA, backup.data, backup.size, 0);
	assert_true(store_was_disturbed(fx->store));
	assert_ok(batch_drop_node(fixture_batch(fx), LARGE));
	assert_int_equal(fixture_try_checkpoint(fx), -EIO);
	assert_whole_sample(fx);
}

static void missing_and_short_files_are_damage(void **state)
{
	static const char *const names[] = { DATA, "rows/format", "rows" };
	struct fixture *fx = *state;

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		make_sample(fx);
		assert_ok(tree_remove(fx->dir_fd, names[i]));
		assert_true(is_refused(fx, STORE_WRITE));
		repair(fx);
		assert_tree(fx, i == 1 ? sample_description : "");
		assert_ok(faccessat(fx->dir_fd, "damaged-1/file-1", F_OK, 0));
	}
	for (off_t size = 0; size < (off_t)4 * PAGE; size += PAGE / 2) {
		make_sample(fx);
		scoped_fd fd = path_open(fx->dir_fd, DATA, O_WRONLY, 0);
		assert_ok(ftruncate(fd, size));
		assert_true(is_refused(fx, STORE_WRITE));
	}
}

static void rows_are_saved_when_both_meta_pages_are_lost(void **state)
{
	static const char zeros[2 * PAGE];
	struct fixture *fx = *state;

	make_sample(fx);
	write_file(fx, DATA, zeros, sizeof(zeros), 0);
	assert_true(is_refused(fx, STORE_READ));
	repair(fx);
	assert_whole_sample(fx);
}

static int read_node(struct fixture *fx, uint64_t id)
{
	scoped_body *body = open_file_body(fx->store, store_revision(fx->store), id);
	scoped_buffer content = { 0 };

	return body_read_all(body, SIZE_MAX, &content);
}

static void damaged_content_is_never_served(void **state)
{
	struct fixture *fx = *state;
	scoped_fsck_report report = { 0 };

	make_sample(fx);
	write_file(fx, "pack-1", "A", 1, 0);
	scoped_fd fd = path_open(fx->dir_fd, "file-1", O_WRONLY, 0);
	assert_ok(ftruncate(fd, LARGE_TEXT_OFFSET + 1));

	assert_int_equal(sample_check(fx, &report), 3);
	assert_string_equal(report.problems[0].path, "/work/edited");
	assert_string_equal(report.problems[1].path, "/work/new/large");
	assert_int_equal(read_node(fx, EDITED), -EBADMSG);
	assert_int_equal(read_node(fx, LARGE), -EBADMSG);
	assert_ok(read_node(fx, SMALL));
	repair(fx);
	assert_tree(fx, "work 2 2\ngone 0 4\nmoved 5 0\nnew 6 0\nsmall 8 0 second\norigin 0 5\n");
}

/* Each row is taken away in turn, and the tree after the repair must have these lines. */
static const struct {
	uint64_t id; /* of the node, or of the entry's directory */
	const char *name, *lines;
} losses[] = {
	{ ROOT_NODE_ID, NULL, sample_description },
	{ ROOT_NODE_ID, "work", sample_description },
	{ WORK, NULL, sample_description },
	{ WORK, "edited", sample_description },
	{ WORK, "gone", sample_description },
	{ WORK, "origin", sample_description },
	{ NEW, NULL, sample_description },
	{ EDITED, NULL, "work 2 2\ngone 0 4\n" },
	{ GONE, NULL, "after\nmoved 5 0\n" },
	{ WORK, "moved", "origin 5 5\n" }, /* and not a removal */
	{ WORK, "new", FSCK_RECOVERED_DIR " 9 0\n6 6 0\nlarge 7 0 far\nsmall 8 0 second\n" },
	{ NEW, "small", FSCK_RECOVERED_DIR " 9 0\n8 8 0 second\n" },
	{ SMALL, NULL, "far\norigin 0 5\n" },
};

static void each_lost_row_is_found_and_mended(void **state)
{
	struct fixture *fx = *state;

	for (size_t i = 0; i < ARRAY_SIZE(losses); i++) {
		scoped_fsck_report report = { 0 };

		make_sample(fx);
		fixture_reopen(fx, STORE_WRITE);
		assert_ok(losses[i].name ? batch_drop_entry(fixture_batch(fx), losses[i].id,
							    losses[i].name)
					 : batch_drop_node(fixture_batch(fx), losses[i].id));
		fixture_checkpoint(fx);
		assert_true(sample_check(fx, &report) > 0);
		repair(fx);
		assert_tree_has(fx, losses[i].lines);
	}
}

static void any_tangle_of_entries_is_repaired(void **state)
{
	static const char *const names[] = { "work", "edited", "new", "origin", "x" };
	struct fixture *fx = *state;
	uint64_t random = 1;

	for (unsigned round = 0; round < 40; round++) {
		make_sample(fx);
		fixture_reopen(fx, STORE_WRITE);
		for (unsigned i = 0; i <= round % 6; i++) {
			uint64_t n = next_random(&random);
			struct entry_row entry = { n % 9 + 1, 1, n / 10 % 10, n / 100 % 10 };

			(void)snprintf(entry.name, sizeof(entry.name), "%s",
				       names[n / 1000 % ARRAY_SIZE(names)]);
			assert_ok(batch_put_entry(fixture_batch(fx), &entry));
		}
		fixture_checkpoint(fx);
		repair(fx);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		STORE_TEST(a_newer_format_is_refused_and_left_alone),
		STORE_TEST(a_changed_byte_anywhere_is_refused_or_harmless),
		STORE_TEST(a_commit_under_way_is_no_damage_but_an_old_tree_is),
		STORE_TEST(a_writer_checks_a_file_that_was_touched),
		STORE_TEST(a_writer_whose_rows_are_replaced_writes_no_more),
		STORE_TEST(missing_and_short_files_are_damage),
		STORE_TEST(rows_are_saved_when_both_meta_pages_are_lost),
		STORE_TEST(damaged_content_is_never_served),
		STORE_TEST(each_lost_row_is_found_and_mended),
		STORE_TEST(any_tangle_of_entries_is_repaired),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
