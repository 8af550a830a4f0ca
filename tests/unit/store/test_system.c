/* What the store asks of the system. The definitions here take the place of the libraries'. */
#include <linux/magic.h>
#include <lmdb.h>
#include <string.h>
#include <sys/vfs.h>

#include "base/path.h"
#include "tests/unit/store/fixture.h"

static int filesystem_type = EXT4_SUPER_MAGIC;
static int lmdb_major;
static char synced[4096]; /* the last component of each name, in order */

int fstatfs(maybe_unused int fildes, struct statfs *buf)
{
	*buf = (struct statfs){ .f_type = filesystem_type };
	return 0;
}

char *mdb_version(int *major, int *minor, int *patch)
{
	*major = lmdb_major;
	*minor = lmdb_major == 0 ? 9 : 0;
	*patch = 0;
	return NULL;
}

static int note_sync(int fd)
{
	char path[PATH_MAX] = "/";
	size_t used = strlen(synced);

	assert_true(readlink(path_of_fd(fd).text, path, sizeof(path) - 1) > 0);

	const char *name = basename(path);
	(void)snprintf(synced + used, sizeof(synced) - used, "%s ",
		       strncmp(name, "store-", strlen("store-")) == 0 ? "." : name);
	return 0;
}

int fsync(int fd)
{
	return note_sync(fd);
}

int fdatasync(int fildes)
{
	return note_sync(fildes);
}

static void a_network_filesystem_is_refused(void **state)
{
	struct fixture *fx = *state;

	fixture_close(fx);
	filesystem_type = NFS_SUPER_MAGIC;
	int r = store_open(fx->dir_fd, STORE_WRITE, &fx->store, &fx->err);
	filesystem_type = EXT4_SUPER_MAGIC;

	assert_int_equal(r, -EREMOTE);
	assert_non_null(strstr(fx->err.message, "NFS"));
	assert_string_equal(fx->err.cause, "store_on_network");
}

static void an_unknown_lmdb_is_refused_before_anything_is_written(void **state)
{
	struct fixture *fx = *state;

	put_text(fx, 2, "text");
	fixture_checkpoint(fx);
	fixture_close(fx);
	lmdb_major = 1;
	int r = store_open(fx->dir_fd, STORE_WRITE, &fx->store, &fx->err);
	lmdb_major = 0;

	assert_int_equal(r, -ELIBBAD);
	assert_non_null(strstr(fx->err.message, "LMDB 1.0.0"));
	assert_true(fixture_bytes(fx, "seal") > 0);
}

static void assert_checkpoint_syncs(struct fixture *fx, const char *names)
{
	synced[0] = '\0';
	fixture_checkpoint(fx);
	assert_string_equal(synced, names);
}

/* STORE1 */
static void bodies_and_their_names_are_synced_before_rows(void **state)
{
	struct fixture *fx = *state;
	scoped_body *large = NULL, *unnamed = NULL;

	assert_ok(store_note_read(fx->store, "/read", &(struct fingerprint){ .ino = 1 }));
	assert_checkpoint_syncs(fx, "");
	put_text(fx, 2, "first");
	assert_checkpoint_syncs(fx, "data.mdb format rows.new pack-1 . data.mdb ");
	assert_checkpoint_syncs(fx, "");

	assert_ok(body_clone(fx->store, NULL, MIB, &large));
	assert_ok(body_clone(fx->store, NULL, MIB, &unnamed));
	put_file(fx, 3, large);
	put_text(fx, 4, "second");
	assert_checkpoint_syncs(fx, "pack-1 file-1 . data.mdb ");

	synced[0] = '\0';
	assert_ok(body_write(large, "x", 1, 0));
	assert_string_equal(synced, ". "); /* LARGE3 */
	assert_checkpoint_syncs(fx, "file-1 data.mdb ");
}

static void assert_fsync_syncs(struct fixture *fx, const char *names)
{
	synced[0] = '\0';
	assert_true(fixture_sync(fx));
	assert_string_equal(synced, names);
}

static void an_fsync_takes_one_sync_and_a_step_none(void **state)
{
	struct fixture *fx = *state;
	scoped_body *large = NULL;

	put_text(fx, 2, "first");
	assert_false(fixture_sync(fx));
	put_text(fx, 2, "second");
	assert_fsync_syncs(fx, ". intents-1 ");
	assert_fsync_syncs(fx, "");

	synced[0] = '\0';
	fixture_hold_step(fx);
	assert_ok(body_clone(fx->store, NULL, MIB, &large));
	put_file(fx, 3, large);
	put_text(fx, 4, "small");
	assert_string_equal(synced, "");
	assert_fsync_syncs(fx, "intents-1 ");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		STORE_TEST(a_network_filesystem_is_refused),
		STORE_TEST(an_unknown_lmdb_is_refused_before_anything_is_written),
		STORE_TEST(an_fsync_takes_one_sync_and_a_step_none),
		STORE_TEST(bodies_and_their_names_are_synced_before_rows),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
