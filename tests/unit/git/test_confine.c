/* GIT5: what a git that reads a session's files can do, and what it cannot. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <sys/wait.h>

#include "base/array.h"
#include "base/path.h"
#include "base/tree.h"
#include "git/run/confine.h"

static int run_script(const void *script)
{
	int status = system(script); /* NOLINT(cert-env33-c) */

	return WIFEXITED(status) ? WEXITSTATUS(status) : -ECHILD;
}

static void a_program_writes_only_where_it_may(void **state)
{
	static const struct {
		const char *script;
		bool is_allowed;
	} cases[] = {
		{ "cat $TOP/file >/dev/null && echo x >$TOP/own/new", true },
		{ "(echo x >>$TOP/file) 2>/dev/null", false },
		{ "head -c1 /dev/zero >/dev/null 2>&1", false },
		{ "kill -0 $TESTER 2>/dev/null", false },
		{ "python3 -Sc 'import _socket; _socket.socket(1)' 2>/dev/null", false },
	};
	char top[] = "/tmp/scratchfs-confine-XXXXXX", own[sizeof(top) + 4], pid[16];

	(void)state;
	assert_non_null(mkdtemp(top));
	(void)snprintf(own, sizeof(own), "%s/own", top);
	(void)snprintf(pid, sizeof(pid), "%d", getpid());
	assert_int_equal(setenv("TOP", top, 1) | setenv("TESTER", pid, 1), 0);
	assert_int_equal(run_script("mkdir $TOP/own && touch $TOP/file"), 0);

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		const int status = confine_call(own, run_script, cases[i].script);

		assert_int_equal(run_script(cases[i].script), 0);
		if (status < 0 || (status == 0) != cases[i].is_allowed)
			fail_msg("%s gave %d", cases[i].script, status);
	}
	assert_int_equal(tree_remove(AT_FDCWD, top), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_program_writes_only_where_it_may),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
