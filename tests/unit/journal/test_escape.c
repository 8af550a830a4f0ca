#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "base/array.h"
#include "base/escape.h"

struct example {
	const char *text, *escaped;
};

static void check(int (*escape)(struct buffer *, const char *), const struct example *examples,
		  size_t count)
{
	for (size_t i = 0; i < count; i++) {
		scoped_buffer out = { 0 };

		assert_int_equal(escape(&out, examples[i].text), 0);
		assert_string_equal(out.data, examples[i].escaped);
	}
}

static void names_are_quoted_only_when_they_must_be(maybe_unused void **state)
{
	static const struct example examples[] = {
		{ "", "" },
		{ "src/a b.c", "src/a b.c" },
		{ "caf\xc3\xa9 \xf0\x9f\x8c\x8d", "caf\xc3\xa9 \xf0\x9f\x8c\x8d" },
		{ "a\nb\t", "\"a\\nb\\t\"" },
		{ "say \"x\\y\"", "\"say \\\"x\\\\y\\\"\"" },
		{ "\x1b[2J\x7f", "\"\\033[2J\\177\"" },
		{ "\xc3\xa9\xe2\x80\xaetxt", "\"\xc3\xa9\\342\\200\\256txt\"" },
		{ "\xff", "\"\\377\"" },
	};

	check(escape_name, examples, ARRAY_SIZE(examples));
}

static void a_patch_has_only_ascii_names(maybe_unused void **state)
{
	static const struct example examples[] = {
		{ "a/plain name", "a/plain name" },
		{ "a/caf\xc3\xa9", "\"a/caf\\303\\251\"" },
	};

	check(escape_name_ascii, examples, ARRAY_SIZE(examples));
}

static void a_message_stays_on_its_line(maybe_unused void **state)
{
	static const struct example examples[] = {
		{ "say \"a\\b\"", "say \"a\\b\"" },
		{ "a\nb\rc\bd", "a\\nb\\rc\\bd" },
		{ "\x1b]0;title\a", "\\x1b]0;title\\a" },
		{ "\xc2\x9b|\x9b", "\\u009b|\\x9b" },
		{ "\xe2\x81\xa6|\xe2\x80\xa8|\xef\xbb\xbf", "\\u2066|\\u2028|\\ufeff" },
		{ "\xf3\xa0\x81\x81", "\\U000e0041" },
		{ "\xc0\x9b|\xe2\x80", "\\xc0\\x9b|\\xe2\\x80" },
	};

	check(escape_line, examples, ARRAY_SIZE(examples));
	for (size_t i = 0; i < ARRAY_SIZE(examples); i++) {
		char printed[64] = "";
		FILE *stream = fmemopen(printed, sizeof(printed), "w");

		assert_non_null(stream);
		escape_print(stream, examples[i].text);
		assert_int_equal(fclose(stream), 0);
		assert_string_equal(printed, examples[i].escaped);
	}
}

static void content_keeps_newlines_and_tabs(maybe_unused void **state)
{
	static const char content[] = "\ta\r\nb\0c\n";
	scoped_buffer out = { 0 };

	assert_int_equal(escape_content(&out, content, sizeof(content) - 1), 0);
	assert_string_equal(out.data, "\ta\\r\nb\\x00c\n");
}

static void only_shortest_forms_are_utf8(maybe_unused void **state)
{
	static const char *const valid[] = { "", "a", "\xc2\x80", "\xef\xbf\xbf",
					     "\xf4\x8f\xbf\xbf" };
	static const char *const invalid[] = { "\x80",	       "\xc1\xbf",	   "\xe0\x9f\xbf",
					       "\xed\xa0\x80", "\xf4\x90\x80\x80", "\xf0\x9f\x8c" };

	for (size_t i = 0; i < ARRAY_SIZE(valid); i++)
		assert_true(utf8_is_valid(valid[i], strlen(valid[i])));
	for (size_t i = 0; i < ARRAY_SIZE(invalid); i++)
		assert_false(utf8_is_valid(invalid[i], strlen(invalid[i])));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(names_are_quoted_only_when_they_must_be),
		cmocka_unit_test(a_patch_has_only_ascii_names),
		cmocka_unit_test(a_message_stays_on_its_line),
		cmocka_unit_test(content_keeps_newlines_and_tabs),
		cmocka_unit_test(only_shortest_forms_are_utf8),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
