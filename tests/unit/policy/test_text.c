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
		{ "mysql -uroot -pword db", "mysql -uroot -p*** db" },
		{ "sshpass -p word ssh -p 22 h", "sshpass -p *** ssh -p 22 h" },
		{ "mysql db; mkdir -p d", "mysql db; mkdir -p d" },
		{ "curl https://h/hook/AbCdEfGh12345678ZzYy9", "curl https://h/hook/withheld" },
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

static void settings_keep_all_but_their_credentials(maybe_unused void **state)
{
	static const struct {
		enum home_kind syntax;
		const char *text, *screened; /* NULL if it holds no credential */
	} cases[] = {
		{ HOME_SCRIPT, "export A=1 B_KEY=\"x y\" C=2", "export A=1 B_KEY C=2" },
		{ HOME_SCRIPT, "MY_TOKEN=x; export MY_TOKEN",
		  "MY_TOKEN=${MY_TOKEN-}; export MY_TOKEN" },
		{ HOME_SCRIPT, "export PRIVATE_KEY='a\nb'\nls", "export PRIVATE_KEY\nls" },
		{ HOME_SCRIPT, "export STRIPE=a1b2c3d4e5f6g7h8i9j0k", "export STRIPE" },
		{ HOME_SCRIPT, "# export OLD_TOKEN=it's\nls 'a'", "# export OLD_TOKEN's\nls 'a'" },
		{ HOME_SCRIPT, "export DB=postgres://u:p@h/d", "export DB=postgres://h/d" },
		{ HOME_SCRIPT, "set -gx A_TOKEN abc", "set -gx A_TOKEN $A_TOKEN" },
		{ HOME_SCRIPT, "alias d='db --password hunter2'",
		  "alias d='db --password withheld'" },
		{ HOME_SCRIPT, "curl -H \"Authorization: Bearer a.b.c.d\" u",
		  "curl -H \"Authorization: Bearer withheld\" u" },
		{ HOME_SCRIPT, "x=${K:-ghp_0123456789abcdef}", "x=${K:-withheld}" },
		{ HOME_SCRIPT, "local key=$1 token=\"${w[i]}\"; case $1 in --key) k=up;; esac" },
		{ HOME_SCRIPT,
		  "export GH_TOKEN=$(gh auth token) P=/nix/store/a1b2c3d4e5f6g7h8i9j0k" },
		{ HOME_SCRIPT, "grep \"token=\" f; echo \"done\"; gpg --list-key | less" },
		{ HOME_GIT,
		  "[user]\n\tsigningkey = AB12\n[credential]\n\thelper = store\n\tusername = a" },
		{ HOME_GIT,
		  "# c\n[remote \"token\"]\n\turl = ssh://git@h/auth\n\tfetch = +auth:auth" },
		{ HOME_GIT,
		  "[branch \"sk-learn-upgrade-now\"]\n\tmerge = refs/heads/sk-learn-upgrade-now" },
		{ HOME_GIT, "[credential]\n\thelper = \"!f() { echo password=p; }; f\"\n\ta = 1",
		  "[credential]\n\ta = 1\n" },
		{ HOME_INI, "always-auth=true\n; why\nfund=false" },
		{ HOME_INI, "#_authToken=old\nfund=false", "fund=false\n" },
		{ HOME_INI, "token = \"\"\"\na\n\"\"\"\nb = 1", "b = 1\n" },
		{ HOME_INI, "signing.key=a\\\nb\nc=1", "c=1\n" },
		{ HOME_INI, "BUNDLE_PATH: v\nBUNDLE_GEMS__X__COM: \"u:p\"", "BUNDLE_PATH: v\n" },
		{ HOME_XML, "<a><add key=\"ClearTextPassword\" value=\"p\" /><add key=\"u\"/></a>",
		  "<a><add key=\"u\"/></a>" },
		{ HOME_XML, "<a><httpHeaders><value>t</value></httpHeaders></a>", "<a></a>" },
		{ HOME_XML, "<a><password><![CDATA[</a>p", "<a>" },
		{ HOME_XML, "<mirror><url>https://h</url><email>a@b</email></mirror>" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct buffer text = { (char *)cases[i].text, strlen(cases[i].text) }, out = { 0 };
		const int found = screen_text(NULL, cases[i].syntax, &text, &out);

		assert_true(found >= 0);
		assert_string_equal(found ? out.data : "(none)", cases[i].screened ?: "(none)");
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
		cmocka_unit_test(settings_keep_all_but_their_credentials),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
