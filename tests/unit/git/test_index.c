/* Indexes are written by git itself, and what is parsed or merged is held against its listing. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/array.h"
#include "base/io.h"
#include "base/path.h"
#include "base/tree.h"
#include "git/format/host.h"
#include "git/format/index.h"
#include "git/format/stamp.h"
#include "journal/commit/publish/repositories.h"

#define LIST "git ls-files --stage --sparse"

/* Enough entries for several words of a bitmap, and a path too long for its length field. */
#define POPULATE                                                                              \
	"mkdir d e; for i in $(seq 200); do echo $i >d/file$i; done; echo e >e/e; git add .;" \
	"git update-index --add --cacheinfo 100644,$(git rev-parse :e/e),"                    \
	"$(printf 'long/%.0s' $(seq 900))x;"

struct fixture {
	char top[sizeof("/tmp/scratchfs-index-XXXXXX")];
	int git_fd;
	struct buffer output, text;
	struct index indexes[3];
};

static int set_up(void **state)
{
	struct fixture *fx = calloc(1, sizeof(*fx));

	assert_non_null(fx);
	*fx = (struct fixture){ "/tmp/scratchfs-index-XXXXXX", .git_fd = -1 };
	assert_non_null(mkdtemp(fx->top));
	*state = fx;
	return chdir(fx->top) || setenv("HOME", fx->top, 1) ||
	       setenv("GIT_CONFIG_NOSYSTEM", "1", 1);
}

static int tear_down(void **state)
{
	scoped_free struct fixture *fx = *state;

	for (size_t i = 0; i < ARRAY_SIZE(fx->indexes); i++)
		index_free(&fx->indexes[i]);
	buffer_free(&fx->output);
	buffer_free(&fx->text);
	close_fd_at(&fx->git_fd);
	return tree_remove(AT_FDCWD, fx->top);
}

static const char *shell(struct fixture *fx, const char *script)
{
	scoped_buffer command = { 0 };

	assert_int_equal(buffer_printf(&command, "set -e; %s", script), 0);
	FILE *pipe = popen(command.data, "r"); /* NOLINT(cert-env33-c): a script is the point */
	assert_non_null(pipe);
	buffer_truncate(&fx->output, 0);
	assert_int_equal(io_read_all(fileno(pipe), SIZE_MAX / 2, &fx->output), 0);
	assert_int_equal(pclose(pipe), 0);
	return fx->output.data ?: "";
}

static void start_repository(struct fixture *fx, const char *hash)
{
	assert_int_equal(setenv("GIT_DEFAULT_HASH", hash, 1), 0);
	shell(fx, "rm -rf .git ./*; git init -qb main; git config splitIndex.maxPercentChange 100");
	close_fd_at(&fx->git_fd);
	fx->git_fd = path_open(AT_FDCWD, ".git", O_PATH, 0);
}

static struct index *load(struct fixture *fx, size_t slot)
{
	index_free(&fx->indexes[slot]);
	assert_int_equal(index_load(&(struct git_reader){ git_host_read_in, &fx->git_fd }, "index",
				    &fx->indexes[slot]),
			 0);
	return &fx->indexes[slot];
}

static void assert_listed_as_git_does(struct fixture *fx, const struct index *index)
{
	buffer_truncate(&fx->text, 0);
	for (size_t i = 0; i < index->count; i++) {
		const struct index_entry *entry = &index->entries[i];
		struct oid oid = index_oid(index, entry);

		assert_int_equal(buffer_printf(&fx->text, "%06o %s %u\t%s\n", entry->mode,
					       oid_format(&oid).text,
					       (entry->flags & INDEX_STAGE_MASK) >> 12,
					       index_path(index, entry)),
				 0);
	}
	assert_true(index->count > 0);
	assert_string_equal(fx->text.data, shell(fx, LIST));
}

static void every_form_is_read(void **state)
{
	static const char *const forms[] = {
		"git update-index --index-version 2",
		"touch new; git add -N new",
		"git -c index.threads=4 -c index.recordOffsetTable=true update-index "
		"--index-version 4",
		"git config core.splitIndex true; git update-index --split-index;"
		"for i in $(seq 130); do echo x >d/file$i; done;"
		"rm d/file7 d/file200; touch a d/file5x z; git add d a z",
		"git update-index --index-version 2 --split-index; git rm -qrf --cached e",
	};
	struct fixture *fx = *state;

	for (int hash = 0; hash < 2; hash++) {
		start_repository(fx, hash ? "sha256" : "sha1");
		shell(fx, POPULATE);
		for (size_t i = 0; i < ARRAY_SIZE(forms); i++) {
			shell(fx, forms[i]);
			assert_listed_as_git_does(fx, load(fx, 0));
			assert_int_equal(fx->indexes[0].split, i >= 3);
		}
	}
}

static void only_staging_makes_a_difference(void **state)
{
	static const struct {
		const char *script;
		bool same;
	} steps[] = {
		{ "touch -d 2001-01-01 a; git status", true },
		{ "git update-index --index-version 4", true },
		{ "git update-index --split-index", true },
		{ "git write-tree", true },
		{ "echo 2 >a; git add a", false },
		{ "git update-index --chmod=+x a", false },
		{ "git update-index --assume-unchanged a", false },
		{ "git update-index --skip-worktree b", false },
		{ "touch c; git add -N c", false },
		{ "git add c", false },
		{ "git mv c d", false },
	};
	struct fixture *fx = *state;
	scoped_free char *path = NULL;
	struct git_stamp before, after;
	struct error err = { 0 };

	start_repository(fx, "sha1");
	shell(fx, "echo 1 >a; echo 1 >b; git add .");
	path = realpath(".git", NULL);
	for (size_t i = 0; i < ARRAY_SIZE(steps); i++) {
		const struct index *old = load(fx, 0);

		assert_int_equal(git_stamp_take(path, &before, &err), 0);
		shell(fx, steps[i].script);
		assert_int_equal(git_stamp_take(path, &after, &err), 0);

		const struct index *new = load(fx, 1);
		assert_true(old->file.size != new->file.size ||
			    memcmp(old->file.data, new->file.data, old->file.size) != 0);
		if (index_same(old, new) != steps[i].same ||
		    (memcmp(&before, &after, sizeof(after)) == 0) != steps[i].same)
			fail_msg("misjudged: %s", steps[i].script);
	}
}

/* The bytes are what release 0.1.0 made of this repository. */
static void a_released_stamp_still_holds(void **state)
{
	static const struct git_stamp released = { { 0x0f, 0xea, 0x1f, 0x68, 0xda, 0xcb, 0x03, 0x18,
						     0xdf, 0x79, 0xb7, 0x66, 0xdd, 0x51, 0x55,
						     0xed } };
	struct fixture *fx = *state;
	scoped_buffer saved = { 0 };

	start_repository(fx, "sha1");
	shell(fx, "echo 1 >a; echo 1 >b; git add a b; git update-index --skip-worktree b");

	scoped_free char *path = realpath(".git", NULL);
	assert_int_equal(buffer_add(&saved, &released, sizeof(released)), 0);
	assert_int_equal(buffer_printf(&saved, "%s%c", path, 0), 0);
	assert_int_equal(repositories_check_saved(&saved, true, &(struct error){ 0 }), 0);
	assert_int_equal(repositories_check_saved(&saved, false, &(struct error){ 0 }), -ESTALE);
	shell(fx, "git update-index --force-remove b");
	assert_int_equal(repositories_check_saved(&saved, true, &(struct error){ 0 }), -ESTALE);
}

static int read_damaged(void *context, const char *name, struct buffer *content)
{
	const struct fixture *fx = context;
	const struct buffer *file =
		strcmp(name, "index") == 0 ? &fx->text : &fx->indexes[0].shared_file;

	return buffer_add(content, file->data, file->size);
}

static int load_damaged(struct fixture *fx, size_t size, size_t offset, int flipped_bits)
{
	buffer_truncate(&fx->text, 0);
	assert_int_equal(buffer_add(&fx->text, fx->indexes[0].file.data, size), 0);
	fx->text.data[offset] = (char)(fx->text.data[offset] ^ flipped_bits);
	index_free(&fx->indexes[1]);
	return index_load(&(struct git_reader){ read_damaged, fx }, "index", &fx->indexes[1]);
}

/* The sanitizers watch the rest. */
static void damage_is_read_or_refused(void **state)
{
	struct fixture *fx = *state;

	start_repository(fx, "sha1");
	shell(fx, "touch a ab abc b; git add .; git update-index --index-version 4 --split-index;"
		  "echo 1 >ab; rm b; touch c cd; git add -A");
	size_t size = load(fx, 0)->file.size;
	assert_int_equal(load_damaged(fx, size, 0, 0), 0);

	for (size_t at = 0; at < size; at++) {
		for (int bits = 0; bits < 0x100; bits = bits ? bits << 1 : 1) {
			int r = load_damaged(fx, bits ? size : at, at, bits);

			if (r != -EBADMSG && r != 0)
				fail_msg("bits %#x at %zu gave %d", bits, at, r);
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(every_form_is_read, set_up, tear_down),
		cmocka_unit_test_setup_teardown(only_staging_makes_a_difference, set_up, tear_down),
		cmocka_unit_test_setup_teardown(a_released_stamp_still_holds, set_up, tear_down),
		cmocka_unit_test_setup_teardown(damage_is_read_or_refused, set_up, tear_down),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
