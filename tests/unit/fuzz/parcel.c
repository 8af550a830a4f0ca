/* Session files: whatever is taken gives a sound layer that changes only the workspace. */
#include "journal/archive/parcel.h"

#include <string.h>

#include "base/array.h"
#include "base/io.h"
#include "base/path.h"
#include "base/tree.h"
#include "journal/archive/member.h"
#include "journal/archive/tar.h"
#include "overlay/store/fsck/fsck.h"
#include "tests/unit/fuzz/fuzz.h"

static struct error err;

/* P2 */
static void check_layer(int dir_fd, const char *workspace)
{
	struct change_source source = { .workspace = workspace };
	scoped_fsck_report report = { 0 };
	struct change_list *list = NULL;

	assert_int_equal(store_open(dir_fd, STORE_READ, &source.store, &err), 0);
	source.revision = store_revision(source.store);
	assert_int_equal(fsck_check(source.store, source.revision, &report, &err), 0);
	assert_string_equal(report.kept ? report.problems[0].what : "", "");
	assert_int_equal(changes_load(&source, &list, &err), 0);
	for (size_t i = 0; i < list->count; i++)
		assert_true(list->records[i]->kind == CHANGE_NONE ||
			    path_is_within(list->records[i]->path, workspace));
	changes_free(list);
	store_close(source.store);
}

static bool import_file(int fd)
{
	struct parcel_target target = { .workspace = fuzz_directory(), .home = "/home" };
	scoped_fd top_fd = path_open(AT_FDCWD, target.workspace, O_PATH, 0);
	scoped_parcel *parcel = NULL;

	if (parcel_open(fd, &parcel, &err) < 0)
		return false;
	assert_int_equal(tree_remove(top_fd, "layer"), 0);
	assert_int_equal(mkdirat(top_fd, "layer", 0700), 0);

	scoped_fd dir_fd = path_open(top_fd, "layer", O_RDONLY | O_DIRECTORY, 0);
	assert_int_equal(store_open(dir_fd, STORE_WRITE, &target.store, &err), 0);

	int r = parcel_unpack(parcel, &target, &err);
	store_close(target.store);
	if (r == 0)
		check_layer(dir_fd, target.workspace);
	return r == 0;
}

static bool import_bytes(struct buffer *input)
{
	scoped_fd fd = fuzz_file(input);

	return import_file(fd);
}

static void damaged_bytes(maybe_unused void **state)
{
	scoped_fd fd = open(FIXTURES "/export-1", O_RDONLY | O_CLOEXEC);
	scoped_buffer bytes = { 0 };

	assert_int_equal(io_read_all(fd, SIZE_MAX / 2, &bytes), 0);
	fuzz(import_bytes, bytes.data, bytes.size, 500);
}

/* A line is "NAME FACTS DATA". */
static void add_member(struct archive *tar, char *line, SHA2_CTX *sum)
{
	const char *name = strsep(&line, " "), *facts = strsep(&line, " ") ?: "";
	scoped_tar_entry *entry = archive_entry_new();
	scoped_member member = { .size = line ? strlen(line) : 0 };

	assert_int_equal(buffer_add_string(&member.name, name), 0);
	assert_int_equal(buffer_add_string(&member.facts, facts), 0);
	member_sum(&member, sum);
	SHA256Update(sum, (const uint8_t *)(line ?: ""), member.size);
	archive_entry_copy_pathname(entry, name);
	archive_entry_set_mode(entry, S_IFREG | 0644);
	archive_entry_set_size(entry, (la_int64_t)member.size);
	archive_entry_xattr_add_entry(entry, ATTRIBUTE_FACTS, facts, member.facts.size);
	if (tar_add_header(tar, entry, &err) == 0)
		(void)tar_add_data(tar, line, member.size, &err);
}

static bool import_members(struct buffer *input)
{
	scoped_fd fd = fuzz_file(&(struct buffer){ 0 });
	scoped_tar *tar = NULL;
	scoped_buffer end = { 0 };
	char heading[] = MEMBER_HEADING " {\"format\":1,\"session\":\"s\"}";
	struct digest checksum;
	SHA2_CTX sum;

	SHA256Init(&sum);
	assert_int_equal(tar_start(fd, TAR_PLAIN, &tar, &err), 0);
	add_member(tar, heading, &sum);
	for (char *rest = input->data; rest;)
		add_member(tar, strsep(&rest, "\n"), &sum);
	assert_int_equal(buffer_printf(&end, MEMBER_END " {\"sha256\":\"%s\"}",
				       SHA256End(&sum, checksum.text)),
			 0);
	SHA256Init(&sum);
	add_member(tar, end.data, &sum);
	assert_int_equal(tar_finish(tar, &err), 0);
	assert_int_equal(lseek(fd, 0, SEEK_SET), 0);
	return import_file(fd);
}

#define FILE_MODE "33188"
#define DIRECTORY_MODE "16877"
#define SYMLINK_MODE "41471"
#define FACTS(mode, content) " {\"mode\":" mode ",\"content\":" content
#define BASE_FACTS ",\"size\":1,\"sha256\":\"\",\"unseen\":false,\"deleted\":"
#define BEFORE(path, mode, content, deleted) \
	"before/workspace/" path FACTS(mode, #content) BASE_FACTS #deleted "} "
#define AFTER(path, mode, content, link) \
	"after/workspace/" path FACTS(mode, #content) ",\"link\":" #link "} "

static void nonsense_with_a_right_checksum(maybe_unused void **state)
{
	/* clang-format off */
	static const char *const samples[] = {
		BEFORE("a/b", FILE_MODE, true, false) "1\n"
		AFTER("a/b", FILE_MODE, true, 1) "2\n"
		AFTER("a/c", FILE_MODE, false, 1),

		BEFORE("a", DIRECTORY_MODE, false, false) "\n"
		AFTER("a", SYMLINK_MODE, true, 0) "..\n"
		BEFORE("a/.b", FILE_MODE, false, true),

		AFTER("a", DIRECTORY_MODE, false, 0) "\n"
		AFTER("a/...", SYMLINK_MODE, true, 0) "/",
	};
	/* clang-format on */

	for (size_t i = 0; i < ARRAY_SIZE(samples); i++)
		fuzz(import_members, samples[i], strlen(samples[i]), 600);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		fuzz_test(damaged_bytes),
		fuzz_test(nonsense_with_a_right_checksum),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
