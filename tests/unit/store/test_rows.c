#include <fcntl.h>
#include <string.h>

#include "base/fault.h"
#include "tests/unit/store/fixture.h"

static const struct fingerprint version = { 1, 2, -3, 4, S_IFREG | 0600, 6, 7, 8 };

static uint64_t now(struct fixture *fx)
{
	return store_revision(fx->store);
}

static void rows_come_back_as_they_were_put(void **state)
{
	struct fixture *fx = *state;
	static struct node_row node, found_node;
	static struct entry_row entry, found_entry;

	node = (struct node_row){ 9,
				  2,
				  NODE_HOST,
				  3,
				  4,
				  S_IFREG | 04755,
				  5,
				  6,
				  -7,
				  UINT64_MAX,
				  INT64_MIN,
				  8,
				  9,
				  .base = version,
				  .moved_ns = -1,
				  .origin_dir = 1 };
	entry = (struct entry_row){ 1, 2, 9, 10, ENTRY_PRESENTED };
	memset(node.origin_name, 0xff, NAME_MAX);
	memset(entry.name, '\n', NAME_MAX);
	assert_ok(batch_put_node(fixture_batch(fx), &node));
	assert_ok(batch_put_entry(fx->batch, &entry));
	fixture_checkpoint(fx);

	fixture_reopen(fx, STORE_READ);
	assert_ok(store_get_node(fx->store, now(fx), 9, &found_node));
	assert_ok(store_get_entry(fx->store, now(fx), 1, entry.name, &found_entry));
	assert_memory_equal(&found_node, &node, sizeof(node));
	assert_memory_equal(&found_entry, &entry, offsetof(struct entry_row, name) + NAME_MAX + 1);
	assert_int_equal(store_get_entry(fx->store, now(fx), 1, "\n", &found_entry), -ENOENT);
}

static int refuse(maybe_unused void *context, struct error *err)
{
	return error_set(err, EPERM, "not yet");
}

static void a_session_that_only_reads_syncs_nothing(void **state)
{
	struct fixture *fx = *state;
	struct fingerprint found;
	uint32_t number;

	store_before_first_checkpoint(fx->store, refuse, NULL);
	assert_ok(store_note_read(fx->store, "/a/b", &version));
	assert_ok(store_device_number(fx->store, 77, &number));
	fault_arm(1, EIO);
	store_thaw(fx->store, fixture_freeze(fx));
	fixture_checkpoint(fx);
	assert_false(fault_disarm());
	assert_int_equal(faccessat(fx->dir_fd, "rows", F_OK, 0), -1);

	put_text(fx, 2, "now it writes");
	assert_int_equal(fixture_try_checkpoint(fx), -EPERM);

	fixture_reopen(fx, STORE_READ);
	assert_ok(store_get_read(fx->store, "/a/b", &found));
	assert_memory_equal(&found, &version, sizeof(found));
}

static void notes_outlast_the_writer(void **state)
{
	struct fixture *fx = *state;
	struct fingerprint found;
	uint32_t number;

	assert_ok(store_note_read(fx->store, "/kept", &version));
	assert_ok(store_note_read(fx->store, "/forgotten", &version));
	assert_ok(store_device_number(fx->store, 77, &number));
	assert_int_equal(number, 0);
	fixture_checkpoint(fx);

	fixture_reopen(fx, STORE_WRITE);
	put_text(fx, 2, "makes the database");
	fixture_checkpoint(fx);
	assert_ok(store_note_read(fx->store, "/forgotten", NULL));
	assert_int_equal(store_get_read(fx->store, "/forgotten", &found), -ENOENT);
	fixture_checkpoint(fx);

	fixture_reopen(fx, STORE_WRITE);
	assert_ok(store_get_read(fx->store, "/kept", &found));
	assert_int_equal(store_get_read(fx->store, "/forgotten", &found), -ENOENT);
	assert_ok(store_device_number(fx->store, 5, &number));
	assert_int_equal(number, 1);
	assert_ok(store_device_number(fx->store, 77, &number));
	assert_int_equal(number, 0);
}

static void a_mark_is_durable_even_in_an_empty_batch(void **state)
{
	struct fixture *fx = *state;

	batch_set_mark(fixture_batch(fx), 7);
	assert_int_equal(store_get_mark(fx->store), 0);
	fixture_checkpoint(fx);
	put_text(fx, 2, "a batch with no mark");
	fixture_checkpoint(fx);
	assert_int_equal(store_get_mark(fx->store), 7);
	fixture_reopen(fx, STORE_WRITE);
	assert_int_equal(store_get_mark(fx->store), 7);
}

/* STORE2, STORE3 */
static void a_revision_changes_only_with_the_layer(void **state)
{
	struct fixture *fx = *state;
	uint64_t empty = fixture_freeze(fx), id = store_new_node_id(fx->store);

	put_text(fx, id, "one");
	uint64_t first = fixture_freeze(fx);
	assert_true(first > empty && empty > 0);
	assert_int_equal(fixture_freeze(fx), first);

	put_text(fx, id, "two");
	uint64_t second = fixture_freeze(fx);
	assert_text(fx->store, empty, id, NULL);
	assert_text(fx->store, first, id, "one");
	assert_text(fx->store, second, id, "two");

	fixture_reopen(fx, STORE_READ);
	assert_int_equal(now(fx), second);
	fixture_reopen(fx, STORE_WRITE);
	assert_int_equal(fixture_freeze(fx), second);
	assert_true(store_new_node_id(fx->store) > id);
}

/* STORE4 */
static void a_version_goes_with_its_last_hold(void **state)
{
	struct fixture *fx = *state;
	uint64_t found;

	put_text(fx, 2, "kept");
	put_text(fx, 3, "frozen");
	uint64_t kept = fixture_freeze(fx);
	assert_ok(store_set_snapshot(fx->store, "undo", kept, &fx->err));
	assert_ok(batch_drop_node(fixture_batch(fx), 2));
	put_text(fx, 4, "only frozen");
	uint64_t frozen = fixture_freeze(fx);
	put_text(fx, 4, "new");
	fixture_checkpoint(fx);
	assert_text(fx->store, frozen, 4, "only frozen");

	fixture_reopen(fx, STORE_WRITE); /* the freezes end with the writer */
	fixture_checkpoint(fx);
	assert_text(fx->store, frozen, 4, NULL);
	assert_int_equal(store_set_snapshot(fx->store, "late", frozen, &fx->err), -ESTALE);
	assert_ok(store_get_snapshot(fx->store, "undo", &found));
	assert_text(fx->store, found, 2, "kept");

	assert_ok(store_drop_snapshot(fx->store, "undo", &fx->err));
	assert_int_equal(store_get_snapshot(fx->store, "undo", &found), -ENOENT);
	assert_text(fx->store, kept, 2, NULL);
	assert_text(fx->store, now(fx), 3, "frozen");
}

static void host_files_are_found_by_inode(void **state)
{
	struct fixture *fx = *state;
	struct node_row node = { .id = 2, .flags = NODE_HOST, .mode = S_IFREG, .ino = 50 };
	uint64_t id;

	assert_ok(batch_put_node(fixture_batch(fx), &node));
	assert_ok(batch_put_node(fx->batch, &(struct node_row){ 3, .mode = S_IFREG, .ino = 51 }));
	(void)fixture_freeze(fx);
	assert_ok(store_find_inode(fx->store, 50, &id));
	assert_int_equal(id, 2);
	assert_int_equal(store_find_inode(fx->store, 51, &id), -ENOENT);

	node.ino = 52;
	assert_ok(batch_put_node(fixture_batch(fx), &node));
	fixture_checkpoint(fx);
	assert_int_equal(store_find_inode(fx->store, 50, &id), -ENOENT);
	assert_ok(store_find_inode(fx->store, 52, &id));
}

static int count_in_order(const struct entry_row *entry, void *context)
{
	assert_int_equal(entry->child, ++*(uint64_t *)context);
	return 0;
}

static void the_map_grows_past_its_first_size(void **state)
{
	struct fixture *fx = *state;
	struct entry_row entry = { .dir = 1 };
	const uint64_t count = 110000;
	uint64_t seen = 0;

	for (entry.child = 1; entry.child <= count; entry.child++) {
		(void)snprintf(entry.name, sizeof(entry.name), "%0255u", (unsigned)entry.child);
		assert_ok(batch_put_entry(fixture_batch(fx), &entry));
	}
	fixture_checkpoint(fx);

	struct stat st;
	assert_ok(fstatat(fx->dir_fd, "rows/data.mdb", &st, 0));
	assert_true((size_t)st.st_size > 32 * MIB);
	fixture_reopen(fx, STORE_READ);
	assert_ok(store_list_entries(fx->store, now(fx), 1, count_in_order, &seen));
	assert_int_equal(seen, count);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		STORE_TEST(rows_come_back_as_they_were_put),
		STORE_TEST(a_session_that_only_reads_syncs_nothing),
		STORE_TEST(notes_outlast_the_writer),
		STORE_TEST(a_mark_is_durable_even_in_an_empty_batch),
		STORE_TEST(a_revision_changes_only_with_the_layer),
		STORE_TEST(a_version_goes_with_its_last_hold),
		STORE_TEST(host_files_are_found_by_inode),
		STORE_TEST(the_map_grows_past_its_first_size),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
