/* Git's text formats: paths in a repository, ref names and configuration. And a base's record. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/array.h"
#include "git/config/config.h"
#include "git/format/layout.h"
#include "git/state/record.h"

#define ONE "1111111111111111111111111111111111111111"

#define TEXT(literal) (&(const struct buffer){ (char *)(literal), strlen(literal), 0 })

static void paths_have_their_roles(void **state)
{
	static const struct {
		const char *path;
		enum git_role role;
	} cases[] = {
		{ "HEAD", GIT_HEAD },
		{ "HEAD.lock", GIT_TRANSIENT },
		{ "config", GIT_OTHER },
		{ "config.lock", GIT_TRANSIENT },
		{ "hooks/Gemfile.lock", GIT_OTHER },
		{ "modules/sub/HEAD", GIT_OTHER },
		{ "modules/sub/index.lock", GIT_OTHER },
		{ "refs/heads/config", GIT_REF },
		{ "refs/heads/tmp_x", GIT_REF },
		{ "refs/heads/a/b.lock", GIT_TRANSIENT },
		{ "logs/refs/heads/main", GIT_LOG },
		{ "objects/ab/cdef", GIT_OBJECT },
		{ "objects/ab/tmp_obj_x", GIT_TRANSIENT },
		{ "objects/pack/.tmp-1-pack-ab.pack", GIT_TRANSIENT },
		{ "objects/pack/pack-ab.idx", GIT_OBJECT },
		{ "objects/pack/multi-pack-index", GIT_OBJECT_CACHE },
		{ "objects/info/alternates", GIT_OBJECT_FILE },
		{ "rebase-merge/done", GIT_OPERATION },
		{ "worktrees/w", GIT_WORKTREE },
		{ "worktrees/w/index", GIT_INDEX },
		{ "worktrees/w/index.lock", GIT_TRANSIENT },
		{ "worktrees/w/packed-refs", GIT_OTHER },
		{ "worktrees/w/config.worktree", GIT_OTHER },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		if (git_role_of(cases[i].path) != cases[i].role)
			fail_msg("%s has role %d", cases[i].path, git_role_of(cases[i].path));
}

static void ref_names_follow_gits_rules(void **state)
{
	static const char *const good[] = { "refs/heads/a", "refs/heads/a.b/$(c)",
					    "refs/tags/\xc3\xa9", "refs/heads/a@b" };
	static const char *const bad[] = {
		"",	     "main",	  "/refs/a", "refs/a/",	    "refs//a",
		"refs/../a", "refs/.a",	  "refs/a.", "refs/a.lock", "refs/a.lock/b",
		"refs/a b",  "refs/a\nb", "refs/a~", "refs/a@{1",   "refs/a\\b"
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(good); i++)
		assert_true(git_ref_name_is_valid(good[i]));
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		if (git_ref_name_is_valid(bad[i]))
			fail_msg("'%s' passed", bad[i]);
}

static void only_known_settings_are_inert(void **state)
{
	static const struct {
		const char *key, *value;
		bool is_inert;
	} cases[] = {
		{ "user.name", "A", true },
		{ "branch.a/b.remote", "origin", true },
		{ "remote.origin.url", "git@example.test:a/b", true },
		{ "submodule.a.url", "https://[::1]/a", true },
		{ "branch.main.remote", "ext::sh -c x", false },
		{ "remote.origin.url", "helper://a", false },
		{ "remote.origin.pushurl", "-oProxyCommand=x", false },
		{ "remote.origin.uploadpack", "x", false },
		{ "hook.lint.command", "x", false },
		{ "some.future", "x", false },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		if (git_setting_is_inert(&(struct git_setting){
			    NULL, cases[i].key, cases[i].value }) != cases[i].is_inert)
			fail_msg("%s = %s", cases[i].key, cases[i].value);
}

/* Version 1, as layers hold it. These bytes never change. */
static void a_stored_base_is_read_and_written_the_same(maybe_unused void **state)
{
	static const char stored[] = "\x01\x28" ONE "\x0frefs/heads/main\x80\x01\x06/w/lib"
				     "\x13/w/.git/modules/lib\x01\x00\x01\x00\xe8\x07";
	struct buffer bytes = { (char *)stored, sizeof(stored) - 1 };
	scoped_buffer written = { 0 };
	struct base_record record;

	assert_int_equal(base_record_decode(&bytes, &record), 0);
	assert_string_equal(record.head.commit.text, ONE);
	assert_string_equal(record.head.branch, "refs/heads/main");
	assert_string_equal(record.repository, "/w/.git/modules/lib");
	assert_string_equal(base_name_of(record.tree).text, "77de28369acc5530");
	assert_true(record.holds && !record.keeps_pin && record.is_joined &&
		    !record.untracked_follow);
	assert_true(record.head.stamp == 128 && record.captured_ns == 1000);
	assert_int_equal(base_record_encode(&record, &written), 0);
	assert_true(buffer_equal(&written, &bytes));
	while (bytes.size-- > 0)
		assert_int_equal(base_record_decode(&bytes, &record), -EBADMSG);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(paths_have_their_roles),
		cmocka_unit_test(ref_names_follow_gits_rules),
		cmocka_unit_test(only_known_settings_are_inert),
		cmocka_unit_test(a_stored_base_is_read_and_written_the_same),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
