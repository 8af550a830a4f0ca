#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <string.h>

#include "base/array.h"
#include "policy/load/inifile.h"
#include "policy/load/setting.h"
#include "policy/load/value.h"
#include "policy/secrets/screen.h"
#include "policy/secrets/secret.h"

static void quantities_are_exact_or_refused(maybe_unused void **state)
{
	static const struct {
		int (*parse)(const char *text, uint64_t *ret, struct error *err);
		const char *text;
		uint64_t number; /* 0 for a refusal */
	} cases[] = {
		{ value_bytes, "1.5G", 1610612736 },
		{ value_bytes, "64 MiB", 67108864 },
		{ value_bytes, "none", SETTING_UNLIMITED },
		{ value_bytes, "0" },
		{ value_bytes, "-1" },
		{ value_bytes, "1,5G" },
		{ value_bytes, "99999999999T" },
		{ value_bytes, "1e3" },
		{ value_bytes, "" },
		{ value_duration_ms, "90", 90000 },
		{ value_duration_ms, ".25s", 250 },
		{ value_duration_ms, "2h", 7200000 },
		{ value_duration_ms, "1h30m" },
		{ value_count, "12", 12 },
		{ value_count, "1.000" },
		{ value_thousandths, "0.1", 100 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct error err = { 0 };
		uint64_t number = 0;

		assert_int_equal(cases[i].parse(cases[i].text, &number, &err) == 0,
				 cases[i].number != 0);
		assert_int_equal(number, cases[i].number);
	}
}

static int note_entry(void *found, const struct inifile_entry *entry,
		      maybe_unused struct error *err)
{
	return entry->name ? buffer_printf(found, "[%s]%s=%s@%u", entry->section, entry->name,
					   entry->value, entry->line)
			   : 0;
}

static void ini_reads_as_meant_or_names_the_line(maybe_unused void **state)
{
	static const char *const cases[][2] = {
		{ "\xef\xbb\xbfk = v\r\n", "[]k=v@1" },
		{ "# c\r\tk\t:\tv w \r  j=x", "[]k=v w@2[]j=x@3" },
		{ " [ a b ] ; c\n\nk = v # c\n", "[a b]k=v@3" },
		{ "k = \"/a # b \" # c", "[]k=/a # b @1" },
		{ "k = '/ana's'", "[]k=/ana's@1" },
		{ "k = /c#/d;e", "[]k=/c#/d;e@1" },
		{ "\nk = /a #1", "f:2: '#1' could be a comment or part of the path" },
		{ "k = /a, /b", "f:1: '/a, /b' looks like a list" },
		{ "k = \"/a\" \"/b\"", "f:1: the value does not end with its closing quote" },
		{ "k = \"/a", "f:1: the value does not end with its closing quote" },
		{ "k = \u201c/a\u201d",
		  "f:1: '\u201c/a\u201d' has a curly quote or an invisible space at one end" },
		{ "k = v\n  /more\n", "f:2: expected KEY = VALUE, a [heading] or a comment" },
		{ "[a\n", "f:1: the heading does not end with ']'" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct buffer text = { (char *)cases[i][0], strlen(cases[i][0]) }, found = { 0 };
		struct error err = { 0 };
		int r = inifile_parse("f", &text, note_entry, &found, &err);

		assert_string_equal(r < 0 ? err.message : found.data, cases[i][1]);
		buffer_free(&found);
	}
}

static void secrets_are_masked_and_the_rest_is_kept(maybe_unused void **state)
{
	static const char *const cases[][2] = {
		{ "env API_KEY=abc PATH=/bin make", "env API_KEY=*** PATH=/bin make" },
		{ "x --password 'a b' y", "x --password '***' y" },
		{ "x --token=ab:cd y", "x --token=*** y" },
		{ "curl -H 'Authorization: Bearer abc' u", "curl -H 'Authorization: *** ***' u" },
		{ "curl -u ana:pw u; sort -u f", "curl -u *** u; sort -u f" },
		{ "git clone https://ana:p@ss@h/a@b", "git clone https://h/a@b" },
		{ "pip --proxy ana:pw@p:3128 x", "pip --proxy p:3128 x" },
		{ "ssh -J proxy ana@h", "ssh -J proxy ana@h" },
		{ "echo ghp_0123456789abcdef", "echo ***" },
		{ "echo from-the-variable", "echo ***" },
		{ "cat token.txt keys author=x", "cat token.txt keys author=x" },
		{ "--token", "--token" },
		{ "--token ''", "--token ''" },
	};

	assert_int_equal(setenv("SOME_TOKEN", "from-the-variable", 1), 0);
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct buffer out = { 0 };

		assert_int_equal(secret_redact(&out, cases[i][0]), 0);
		assert_string_equal(out.data, cases[i][1]);
		buffer_free(&out);
	}
}

static void managers_files_lose_their_credentials(maybe_unused void **state)
{
	static const char *const cases[][2] = {
		{ "registry=https://u:p@m/\r\n//m/:_authToken=t\n_auth = t\n; old t\nfund=false",
		  "registry=https://m/\nfund=false\n" },
		{ "npmScopes:\n  a:\n    npmAuthToken: >\n      t\n    npmAuthIdent: u:p\n    x: "
		  "y\n",
		  "npmScopes:\n  a:\n    x: y\n" },
		{ "proxy = u:p@m:3128\nhttpsProxy: \"u:p@m\"",
		  "proxy = m:3128\nhttpsProxy: \"m\"\n" },
		{ "npmScopes: { a: { npmAuthIdent: u } }\n\"//m/:_password\" \"t\"\n", "" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct buffer text = { (char *)cases[i][0], strlen(cases[i][0]) }, out = { 0 };

		assert_int_equal(screen_text(NULL, HOME_INI, &text, &out), 1);
		assert_string_equal(out.data, cases[i][1]);
		buffer_free(&out);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(quantities_are_exact_or_refused),
		cmocka_unit_test(ini_reads_as_meant_or_names_the_line),
		cmocka_unit_test(secrets_are_masked_and_the_rest_is_kept),
		cmocka_unit_test(managers_files_lose_their_credentials),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
