#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "base/array.h"
#include "base/relative.h"
#include "journal/changes/pattern.h"

static void operands_match_as_in_git(maybe_unused void **state)
{
	static const struct {
		const char *directory, *text, *path;
		bool matches;
	} examples[] = {
		{ "/w", "a", "/w/a", true },
		{ "/w", "a", "/w/a/b", true },
		{ "/w", "a", "/w/ab", false },
		{ "/w", "a", "/w/x/a", false },
		{ "/w", "./a//", "/w/a", true },
		{ "/w/sub", "../a", "/w/a", true },
		{ "/w/sub", ".", "/w/a", false },
		{ "/w", "../../..", "/etc", true },
		{ "/w", "/x/y", "/x/y/z", true },
		{ "/w", "*.c", "/w/deep/er/a.c", true },
		{ "/w", "*.c", "/other/a.c", false },
		{ "/w", "*", "/w", false },
		{ "/w", "b*d", "/w/build/a.o", true },
		{ "/w", "**/a.c", "/w/a.c", true },
		{ "/w", "src/**/a.c", "/w/src/x/a.c", true },
		{ "/w", "*/../a", "/w/a", true },
		{ "/w", "*/../a", "/w/x/a", false },
		{ "/w", "[id].js", "/w/[id].js", true },
		{ "/w", "\\[id].js", "/w/i.js", false },
		{ "/[w]", "*.c", "/[w]/a.c", true },
		{ "/[w]", "*.c", "/w/a.c", false },
		{ "/", "*.c", "/a.c", true },
	};

	for (size_t i = 0; i < ARRAY_SIZE(examples); i++) {
		scoped(pattern_free) struct pattern pattern = { 0 };
		struct error err = { 0 };

		assert_int_equal(
			pattern_parse(examples[i].directory, examples[i].text, &pattern, &err), 0);
		if (pattern_matches(&pattern, examples[i].path) != examples[i].matches)
			fail_msg("'%s' against '%s'", examples[i].text, examples[i].path);
	}
}

/* An unset variable in a script must not stand for everything. */
static void an_empty_operand_is_refused(maybe_unused void **state)
{
	scoped(pattern_free) struct pattern pattern = { 0 };
	struct error err = { 0 };

	assert_int_equal(pattern_parse("/w", "", &pattern, &err), -EINVAL);
}

static void paths_are_made_relative(maybe_unused void **state)
{
	static const char *const examples[][3] = {
		{ "/w/a", "/w", "a" },
		{ "/w", "/w", "." },
		{ "/w/a", "/w/ab/c", "../../a" },
		{ "/x/y", "/w", "../x/y" },
		{ "/a/b", "/", "a/b" },
		{ "/", "/w", ".." },
	};

	for (size_t i = 0; i < ARRAY_SIZE(examples); i++) {
		scoped_buffer out = { 0 };

		assert_int_equal(path_add_relative(&out, examples[i][0], examples[i][1]), 0);
		assert_string_equal(out.data, examples[i][2]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(operands_match_as_in_git),
		cmocka_unit_test(an_empty_operand_is_refused),
		cmocka_unit_test(paths_are_made_relative),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
