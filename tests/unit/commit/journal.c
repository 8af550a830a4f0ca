#include "journal/commit/publish/journal.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#include <endian.h>
#include <string.h>
#include <xxhash.h>

#include "base/io.h"
#include "base/path.h"
#include "base/tree.h"

#define VERSION_OFFSET 16

struct fixture {
	char dir[sizeof("/tmp/scratchfs-journal-XXXXXX")];
	struct journal journal;
	struct buffer version_1;
};

static void read_file(int dir_fd, const char *path, struct buffer *bytes)
{
	scoped_fd fd = openat(dir_fd, path, O_RDONLY | O_CLOEXEC);

	assert_int_equal(io_read_all(fd, SIZE_MAX, bytes), 0);
}

static int set_up(void **state)
{
	static struct fixture fixture;

	fixture = (struct fixture){ "/tmp/scratchfs-journal-XXXXXX" };
	assert_non_null(mkdtemp(fixture.dir));
	fixture.journal.dir_fd = open(fixture.dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	read_file(AT_FDCWD, FIXTURES "/journal-1", &fixture.version_1);
	*state = &fixture;
	return 0;
}

static int tear_down(void **state)
{
	struct fixture *fixture = *state;

	close_fd_at(&fixture->journal.dir_fd);
	buffer_free(&fixture->version_1);
	return tree_remove(AT_FDCWD, fixture->dir);
}

/* Reads the first `size` bytes of the fixture as a sealed journal. */
static int read_sealed(struct fixture *fixture, size_t size, struct script *script)
{
	scoped_fd fd = path_open(fixture->journal.dir_fd, "sealed", O_WRONLY | O_CREAT, 0600);
	struct error err = { 0 };

	assert_int_equal(io_write(fd, fixture->version_1.data, size), 0);
	assert_int_equal(ftruncate(fd, (off_t)size), 0);
	script_free(script);
	return journal_read(&fixture->journal, script, &err);
}

static void mend_checksum(struct buffer *bytes)
{
	const size_t size = bytes->size - sizeof(uint64_t);
	const uint64_t checksum = htole64(XXH3_64bits(bytes->data, size));

	memcpy(bytes->data + size, &checksum, sizeof(checksum));
}

static void the_first_format_opens(void **state)
{
	struct fixture *fixture = *state;
	scoped_script script = { 0 };

	assert_int_equal(read_sealed(fixture, fixture->version_1.size, &script), 0);
	assert_int_equal(fixture->journal.state, JOURNAL_SEALED);
	assert_int_equal(script.revision, 41);
	assert_int_equal(script.op_count, 2);

	const struct op *swap = &script.ops[0], *attrs = &script.ops[1];
	assert_int_equal(swap->kind, OP_SWAP);
	assert_int_equal(swap->flags, OP_BODY_KNOWN);
	assert_string_equal(swap->path, "/shop/caf\xe9\n");
	assert_int_equal(swap->slot, 300);
	assert_int_equal(swap->in.ino, 12);
	assert_int_equal(swap->out.mtime_ns, -5);
	assert_int_equal(attrs->after.mode, 0755);
	assert_int_equal(attrs->after.uid, ID_UNCHANGED);

	assert_int_equal(script.settlement_count, 1);
	assert_int_equal(script.settlements[0].action, AMEND_SETTLE);
	assert_string_equal(script.settlements[0].name, "caf\xe9\n");
	assert_null(script.settlements[0].base);
}

static void the_second_format_opens(void **state)
{
	struct fixture *fixture = *state;
	scoped_buffer bytes = { 0 }, written = { 0 };
	scoped_script script = { 0 };
	struct error err = { 0 };

	read_file(AT_FDCWD, FIXTURES "/journal-2", &bytes);
	scoped_fd fd = path_open(fixture->journal.dir_fd, "settled", O_WRONLY | O_CREAT, 0600);
	assert_int_equal(io_write(fd, bytes.data, bytes.size), 0);
	assert_int_equal(journal_read(&fixture->journal, &script, &err), 0);
	assert_int_equal(fixture->journal.state, JOURNAL_SETTLED);
	assert_false(script.is_first_format);
	assert_int_equal(script.sequence, 2);
	assert_int_equal(script.op_count, 2);

	const struct op *added = &script.ops[0], *replaced = &script.ops[1];
	assert_string_equal(added->path, "/tmp/ana/shop/added");
	assert_int_equal(added->out.mode, 0);
	assert_string_equal(replaced->path, "/tmp/ana/shop/price");
	assert_int_equal(replaced->out.size, strlen("old\n"));
	assert_true(replaced->flags & OP_SUMMED);
	assert_string_equal(script.settlements[script.settlement_count - 1].base->path,
			    replaced->path);

	assert_int_equal(journal_write(&fixture->journal, &script, &err), 0);
	read_file(fixture->journal.dir_fd, "draft", &written);
	assert_true(buffer_equal(&written, &bytes));
}

/* The bytes are given back while they are decoded, which must spare those still to come. */
static void a_long_journal_is_read_whole(void **state)
{
	enum {
		COUNT = 20000
	};
	struct fixture *fixture = *state;
	scoped_script script = { 0 }, loaded = { 0 };
	struct error err = { 0 };
	char path[32];

	for (uint32_t i = 0; i < COUNT; i++) {
		(void)snprintf(path, sizeof(path), "/shop/%u", i);
		assert_non_null(script_add_op(&script, &(struct op){ OP_SWAP, .slot = i }, path));
	}
	assert_int_equal(journal_write(&fixture->journal, &script, &err), 0);
	assert_int_equal(journal_enter(&fixture->journal, JOURNAL_SEALED, &err), 0);
	assert_int_equal(journal_read(&fixture->journal, &loaded, &err), 0);
	assert_int_equal(loaded.op_count, COUNT);
	for (uint32_t i = 0; i < COUNT; i++) {
		assert_int_equal(loaded.ops[i].slot, i);
		assert_string_equal(loaded.ops[i].path, script.ops[i].path);
	}
}

static void what_is_read_is_written_the_same(void **state)
{
	struct fixture *fixture = *state;
	scoped_script script = { 0 };
	scoped_buffer written = { 0 };
	struct error err = { 0 };

	assert_int_equal(read_sealed(fixture, fixture->version_1.size, &script), 0);
	assert_int_equal(journal_write(&fixture->journal, &script, &err), 0);
	read_file(fixture->journal.dir_fd, "draft", &written);
	assert_true(buffer_equal(&written, &fixture->version_1));
}

/* J3 */
static void every_cut_and_every_changed_byte_is_damage(void **state)
{
	struct fixture *fixture = *state;
	struct buffer *bytes = &fixture->version_1;
	scoped_script script = { 0 };

	for (size_t i = 0; i < bytes->size; i++) {
		assert_int_equal(read_sealed(fixture, i, &script), -EBADMSG);
		bytes->data[i] ^= 0x10;
		assert_int_equal(read_sealed(fixture, bytes->size, &script), -EBADMSG);
		bytes->data[i] ^= 0x10;
	}
}

/* Under the sanitizers, this shows that no length is trusted. */
static void nonsense_with_a_right_checksum_is_read_safely(void **state)
{
	struct fixture *fixture = *state;
	struct buffer *bytes = &fixture->version_1;
	scoped_script script = { 0 };
	size_t refused = 0;

	for (size_t i = VERSION_OFFSET + 1; i < bytes->size - sizeof(uint64_t); i++) {
		const char original = bytes->data[i];

		bytes->data[i] = (char)0xff;
		mend_checksum(bytes);
		int r = read_sealed(fixture, bytes->size, &script);
		assert_true(r == 0 || r == -EBADMSG);
		refused += r < 0;
		bytes->data[i] = original;
	}
	assert_true(refused > 10);
}

static void a_newer_format_is_refused(void **state)
{
	struct fixture *fixture = *state;
	scoped_script script = { 0 };

	fixture->version_1.data[VERSION_OFFSET] = 3;
	mend_checksum(&fixture->version_1);
	assert_int_equal(read_sealed(fixture, fixture->version_1.size, &script), -EPROTONOSUPPORT);
}

#define test(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		test(the_first_format_opens),
		test(the_second_format_opens),
		test(a_long_journal_is_read_whole),
		test(what_is_read_is_written_the_same),
		test(every_cut_and_every_changed_byte_is_damage),
		test(nonsense_with_a_right_checksum_is_read_safely),
		test(a_newer_format_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
