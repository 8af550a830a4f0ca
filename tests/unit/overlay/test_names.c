#include <stdio.h>
#include <string.h>

#include "tests/unit/overlay/fixture.h"

#define NAME_COUNT 100
#define NAMES_PER_CALL 7

struct census {
	unsigned seen[NAME_COUNT], others, in_call;
	uint64_t next;
};

static bool count_name(void *context, const char *name,
		       maybe_unused const struct lookup_result *entry, uint64_t next)
{
	struct census *census = context;

	if (census->in_call++ >= NAMES_PER_CALL)
		return false;
	if (name[0] == 'f')
		census->seen[strtoul(name + 1, NULL, 10)]++;
	else
		census->others++;
	census->next = next;
	return true;
}

static const char *numbered(char letter, unsigned number)
{
	static char name[16];

	(void)snprintf(name, sizeof(name), "%c%u", letter, number);
	return name;
}

static void a_listing_gives_each_lasting_name_once_and_ends(void **state)
{
	struct fixture *fx = *state;
	struct census census = { 0 };
	const struct lister lister = { count_name, &census, NAMES_PER_CALL };
	unsigned calls = 0;

	for (unsigned i = 0; i < NAME_COUNT; i++) {
		(i % 2 ? host_put : inside_put)(fx, numbered('f', i), "");
		inside_put(fx, numbered('x', i), "");
	}
	overlay_catch_up(fx->overlay);

	struct node *dir = inside_find(fx, "").node;
	do {
		census.in_call = 0;
		assert_int_equal(overlay_list(fx->overlay, dir, census.next, &lister), 0);
		assert_int_equal(inside_unlink(fx, numbered('x', calls)), 0);
		for (unsigned i = 0; i < 2 * NAMES_PER_CALL; i++)
			inside_put(fx, numbered('y', calls * NAME_COUNT + i), "");
		assert_true(++calls < NAME_COUNT);
	} while (census.in_call > 0);

	for (unsigned i = 0; i < NAME_COUNT; i++)
		assert_int_equal(census.seen[i], 1);
}

static void host_hard_links_stay_one_node_after_a_resume(void **state)
{
	struct fixture *fx = *state;

	host_put(fx, "a", "old");
	assert_int_equal(linkat(fx->workspace_fd, "a", fx->workspace_fd, "b", 0), 0);
	inside_put(fx, "a", "new");
	assert_int_equal(inside_unlink(fx, "a"), 0);

	fixture_resume(fx);
	assert_string_equal(inside_read(fx, "b"), "new");
	assert_int_equal(inside_find(fx, "b").st.st_nlink, 1);
}

/* The host's number is then shown by two files, unless one is set apart. */
static void a_changed_file_keeps_its_number_to_itself(void **state)
{
	struct fixture *fx = *state;

	host_put(fx, "f", "old");
	inside_put(fx, "f", "new");
	assert_int_equal(renameat(fx->workspace_fd, "f", fx->workspace_fd, "g"), 0);

	for (int pass = 0; pass < 2; pass++, fixture_resume(fx)) {
		overlay_catch_up(fx->overlay);
		assert_int_not_equal(inside_find(fx, "g").st.st_ino, host_version(fx, "g").ino);
		assert_int_equal(inside_find(fx, "f").st.st_ino, host_version(fx, "g").ino);
		assert_string_equal(inside_read(fx, "g"), "old");
	}
}

static void exchanged_host_directories_keep_their_files(void **state)
{
	struct fixture *fx = *state;

	host_put(fx, "a", NULL);
	host_put(fx, "a/f", "from a");
	host_put(fx, "b", NULL);
	host_put(fx, "b/f", "from b");
	assert_int_equal(inside_rename(fx, "a", "b", 0), -ENOTEMPTY);
	assert_int_equal(inside_rename(fx, "a", "b", RENAME_EXCHANGE), 0);

	fixture_resume(fx);
	assert_string_equal(inside_read(fx, "a/f"), "from b");
	assert_string_equal(inside_read(fx, "b/f"), "from a");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		fixture_test(a_listing_gives_each_lasting_name_once_and_ends),
		fixture_test(host_hard_links_stay_one_node_after_a_resume),
		fixture_test(a_changed_file_keeps_its_number_to_itself),
		fixture_test(exchanged_host_directories_keep_their_files),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
