/* Git's text formats: paths in a repository, ref names, packed-refs and configuration. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/array.h"
#include "git/config/config.h"
#include "git/transfer/refs.h"

#define ONE "1111111111111111111111111111111111111111"
#define TWO "2222222222222222222222222222222222222222"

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
		{ "objects/info/alternates", GIT_OTHER },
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

static void a_deleted_ref_leaves_packed_refs_with_its_peeled_value(void **state)
{
	scoped(refs_free) struct refs refs = { 0 };
	scoped_buffer text = { 0 };

	(void)state;
	assert_int_equal(buffer_add_string(&refs.host_packed,
					   "# pack-refs with: peeled \n" ONE " refs/tags/a\n^" TWO
					   "\n" TWO " refs/tags/b\n^" ONE "\n"),
			 0);
	assert_int_equal(refs_parse_packed(&refs, VERSION_HOST, &refs.host_packed), 0);
	assert_string_equal(refs_find(&refs, "refs/tags/b")->value[VERSION_HOST], TWO);

	refs_find(&refs, "refs/tags/a")->fate = REF_DELETED;
	assert_int_equal(refs_format_packed(&refs, &text), 0);
	assert_string_equal(text.data,
			    "# pack-refs with: peeled \n" TWO " refs/tags/b\n^" ONE "\n");
}

static void damaged_packed_refs_are_refused(void **state)
{
	static const char *const cases[] = { (ONE " refs/heads/a"), (ONE "\n"),
					     (ONE "1 refs/heads/a\n"), (ONE " config\n"), "\n" };
	scoped(refs_free) struct refs refs = { 0 };

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_int_equal(refs_parse_packed(&refs, VERSION_SESSION, TEXT(cases[i])),
				 -EBADMSG);
}

static int list_setting(const char *key, const char *value, void *context)
{
	return buffer_printf(context, "%s=%s|", key, value);
}

static void configuration_is_read_as_git_reads_it(void **state)
{
	static const struct {
		const char *text, *settings;
	} cases[] = {
		{ "\xef\xbb\xbf[Core]\r\n\tPager = less  -R \r\n", "core.pager=less  -R|" },
		{ "[core] pager=x ; comment\n# [a] b=c\nbare", "core.pager=x|core.bare=true|" },
		{ "[a][core]pager=x", "core.pager=x|" },
		{ "[Filter \"A.\\\"b\"]\nclean = \" a;#\"\\t\\\n b",
		  "filter.A.\"b.clean= a;#\t b|" },
		{ "[Filter.Old]\nclean=", "filter.old.clean=|" },
		{ "[a]\nb = c # \\\n[core]\npager = x", "a.b=c|core.pager=x|" },
		{ "[a\nb=c", NULL },
		{ "[]\nb=c", NULL },
		{ "[a \"b]\nc=d", NULL },
		{ "[a]\nb=\"c\nd\"", NULL },
		{ "[a]\nb=\\q", NULL },
		{ "[a]\n1b=c", NULL },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		scoped_buffer settings = { 0 };

		assert_int_equal(git_config_parse(TEXT(cases[i].text), list_setting, &settings),
				 cases[i].settings ? 0 : -EBADMSG);
		if (cases[i].settings)
			assert_string_equal(settings.data, cases[i].settings);
	}
	assert_int_equal(
		git_config_parse(&(struct buffer){ (char *)"#\0\n[a]b", 7 }, list_setting, NULL),
		-EBADMSG);
}

static void settings_that_run_commands_are_known(void **state)
{
	static const struct {
		const char *key, *value;
		bool runs;
	} cases[] = {
		{ "core.fsmonitor", "./x", true },
		{ "core.fsmonitor", "false", false },
		{ "core.sshcommand", "x", true },
		{ "credential.https://a/b.helper", "x", true },
		{ "includeif.gitdir:/a/.path", "x", true },
		{ "submodule.a.update", "!x", true },
		{ "submodule.a.update", "rebase", false },
		{ "remote.origin.url", "ext::sh -c x", true },
		{ "remote.origin.url", "https://example.org/a", false },
		{ "branch.editor.remote", "origin", false },
		{ "user.name", "x", false },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		if (git_config_runs_command(cases[i].key, cases[i].value) != cases[i].runs)
			fail_msg("misjudged %s = %s", cases[i].key, cases[i].value);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(paths_have_their_roles),
		cmocka_unit_test(ref_names_follow_gits_rules),
		cmocka_unit_test(a_deleted_ref_leaves_packed_refs_with_its_peeled_value),
		cmocka_unit_test(damaged_packed_refs_are_refused),
		cmocka_unit_test(configuration_is_read_as_git_reads_it),
		cmocka_unit_test(settings_that_run_commands_are_known),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
