/* The parsers of what refers to a layer, each given a small one. */
#include <string.h>

#include "base/io.h"
#include "base/path.h"
#include "journal/changes/shown.h"
#include "overlay/amend/amend.h"
#include "session/daemon/view_answer.h"
#include "tests/unit/fuzz/fuzz.h"
#include "tests/unit/overlay/fixture.h"

static struct error err;

static struct {
	struct fixture *fx;
	uint64_t revision;
	struct change_list *changes;
	struct selection *selection;
} layer;

static int set_up(void **state)
{
	if (fixture_setup(state) < 0)
		return -1;

	struct fixture *fx = layer.fx = *state;
	host_put(fx, "edited", "host");
	host_put(fx, "gone", "host");
	host_put(fx, "old", NULL);
	inside_put(fx, "edited", "session");
	inside_put(fx, "made", NULL);
	inside_put(fx, "made/file", "session");
	assert_int_equal(inside_unlink(fx, "gone") | inside_rename(fx, "old", "new", 0), 0);
	assert_int_equal(overlay_freeze(fx->overlay, &layer.revision, &err), 0);

	const struct change_source source = { fx->store, layer.revision, fx->workspace };
	const struct selection_options options = { fx->workspace };
	assert_int_equal(changes_load(&source, &layer.changes, &err), 0);
	assert_int_equal(selection_new(&options, &layer.selection, &err), 0);
	return selection_apply(layer.selection, layer.changes, &err);
}

static int tear_down(void **state)
{
	selection_free(take_ptr(layer.selection));
	changes_free(take_ptr(layer.changes));
	return fuzz_tear_down(state) | fixture_teardown(state);
}

static uint64_t node_of(const char *path)
{
	return changes_find(layer.changes, path)->after.node;
}

/* Whatever it does, the layer must still be a tree that can be listed. */
static bool amend(struct buffer *input)
{
	const struct fixture *fx = layer.fx;
	struct change_source source = { fx->store, .workspace = fx->workspace };
	scoped_changes *changes = NULL;

	scoped_buffer findings = { 0 };
	int r = overlay_amend(fx->overlay, input, &findings, &err);
	assert_int_equal(overlay_freeze(fx->overlay, &source.revision, &err), 0);
	assert_int_equal(changes_load(&source, &changes, &err), 0);
	store_thaw(fx->store, source.revision);
	return r == 0;
}

static void no_amendment_breaks_the_tree(maybe_unused void **state)
{
	const uint64_t dir = node_of(layer.fx->workspace);
	const struct fingerprint host = host_version(layer.fx, "edited");
	scoped_buffer bytes = { 0 };

	const struct amend_item items[] = {
		{ AMEND_REBASE, .dir = dir, .name = "edited", .host = &host },
		{ AMEND_DROP, .dir = dir, .name = "gone" },
		{ AMEND_DROP, .dir = dir, .name = "new" },
		{ AMEND_DROP, .dir = dir, .name = "old" },
	};

	assert_int_equal(
		amendment_begin(&bytes, &(struct amend_head){ .revision = layer.revision }), 0);
	for (size_t i = 0; i < sizeof(items) / sizeof(*items); i++)
		assert_int_equal(amendment_add(&bytes, &items[i]), 0);
	fuzz(amend, bytes.data, bytes.size, 150);
}

static int open_last_shown(int session_fd, int flags)
{
	int fd = path_open(session_fd, "shown/last", flags, 0);

	assert_true(fd >= 0);
	return fd;
}

/* A record that lets the commit through must name every change. */
static bool read_shown(struct buffer *input)
{
	scoped_fd session_fd = open(fuzz_directory(), O_RDONLY | O_CLOEXEC);
	scoped_fd fd = open_last_shown(session_fd, O_WRONLY | O_TRUNC);

	assert_int_equal(io_write(fd, input->data, input->size), 0);

	int r = shown_expect(session_fd, SHOWN_LAST, layer.changes, layer.selection, &err);
	assert_true(r == 0 || r == -ESTALE);
	for (size_t i = 0; r == 0 && i < layer.changes->count; i++) {
		const struct change *change = layer.changes->records[i];

		assert_true(
			!change_is_chosen(change) ||
			memmem(input->data, input->size, change->path, strlen(change->path) + 1));
	}
	shown_forget(session_fd, layer.changes);
	return r == 0;
}

static void a_damaged_record_lets_nothing_unseen_through(maybe_unused void **state)
{
	scoped_fd session_fd = open(fuzz_directory(), O_RDONLY | O_CLOEXEC);
	scoped_buffer bytes = { 0 };

	assert_int_equal(shown_record(session_fd, layer.changes, layer.selection, &err), 0);

	scoped_fd fd = open_last_shown(session_fd, O_RDONLY);
	assert_int_equal(io_read_all(fd, SIZE_MAX / 2, &bytes), 0);
	fuzz(read_shown, bytes.data, bytes.size, 2000);
}

static bool ask(struct buffer *input)
{
	const struct fields question = { *input };
	scoped_fields reply = { 0 };
	struct field data = { 0 };

	if (view_answer(layer.fx->overlay, &question, &reply, &err) < 0)
		return false;
	assert_true(fields_are_valid(&reply));
	assert_true(!fields_next(&reply, "data", &data) ||
		    data.size <= fields_number(&question, "size"));
	return true;
}

static void a_view_gets_no_more_than_it_asks_for(maybe_unused void **state)
{
	scoped_fields question = { 0 };
	scoped_buffer path = { 0 };

	assert_int_equal(buffer_printf(&path, "%s/made/file", layer.fx->workspace), 0);
	fields_add_string(&question, "question", "read");
	fields_add_string(&question, "path", path.data);
	fields_add_decimal(&question, "ino", inside_find(layer.fx, "made/file").st.st_ino);
	fields_add_string(&question, "offset", "00000000000000000001");
	fields_add_string(&question, "size", "00000000000000000003");
	fuzz(ask, question.bytes.data, question.bytes.size, 2000);
}

#define layer_test(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		layer_test(no_amendment_breaks_the_tree),
		layer_test(a_damaged_record_lets_nothing_unseen_through),
		layer_test(a_view_gets_no_more_than_it_asks_for),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
