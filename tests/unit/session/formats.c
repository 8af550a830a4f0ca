/* Files as scratchfs stored them after a run of COMMAND and a commit. They never change. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/io.h"
#include "base/path.h"
#include "journal/commit/publish/history.h"
#include "policy/policy.h"
#include "session/steps/timeline.h"

#define COMMAND "echo new >price; echo 1 >added"
#define WORKSPACE "/tmp/ana/shop"

static void a_policy_of_format_2_opens(maybe_unused void **state)
{
	scoped_fd fd = open(FIXTURES "/policy-2", O_RDONLY | O_CLOEXEC);
	scoped_buffer text = { 0 }, saved = { 0 };
	scoped_policy *policy = NULL;
	struct error err = { 0 };

	assert_int_equal(io_read_all(fd, SIZE_MAX, &text), 0);
	assert_int_equal(policy_load(text.data, text.size, &policy, &err), 0);
	assert_int_equal(policy_save(policy, &saved, &err), 0);
	assert_string_equal(saved.data, text.data);
}

static void a_history_entry_of_format_1_opens(maybe_unused void **state)
{
	scoped_fd dir_fd = open(FIXTURES "/entry-1", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	scoped_history history = { 0 };
	struct error err = { 0 };

	assert_int_equal(history_load(dir_fd, &history, &err), 0);
	assert_int_equal(history.count, 1);

	const struct history_entry *entry = &history.entries[0];
	assert_int_equal(entry->id, 1);
	assert_int_equal(entry->action, HISTORY_COMMIT);
	assert_string_equal(entry->workspace, WORKSPACE);
	assert_string_equal(entry->session_name, "s");
	assert_int_equal(entry->count, 2);
	assert_int_equal(entry->paths.count, 2);
	assert_string_equal(entry->paths.items[1], WORKSPACE "/price");
}

static int check_step(const struct timeline_step *step, void *visits)
{
	++*(int *)visits;
	assert_int_equal(step->number, 1);
	assert_string_equal(step->command, COMMAND);
	assert_int_equal(step->before, 2);
	assert_int_equal(step->after, 3);
	assert_true(step->ended);
	assert_int_equal(step->path_count, 2);
	assert_string_equal(step->paths[0].path, WORKSPACE "/added");
	assert_int_equal(step->paths[0].effect, STEP_ADDED);
	assert_int_equal(step->paths[1].effect, STEP_MODIFIED);
	return 0;
}

static void steps_of_format_1_open(maybe_unused void **state)
{
	scoped_fd dir_fd = open(FIXTURES, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	struct error err = { 0 };
	int visits = 0;

	assert_int_equal(timeline_read(dir_fd, 1, check_step, &visits, &err), 0);
	assert_int_equal(visits, 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_policy_of_format_2_opens),
		cmocka_unit_test(a_history_entry_of_format_1_opens),
		cmocka_unit_test(steps_of_format_1_open),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
