#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <string.h>

#include "policy/policy.h"
#include "policy/route/alias.h"

#include "base/array.h"

/* Compiles words such as "hide=/a|glob", without a look at the host. A capital marks a default. */
static struct policy *compile(const char *words)
{
	scoped_buffer text = { 0 };
	struct settings list = { 0 };
	struct error err = { 0 };
	struct policy *policy = NULL;

	assert_int_equal(buffer_printf(&text,
				       "Mode=scratch Workspace=/h/w Store=/h/store Layer=/tmp %s",
				       words),
			 0);
	for (char *rest = text.data; rest && *rest;) {
		char *word = strsep(&rest, " ");
		const char *key = strsep(&word, "="), *value = strsep(&word, "|");
		struct setting draft = { setting_key_find(key),
					 key[0] < 'a' ? SOURCE_DEFAULT : SOURCE_FLAG, value, word,
					 "test" };

		assert_int_equal(settings_add(&list, &draft, &err), 0);
	}
	assert_int_equal(policy_compile(&list, &policy, &err), 0);
	return policy;
}

static void each_path_takes_its_route(maybe_unused void **state)
{
	static const char *const cases[][3] = {
		/* The table of modes */
		{ "", "/", "layer" },
		{ "write=/g", "/g/f", "host" },
		{ "write=/g", "/gg", "layer" },
		{ "mode=read-only", "/h/w/f", "read-only" },
		{ "mode=read-only", "/tmp/f", "layer" },
		{ "mode=read-only write=/g", "/g/f", "read-only" },
		{ "mode=read-only write=/tmp/g", "/tmp/g/f", "layer" },
		{ "mode=direct", "/h/w/f", "host" },
		{ "mode=direct", "/h/f", "read-only" },
		{ "mode=direct", "/tmp/f", "layer" },
		{ "mode=direct ask=yes", "/h/f", "ask" },
		{ "mode=direct ask=yes approved=/h/f", "/h/f/g", "host" },
		{ "mode=read-only ask=yes approved=/h/f", "/h/f", "layer" },
		{ "mode=off hide=/a", "/a", "host" },
		/* The longest path wins, and on a tie the stricter */
		{ "write=/h", "/h/w/f", "layer" },
		{ "write=/h/w/out", "/h/w/out/f", "host" },
		{ "write=/a protect=/a/b", "/a/b/f", "read-only" },
		{ "protect=/a write=/a/b", "/a/b/f", "host" },
		{ "protect=/a write=/a", "/a", "read-only" },
		{ "protect=/h", "/h/w/f", "layer" },
		{ "write=/tmp", "/tmp/f", "host" },
		{ "layer=/a write=/a", "/a", "layer" },
		{ "mode=direct layer=/a", "/a/f", "layer" },
		{ "layer=/a write=/a/b", "/a/b", "host" },
		{ "keep=/a write=/a/b", "/a/b", "layer" },
		/* Globs */
		{ "protect=/|**/*.d write=/a/x.d/f", "/a/x.d/f", "read-only" },
		{ "hide=/|**/.env* write=/a", "/a/b/.env.local", "hidden" },
		{ "hide=/|**/.env*", "/.env", "hidden" },
		{ "hide=/|**/.env*", "/a/x.envy", "layer" },
		{ "hide=/a|*/k", "/a/b/c/k", "layer" },
		{ "hide=/a|**/**/k", "/a/k/f", "hidden" },
		{ "hide=/a|**", "/a", "layer" },
		{ "hide=/a|**", "/a/b/c", "hidden" },
		{ "write=/h|**/*.log", "/h/x/a.log", "host" },
		{ "write=/h|**/*.log", "/h/w/a.log", "layer" },
		{ "write=/h|*", "/h/w/f", "layer" },
		{ "write=/a|**/*.log protect=/a/p", "/a/p/x.log", "read-only" },
		{ "Hide=/mnt|?/users/*/.ssh", "/mnt/c/USERS/ana/.SSH/id", "hidden" },
		/* Only a show lifts a hide */
		{ "hide=/a write=/a/b", "/a/b", "hidden" },
		{ "hide=/a show=/a/b write=/a/b", "/a/b", "host" },
		{ "hide=/a show=/a", "/a", "hidden" },
		{ "Hide=/a show=/a", "/a", "layer" },
		{ "hide=/|**/.env* show=/a/.env.example", "/a/.env.example", "layer" },
		{ "hide=/|**/.env* show=/a|**/.env.example", "/a/b/.env.example", "layer" },
		{ "hide=/|**/.env* show=/a", "/a/.env", "hidden" },
		{ "hide=/a show=/a|*.pub", "/a/k.pub", "layer" },
		{ "hide=/a show=/a|*.pub", "/a/k", "hidden" },
		/* PR1 */
		{ "hide=/a show=/a|*/x", "/a/b/x", "hidden" },
		{ "hide=/h", "/h", "layer" },
		{ "hide=/h", "/h/f", "hidden" },
		{ "hide=/h", "/h/w/f", "layer" },
		{ "hide=/h|*", "/h/w/f", "layer" },
		{ "hide=/h write=/", "/h", "layer" },
		{ "hide=/h/w", "/h/w", "hidden" },
		/* PR2 */
		{ "show=/h/store", "/h/store", "hidden" },
		{ "show=/h/store/a/b", "/h/store/a/b", "hidden" },
		{ "show=/h|**/*", "/h/store/a", "hidden" },
		{ "show=/a/.scratchfs-stage-1", "/a/.scratchfs-stage-1/f", "hidden" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct policy *policy = compile(cases[i][0]);
		const char *route = route_name(policy_route(policy, cases[i][1]));

		policy_free(policy);
		if (strcmp(route, cases[i][2]) != 0)
			fail_msg("under '%s', %s is %s", cases[i][0], cases[i][1], route);
	}
}

static void uniform_only_with_no_stricter_rule_beneath(maybe_unused void **state)
{
	struct policy *policy = compile("write=/ hide=/a/b/c protect=/p|*/x write=/g/h");

	assert_false(policy_is_uniform(policy, "/a/b"));
	assert_false(policy_is_uniform(policy, "/p/q"));
	assert_false(policy_is_uniform(policy, "/h"));
	assert_true(policy_is_uniform(policy, "/a/d"));
	assert_true(policy_is_uniform(policy, "/p/q/r"));
	assert_true(policy_is_uniform(policy, "/g"));
	assert_true(policy_guards_beneath(policy, "/g"));
	assert_false(policy_guards_beneath(policy, "/g/h/i"));
	policy_free(policy);
}

static void answers_outlive_a_replacement(maybe_unused void **state)
{
	struct policy *policy = compile("write=/g");
	struct verdict before = policy_judge(policy, "/g/f");

	policy_replace(policy, compile(""));
	assert_int_equal(policy_route(policy, "/g/f"), ROUTE_LAYER);
	assert_string_equal(before.rule->text, "write /g (test)");
	policy_free(policy);
}

/* As the first release wrote it: never change this text. */
static const char format_1[] = "scratchfs-policy 1\n"
			       "mode\tdirect\t\tflag\tcommand line\t\n"
			       "workspace\t/h/w%09x\t\tdefault\tdefault\t\n"
			       "store\t/h/store\t\tdefault\tdefault\t\n"
			       "hide\t/\t**/.env*\tproject\t/h/w/.scratchfs.ini:1\t\n"
			       "write\t/h/100%25\t\tprofile\tprofile p:2\tdirectory\n"
			       "allow\texample.org:22\t\tstanding\tgrants.ini:3\t\n"
			       "memory\t2G\t\tconfig\tconfig.ini:1\t\n"
			       "publish\t3000\t\tvariable\tSCRATCHFS_PUBLISH\t\n"
			       "end\n";

static void format_1_opens_and_is_written_with_a_checksum(maybe_unused void **state)
{
	struct buffer text = { 0 };
	struct error err = { 0 };
	struct policy *policy = NULL;

	assert_int_equal(policy_load(format_1, strlen(format_1), &policy, &err), 0);
	assert_int_equal(policy_route(policy, "/h/w\tx/f"), ROUTE_HOST);
	assert_int_equal(policy_route(policy, "/h/100%/f"), ROUTE_HOST);
	assert_int_equal(policy_route(policy, "/h/100%/.env"), ROUTE_HIDDEN);
	assert_int_equal(policy_terms(policy)->limits.memory_bytes, UINT64_C(2) << 30);
	assert_int_equal(policy_terms(policy)->net.rules[0].port, 22);
	assert_int_equal(policy_terms(policy)->net.publications[0].host, 3000);
	assert_int_equal(policy_save(policy, &text, &err), 0);
	assert_non_null(strstr(text.data, "scratchfs-policy 2\nmode\tdirect\t"));
	for (size_t i = 0; i < text.size; i++) {
		const char byte = text.data[i];

		for (unsigned change = 1; change <= UINT8_MAX; change++) {
			struct settings list = { 0 };

			text.data[i] = (char)(byte ^ change);
			assert_true(settings_load(text.data, text.size, &list, &err) < 0);
			assert_int_equal(list.count, 0);
		}
		text.data[i] = byte;
	}
	policy_free(policy);
	assert_int_equal(policy_load(text.data, text.size, &policy, &err), 0);
	assert_int_equal(policy_route(policy, "/h/100%/.env"), ROUTE_HIDDEN);
	buffer_free(&text);
	policy_free(policy);
}

/* Never change this text either. */
static const char format_2[] = "scratchfs-policy 2\n"
			       "mode\tscratch\t\tdefault\tdefault\t\t\n"
			       "workspace\t/h/work\t\tdefault\tdefault\t\t\n"
			       "store\t/h/store\t\tdefault\tdefault\t\t\n"
			       "home\t/h\t\tdefault\tdefault\t\t\n"
			       "home\t/run/user/1\t\tdefault\tdefault\t\t.runtime\n"
			       "secret\tK@example.org:443\t\tflag\tcommand line\t\t\n"
			       "publish\t3001:3000\t\tflag\tcommand line\t\t\n"
			       "end 25ff01e7893f06ed\n";

static void format_2_opens(maybe_unused void **state)
{
	scoped_policy *policy = NULL;

	assert_int_equal(policy_load(format_2, strlen(format_2), &policy, &(struct error){ 0 }), 0);
	assert_int_equal(policy_route(policy, "/h/.cargo/bin"), ROUTE_LAYER);
	assert_int_equal(policy_route(policy, "/h/.unknown"), ROUTE_HIDDEN);
	assert_int_equal(policy_route(policy, "/run/user/1/bus"), ROUTE_HIDDEN);
	assert_int_equal(policy_terms(policy)->net.publications[0].host, 3001);
}

static void a_cut_or_newer_policy_is_refused(maybe_unused void **state)
{
	static const char newer[] = "scratchfs-policy 3\nend\n";
	struct error err = { 0 };
	struct policy *policy = NULL;

	for (size_t size = 0; size < strlen(format_1); size++)
		assert_true(policy_load(format_1, size, &policy, &err) < 0);
	assert_int_equal(policy_load(newer, strlen(newer), &policy, &err), -EPROTONOSUPPORT);
}

static int note_alias(void *found, const char *alias, const char *inner)
{
	return buffer_printf(found, "%s[%s] ", alias, inner);
}

static void aliases_follow_the_tree_of_mounts(maybe_unused void **state)
{
	struct mount_entry entries[] = {
		{ 1, 0, 8, "/", "/" },
		{ 2, 1, 8, "/h", "/second" },
		{ 3, 1, 8, "/h/.ssh/keys", "/part" },
		{ 4, 1, 8, "/other", "/unrelated" },
		{ 5, 1, 8, "/h", "/under/covered" },
		{ 6, 1, 9, "/", "/under" },
	};
	struct mountinfo mounts = { entries, ARRAY_SIZE(entries) };
	struct buffer found = { 0 };

	assert_int_equal(alias_visit(&mounts, "/h/.ssh", note_alias, &found), 0);
	assert_int_equal(alias_visit(&mounts, "/second/k", note_alias, &found), 0);
	assert_string_equal(found.data, "/second/.ssh[] /part[keys] /h/k[] ");
	buffer_free(&found);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_path_takes_its_route),
		cmocka_unit_test(uniform_only_with_no_stricter_rule_beneath),
		cmocka_unit_test(answers_outlive_a_replacement),
		cmocka_unit_test(format_1_opens_and_is_written_with_a_checksum),
		cmocka_unit_test(format_2_opens),
		cmocka_unit_test(a_cut_or_newer_policy_is_refused),
		cmocka_unit_test(aliases_follow_the_tree_of_mounts),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
