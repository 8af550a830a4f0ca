#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "journal/changes/text/hunks.h"
#include "journal/changes/text/merge.h"

#define TEN_LINES "a\nb\nc\nd\ne\nf\ng\nh\ni\nj\n"

static struct buffer text_of(const char *text)
{
	struct buffer buffer = { 0 };

	assert_int_equal(buffer_add_string(&buffer, text), 0);
	return buffer;
}

static void check_patch(const char *old_text, const char *new_text, const char *expected)
{
	scoped_buffer old = text_of(old_text);
	scoped_buffer new = text_of(new_text);
	scoped_buffer out = text_of("");
	scoped_hunks hunks = { 0 };
	struct error err = { 0 };

	assert_int_equal(hunks_compute(&old, &new, &hunks, &err), 0);
	for (size_t first = 0; first < hunks.edit_count; first = hunks_end(&hunks, first))
		assert_int_equal(hunks_format(&hunks, first, hunks_end(&hunks, first), &out), 0);
	assert_string_equal(out.data, expected);
}

static void hunks_look_as_they_do_in_git(maybe_unused void **state)
{
	check_patch("same\n", "same\n", "");
	check_patch("", "a\n", "@@ -0,0 +1 @@\n+a\n");
	check_patch("a\r\nb\r\n", "", "@@ -1,2 +0,0 @@\n-a\r\n-b\r\n");
	check_patch("a\nb", "a\nb\n",
		    "@@ -1,2 +1,2 @@\n a\n-b\n\\ No newline at end of file\n+b\n");
	check_patch(TEN_LINES, "A\nb\nc\nd\ne\nf\ng\nH\ni\nj\n",
		    "@@ -1,10 +1,10 @@\n-a\n+A\n b\n c\n d\n e\n f\n g\n-h\n+H\n i\n j\n");
	check_patch(TEN_LINES, "A\nb\nc\nd\ne\nf\ng\nh\nI\nj\n",
		    "@@ -1,4 +1,4 @@\n-a\n+A\n b\n c\n d\n"
		    "@@ -6,5 +6,5 @@\n f\n g\n h\n-i\n+I\n j\n");
	check_patch("f()\nelse\nb\nc\nd\ne\n", "f()\nelse\nb\nc\nd\nE\n",
		    "@@ -3,4 +3,4 @@ f()\n b\n c\n d\n-e\n+E\n");
}

static void edits_of_one_hunk_can_be_taken_apart(maybe_unused void **state)
{
	scoped_buffer old = text_of("a\nb\nc\n");
	scoped_buffer new = text_of("A\nb\nC\n");
	scoped_buffer out = { 0 };
	scoped_buffer second = { 0 };
	scoped_hunks hunks = { 0 };
	struct error err = { 0 };

	assert_int_equal(hunks_compute(&old, &new, &hunks, &err), 0);
	assert_int_equal(hunks_end(&hunks, 0), 2);
	assert_int_equal(hunks_format(&hunks, 1, 2, &second), 0);
	assert_string_equal(second.data, "@@ -2,2 +2,2 @@\n b\n-c\n+C\n");
	hunks.edits[1].taken = true;
	assert_int_equal(hunks_apply(&hunks, &out), 0);
	assert_string_equal(out.data, "a\nb\nC\n");
}

static struct buffer random_text(unsigned *seed)
{
	static const char *const lines[] = { "a\n", "b\n", "c\r\n", "\n", "d" };
	struct buffer text = text_of("");

	for (int count = rand_r(seed) % 30; count > 0; count--)
		assert_int_equal(buffer_add_string(&text, lines[rand_r(seed) % 5]), 0);
	return text;
}

static void all_edits_give_the_new_text_and_none_the_old(maybe_unused void **state)
{
	unsigned seed = 1;

	for (int round = 0; round < 2000; round++) {
		scoped_buffer old = random_text(&seed);
		scoped_buffer new = random_text(&seed);
		scoped_buffer none = { 0 };
		scoped_buffer all = { 0 };
		scoped_hunks hunks = { 0 };
		struct error err = { 0 };

		assert_int_equal(hunks_compute(&old, &new, &hunks, &err), 0);
		assert_int_equal(hunks_apply(&hunks, &none), 0);
		for (size_t i = 0; i < hunks.edit_count; i++)
			hunks.edits[i].taken = true;
		assert_int_equal(hunks_apply(&hunks, &all), 0);
		assert_string_equal(none.data, old.data);
		assert_string_equal(all.data, new.data);
	}
}

static void check_merge(const char *base_text, const char *host_text, const char *session_text,
			enum merge_outcome outcome, const char *expected)
{
	scoped_buffer base = text_of(base_text);
	scoped_buffer host = text_of(host_text);
	scoped_buffer session = text_of(session_text);
	scoped_buffer merged = { 0 };
	struct error err = { 0 };

	assert_int_equal(merge_text(&base, &host, &session, &merged, &err), outcome);
	assert_string_equal(merged.data, expected);
}

static void separate_edits_merge_and_keep_their_bytes(maybe_unused void **state)
{
	check_merge("a\r\nb\r\nc", "A\r\nb\r\nc", "a\r\nb\r\nC", MERGE_CLEAN, "A\r\nb\r\nC");
	check_merge("a\n", "b\n", "b\n", MERGE_CLEAN, "b\n");
	check_merge("a\n", "a\n", "", MERGE_CLEAN, "");
	check_merge("a\n", "", "a\n", MERGE_CLEAN, "");
	check_merge("", "", "a\n", MERGE_CLEAN, "a\n");
}

static void overlapping_edits_get_markers(maybe_unused void **state)
{
	check_merge("x\na\n", "x\nb\n", "x\nc\n", MERGE_OVERLAPS,
		    "x\n<<<<<<< host\nb\n=======\nc\n>>>>>>> session\n");
	check_merge("", "b", "c", MERGE_OVERLAPS, "<<<<<<< host\nb\n=======\nc\n>>>>>>> session\n");
	check_merge("a\n", "", "c\n", MERGE_OVERLAPS,
		    "<<<<<<< host\n=======\nc\n>>>>>>> session\n");
}

static void binary_files_never_merge(maybe_unused void **state)
{
	scoped_buffer text = text_of(TEN_LINES);
	scoped_buffer binary = text_of(TEN_LINES);
	scoped_buffer merged = { 0 };
	struct error err = { 0 };

	binary.data[binary.size - 2] = '\0';
	assert_int_equal(merge_text(&binary, &text, &text, &merged, &err), MERGE_BINARY);
	assert_int_equal(merge_text(&text, &binary, &text, &merged, &err), MERGE_BINARY);
	assert_int_equal(merge_text(&text, &text, &binary, &merged, &err), MERGE_BINARY);
	assert_int_equal(merged.size, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(hunks_look_as_they_do_in_git),
		cmocka_unit_test(edits_of_one_hunk_can_be_taken_apart),
		cmocka_unit_test(all_edits_give_the_new_text_and_none_the_old),
		cmocka_unit_test(separate_edits_merge_and_keep_their_bytes),
		cmocka_unit_test(overlapping_edits_get_markers),
		cmocka_unit_test(binary_files_never_merge),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
