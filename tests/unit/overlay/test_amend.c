/* A commit plans from one revision and settles later. The session goes on in between. */
#include <string.h>

#include "overlay/amend/amend.h"
#include "overlay/store/body.h"
#include "tests/unit/overlay/fixture.h"

static uint64_t freeze(const struct fixture *fx)
{
	struct error err = { 0 };
	uint64_t revision;

	assert_int_equal(overlay_freeze(fx->overlay, &revision, &err), 0);
	return revision;
}

/* The row of a path's entry, with child and covered 0 if it has none. */
static struct entry_row entry_at(const struct fixture *fx, uint64_t revision, const char *path)
{
	struct entry_row entry = { .child = ROOT_NODE_ID };
	char full[PATH_MAX], *rest = NULL;

	(void)snprintf(full, sizeof(full), "%s/%s", fx->workspace, path);
	for (char *name = strtok_r(full, "/", &rest); name; name = strtok_r(NULL, "/", &rest))
		if (store_get_entry(fx->store, revision, entry.child, name, &entry) < 0)
			return (struct entry_row){ 0 };
	return entry;
}

static int send_amendment(const struct fixture *fx, const struct buffer *amendment)
{
	scoped_buffer findings = { 0 };

	return overlay_amend(fx->overlay, amendment, &findings, &(struct error){ 0 });
}

/* `paths` ends with NULL. A rewrite gives "rest". */
static void add_items(const struct fixture *fx, uint64_t revision, enum amend_action action,
		      const char *const *paths, struct buffer *amendment)
{
	const struct buffer rest = { .data = (char *)"rest", .size = 4 };

	for (; *paths; paths++) {
		const struct entry_row entry = entry_at(fx, revision, *paths);
		const struct fingerprint host = host_version(fx, *paths);
		const struct amend_item item = { action, .dir = entry.dir, .name = entry.name,
						 .host = &host,
						 .content =
							 action == AMEND_REWRITE ? &rest : NULL };

		assert_int_equal(amendment_add(amendment, &item), 0);
	}
}

static int amend_as(const struct fixture *fx, struct amend_head head, enum amend_action action,
		    const char *const *paths)
{
	scoped_buffer amendment = { 0 };

	assert_int_equal(amendment_begin(&amendment, &head), 0);
	add_items(fx, head.revision, action, paths, &amendment);
	return send_amendment(fx, &amendment);
}

static int amend(const struct fixture *fx, uint64_t revision, enum amend_action action,
		 const char *const *paths)
{
	return amend_as(fx, (struct amend_head){ .revision = revision }, action, paths);
}
#define PATHS(...) ((const char *const[]){ __VA_ARGS__, NULL })

static void assert_base(struct fixture *fx, const char *path, const char *text)
{
	const uint64_t revision = freeze(fx);
	struct node_row row;
	struct body *body;

	assert_int_equal(
		store_get_node(fx->store, revision, entry_at(fx, revision, path).covered, &row), 0);
	assert_true(row.flags & NODE_BASE_KEPT);
	assert_int_equal(body_open(fx->store, row.base_body, &body), 0);
	buffer_free(&fx->text);
	assert_int_equal(body_read_all(body, PATH_MAX, &fx->text), 0);
	body_close(body);
	assert_string_equal(fx->text.data, text);
}

static void a_settled_file_keeps_its_node_and_follows_the_host(void **state)
{
	struct fixture *fx = *state;

	inside_put(fx, "d", NULL);
	inside_put(fx, "d/f", "mine");

	const struct lookup_result before = inside_find(fx, "d/f");
	const uint64_t revision = freeze(fx);
	host_put(fx, "d", NULL);
	host_put(fx, "d/f", "mine");
	assert_int_equal(amend(fx, revision, AMEND_SETTLE, PATHS("d", "d/f")), 0);
	overlay_catch_up(fx->overlay);

	assert_ptr_equal(inside_find(fx, "d/f").node, before.node);
	assert_int_equal(inside_find(fx, "d/f").st.st_ino, before.st.st_ino);
	assert_int_equal(entry_at(fx, freeze(fx), "d").child, 0);

	host_put(fx, "d/f", "theirs");
	overlay_catch_up(fx->overlay);
	assert_string_equal(inside_read(fx, "d/f"), "theirs");
}

/* Here the old inode goes on under another name; the host may also free it and use it again. */
static void a_settled_file_keeps_its_number_to_itself(void **state)
{
	struct fixture *fx = *state;

	host_put(fx, "f", "old");
	inside_put(fx, "f", "new");

	const uint64_t revision = freeze(fx);
	assert_int_equal(renameat(fx->workspace_fd, "f", fx->workspace_fd, "g"), 0);
	host_put(fx, "f", "new");
	assert_int_equal(amend(fx, revision, AMEND_SETTLE, PATHS("f")), 0);
	overlay_catch_up(fx->overlay);
	assert_int_equal(inside_find(fx, "f").st.st_ino, host_version(fx, "g").ino);
	assert_int_not_equal(inside_find(fx, "g").st.st_ino, host_version(fx, "g").ino);
}

static void a_write_since_the_plan_stays_on_the_committed_base(void **state)
{
	struct fixture *fx = *state;

	host_put(fx, "f", "old");
	inside_put(fx, "f", "planned");

	const uint64_t revision = freeze(fx);
	inside_put(fx, "f", "later");
	host_put(fx, "f", "planned");
	assert_int_equal(amend(fx, revision, AMEND_SETTLE, PATHS("f")), 0);

	fixture_resume(fx);
	assert_string_equal(inside_read(fx, "f"), "later");
	assert_base(fx, "f", "planned");
}

static void a_removal_since_the_plan_stays(void **state)
{
	struct fixture *fx = *state;
	struct error err = { 0 };

	inside_put(fx, "f", "planned");

	const uint64_t revision = freeze(fx);
	assert_int_equal(overlay_set_snapshot(fx->overlay, "plan", revision, &err), 0);
	assert_int_equal(inside_unlink(fx, "f"), 0);
	fixture_resume(fx);
	host_put(fx, "f", "planned");
	assert_int_equal(amend(fx, revision, AMEND_SETTLE, PATHS("f")), 0);

	fixture_resume(fx);
	assert_string_equal(inside_read(fx, "f"), "(absent)");
	assert_int_not_equal(entry_at(fx, freeze(fx), "f").covered, 0);
}

static void a_rename_since_the_plan_stays(void **state)
{
	struct fixture *fx = *state;

	host_put(fx, "a", NULL);
	host_put(fx, "a/f", "host");
	assert_int_equal(inside_rename(fx, "a", "b", 0), 0);

	const uint64_t revision = freeze(fx);
	assert_int_equal(inside_rename(fx, "b", "c", 0), 0);
	overlay_pause_host(fx->overlay);
	assert_int_equal(renameat(fx->workspace_fd, "a", fx->workspace_fd, "b"), 0);
	assert_int_equal(amend(fx, revision, AMEND_SETTLE, PATHS("a", "b")), 0);
	overlay_resume_host(fx->overlay);

	for (int pass = 0; pass < 2; pass++, fixture_resume(fx)) {
		assert_string_equal(inside_read(fx, "c/f"), "host");
		assert_null(inside_find(fx, "a").node);
		assert_null(inside_find(fx, "b").node);
	}
}

static void a_removal_taken_back_since_the_plan_becomes_an_addition(void **state)
{
	struct fixture *fx = *state;

	host_put(fx, "f", "host");
	assert_int_equal(inside_unlink(fx, "f"), 0);

	const uint64_t revision = freeze(fx);
	inside_put(fx, "f", "again");
	assert_int_equal(unlinkat(fx->workspace_fd, "f", 0), 0);
	assert_int_equal(amend(fx, revision, AMEND_SETTLE, PATHS("f")), 0);

	fixture_resume(fx);
	assert_string_equal(inside_read(fx, "f"), "again");
	assert_int_equal(entry_at(fx, freeze(fx), "f").covered, 0);
}

/* AM1: recovery repeats an amendment that it cannot know to have been applied. */
static void settling_twice_does_not_remove_the_file(void **state)
{
	struct fixture *fx = *state;
	struct error err = { 0 };

	inside_put(fx, "f", "mine");

	const uint64_t revision = freeze(fx);
	assert_int_equal(overlay_set_snapshot(fx->overlay, "plan", revision, &err), 0);
	host_put(fx, "f", "mine");
	for (int pass = 0; pass < 2; pass++, fixture_resume(fx)) {
		const struct amend_head head = { .revision = revision, .sequence = 2 };

		assert_int_equal(amend_as(fx, head, AMEND_SETTLE, PATHS("f")), 0);
		assert_string_equal(inside_read(fx, "f"), "mine");
	}
}

static void a_directory_comes_back_only_if_its_new_name_goes(void **state)
{
	struct fixture *fx = *state;

	host_put(fx, "a", NULL);
	assert_int_equal(inside_rename(fx, "a", "b", 0), 0);

	const uint64_t revision = freeze(fx);
	assert_int_equal(amend(fx, revision, AMEND_DROP, PATHS("a")), -EMLINK);
	assert_null(inside_find(fx, "a").node);
	assert_int_equal(amend(fx, revision, AMEND_DROP, PATHS("a", "b")), 0);
	assert_non_null(inside_find(fx, "a").node);
	assert_null(inside_find(fx, "b").node);
}

static void a_later_change_is_not_reverted_as_unchanged(void **state)
{
	struct fixture *fx = *state;

	host_put(fx, "kept", "same");
	host_put(fx, "dropped", "same");
	inside_put(fx, "kept", "same");
	inside_put(fx, "dropped", "same");

	const uint64_t revision = freeze(fx);
	inside_put(fx, "kept", "later");
	assert_int_equal(amend(fx, revision, AMEND_DROP_UNCHANGED, PATHS("kept", "dropped")), 0);
	assert_string_equal(inside_read(fx, "kept"), "later");
	assert_int_equal(entry_at(fx, freeze(fx), "dropped").child, 0);
}

static void a_later_change_refuses_a_revert_that_asks_for_that(void **state)
{
	struct fixture *fx = *state;

	host_put(fx, "f", "old");
	inside_put(fx, "f", "planned");
	inside_put(fx, "d", NULL);

	uint64_t revision = freeze(fx);
	inside_put(fx, "f", "later");
	assert_int_equal(amend(fx, revision, AMEND_DROP_OR_REFUSE, PATHS("d", "f")), -ETXTBSY);
	assert_non_null(inside_find(fx, "d").node);

	revision = freeze(fx);
	inside_put(fx, "d/new", "later");
	assert_int_equal(amend(fx, revision, AMEND_DROP_OR_REFUSE, PATHS("d", "f")), -ETXTBSY);
	assert_string_equal(inside_read(fx, "f"), "later");
	assert_string_equal(inside_read(fx, "d/new"), "later");

	revision = freeze(fx);
	inside_put(fx, "unrelated", "later");
	assert_int_equal(amend(fx, revision, AMEND_DROP_OR_REFUSE, PATHS("d", "d/new", "f")), 0);
	assert_string_equal(inside_read(fx, "f"), "old");
	assert_null(inside_find(fx, "d").node);
}

/* Drops "other", and rewrites "f". */
static void add_rewrite(const struct fixture *fx, uint64_t revision, enum amend_way way,
			struct buffer *amendment)
{
	assert_int_equal(
		amendment_begin(amendment, &(struct amend_head){ way, .revision = revision }), 0);
	add_items(fx, revision, AMEND_DROP, PATHS("other"), amendment);
	add_items(fx, revision, AMEND_REWRITE, PATHS("f"), amendment);
}

static int rewrite(const struct fixture *fx, uint64_t revision, enum amend_way way)
{
	scoped_buffer amendment = { 0 };

	add_rewrite(fx, revision, way, &amendment);
	return send_amendment(fx, &amendment);
}

static void a_change_since_the_plan_refuses_a_rewrite_and_all_with_it(void **state)
{
	struct fixture *fx = *state;

	host_put(fx, "f", "old");
	inside_put(fx, "f", "planned");
	inside_put(fx, "other", "mine");

	uint64_t revision = freeze(fx);
	inside_put(fx, "f", "written");
	assert_int_equal(rewrite(fx, revision, AMEND_FORWARD), -ETXTBSY);
	assert_string_equal(inside_read(fx, "f"), "written");

	revision = freeze(fx);
	assert_int_equal(inside_rename(fx, "f", "g", 0), 0);
	assert_int_equal(rewrite(fx, revision, AMEND_FORWARD), -ETXTBSY);
	assert_string_equal(inside_read(fx, "other"), "mine");

	assert_int_equal(inside_rename(fx, "g", "f", 0), 0);
	assert_int_equal(rewrite(fx, revision, AMEND_FORWARD), 0);
	assert_string_equal(inside_read(fx, "f"), "rest");
	assert_null(inside_find(fx, "other").node);
	assert_base(fx, "f", "old");

	assert_int_equal(rewrite(fx, revision, AMEND_BACK_STRICTLY), 0);
	assert_string_equal(inside_read(fx, "f"), "written");
}

static void an_amendment_that_is_cut_short_is_refused(void **state)
{
	struct fixture *fx = *state;
	scoped_buffer amendment = { 0 };

	inside_put(fx, "f", "planned");

	const struct amend_head head = { .revision = freeze(fx) };
	assert_int_equal(amendment_begin(&amendment, &head), 0);

	const size_t head_size = amendment.size;
	add_items(fx, head.revision, AMEND_REWRITE, PATHS("f"), &amendment);
	while (amendment.size > 1) {
		buffer_truncate(&amendment, amendment.size - 1);
		assert_int_equal(send_amendment(fx, &amendment),
				 amendment.size == head_size ? 0 : -EINVAL);
	}
	assert_string_equal(inside_read(fx, "f"), "planned");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		fixture_test(a_settled_file_keeps_its_node_and_follows_the_host),
		fixture_test(a_settled_file_keeps_its_number_to_itself),
		fixture_test(a_write_since_the_plan_stays_on_the_committed_base),
		fixture_test(a_removal_since_the_plan_stays),
		fixture_test(a_rename_since_the_plan_stays),
		fixture_test(a_removal_taken_back_since_the_plan_becomes_an_addition),
		fixture_test(settling_twice_does_not_remove_the_file),
		fixture_test(a_directory_comes_back_only_if_its_new_name_goes),
		fixture_test(a_later_change_is_not_reverted_as_unchanged),
		fixture_test(a_later_change_refuses_a_revert_that_asks_for_that),
		fixture_test(a_change_since_the_plan_refuses_a_rewrite_and_all_with_it),
		fixture_test(an_amendment_that_is_cut_short_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
