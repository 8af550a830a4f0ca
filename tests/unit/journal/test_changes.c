/* The change list of layers that a session cannot be made to write: built here row by row. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "base/io.h"
#include "base/path.h"
#include "base/tree.h"
#include "journal/changes/shown.h"

struct fixture {
	char top[64];
	int top_fd, layer_fd;
	struct store *store;
	struct batch *batch;
	struct change_list *list;
	struct selection *selection;
	struct error err;
};

static void put_node(struct fixture *fx, struct node_row node)
{
	node.revision = store_revision(fx->store);
	assert_int_equal(batch_put_node(fx->batch, &node), 0);
}

static void put_entry(struct fixture *fx, struct entry_row entry)
{
	entry.revision = store_revision(fx->store);
	assert_int_equal(batch_put_entry(fx->batch, &entry), 0);
}

static uint64_t put_made(struct fixture *fx, uint32_t mode)
{
	uint64_t id = store_new_node_id(fx->store);

	put_node(fx, (struct node_row){ .id = id, .names = 1, .mode = mode });
	return id;
}

static int set_up(void **state)
{
	struct fixture *fx = calloc(1, sizeof(*fx));

	assert_non_null(fx);
	*fx = (struct fixture){ .top = "/tmp/scratchfs-changes-XXXXXX" };
	assert_non_null(mkdtemp(fx->top));
	fx->top_fd = path_open(AT_FDCWD, fx->top, O_RDONLY | O_DIRECTORY, 0);
	assert_int_equal(mkdirat(fx->top_fd, "layer", 0700), 0);
	fx->layer_fd = path_open(fx->top_fd, "layer", O_RDONLY | O_DIRECTORY, 0);
	assert_int_equal(store_open(fx->layer_fd, STORE_WRITE, &fx->store, &fx->err), 0);
	assert_int_equal(batch_new(fx->store, &fx->batch), 0);
	put_node(fx, (struct node_row){ ROOT_NODE_ID, .flags = NODE_HOST,
					.base.mode = S_IFDIR | 0755 });
	*state = fx;
	return 0;
}

static int tear_down(void **state)
{
	scoped_free struct fixture *fx = *state;

	selection_free(fx->selection);
	changes_free(fx->list);
	batch_free(fx->batch);
	store_close(fx->store);
	close_fd_at(&fx->layer_fd);
	close_fd_at(&fx->top_fd);
	return tree_remove(AT_FDCWD, fx->top);
}

static int load(struct fixture *fx)
{
	const struct change_source source = { fx->store, store_revision(fx->store), "/project" };

	assert_int_equal(store_checkpoint(fx->store, fx->batch, &fx->err), 0);
	return changes_load(&source, &fx->list, &fx->err);
}

/* C1 */
static void nothing_presented_is_a_change(void **state)
{
	struct fixture *fx = *state;
	uint64_t dir = put_made(fx, S_IFDIR | 0755);

	put_entry(fx, (struct entry_row){ ROOT_NODE_ID, .child = dir, .flags = ENTRY_PRESENTED,
					  .name = "shown" });
	put_entry(fx, (struct entry_row){ dir, .child = put_made(fx, S_IFREG), .name = "inside" });
	put_entry(fx, (struct entry_row){ ROOT_NODE_ID, .child = put_made(fx, S_IFREG),
					  .name = "made" });

	assert_int_equal(load(fx), 0);
	assert_int_equal(fx->list->count, 2);
	assert_int_equal(changes_find(fx->list, "/")->kind, CHANGE_NONE);
	assert_int_equal(changes_find(fx->list, "/made")->kind, CHANGE_ADDED);
}

/* C3: plain strcmp() would put "a.b" between "a" and what that holds. */
static void records_are_in_tree_order(void **state)
{
	struct fixture *fx = *state;
	uint64_t dir = put_made(fx, S_IFDIR | 0755);

	put_entry(fx, (struct entry_row){ ROOT_NODE_ID, .child = put_made(fx, S_IFREG),
					  .name = "a.b" });
	put_entry(fx, (struct entry_row){ ROOT_NODE_ID, .child = dir, .name = "a" });
	put_entry(fx, (struct entry_row){ dir, .child = put_made(fx, S_IFREG), .name = "z" });

	assert_int_equal(load(fx), 0);
	assert_string_equal(fx->list->records[1]->path, "/a");
	assert_string_equal(fx->list->records[2]->path, "/a/z");
	assert_string_equal(fx->list->records[3]->path, "/a.b");
	assert_ptr_equal(fx->list->records[2]->parent, fx->list->records[1]);
}

static void a_missing_node_is_damage(void **state)
{
	struct fixture *fx = *state;

	put_entry(fx, (struct entry_row){ ROOT_NODE_ID, .child = store_new_node_id(fx->store),
					  .name = "lost" });
	assert_int_equal(load(fx), -EBADMSG);
	assert_non_null(strstr(fx->err.message, "'/lost'"));
}

static void a_loop_of_origins_is_damage(void **state)
{
	struct fixture *fx = *state;
	uint64_t id = store_new_node_id(fx->store);
	struct node_row node = { id, .flags = NODE_HOST, .names = 1, .base.mode = S_IFDIR,
				 .origin_dir = id };

	memset(node.origin_name, 'x', NAME_MAX);
	put_node(fx, node);
	put_entry(fx, (struct entry_row){ ROOT_NODE_ID, .child = id, .name = "loop" });
	assert_int_equal(load(fx), -EBADMSG);
}

/* What version 1 wrote for the layer below. Every later release must read it. */
static const char shown_version_1[] = "scratchfs shown 1\n"
				      "011 0 40755 0 0 0 0 0\0/project\0\0"
				      "010 0 100644 0 0 0 3 2\0/project/a\0\0";

static void a_stored_record_of_what_was_shown_is_read(void **state)
{
	struct fixture *fx = *state;
	const struct selection_options options = { .directory = "/project" };
	uint64_t dir = put_made(fx, S_IFDIR | 0755);

	put_entry(fx, (struct entry_row){ ROOT_NODE_ID, .child = dir, .name = "project" });
	put_entry(fx,
		  (struct entry_row){ dir, .child = put_made(fx, S_IFREG | 0644), .name = "a" });
	assert_int_equal(load(fx), 0);
	assert_int_equal(selection_new(&options, &fx->selection, &fx->err), 0);
	assert_int_equal(selection_apply(fx->selection, fx->list, &fx->err), 0);
	assert_int_equal(shown_expect(fx->top_fd, 77, fx->list, fx->selection, &fx->err), -ESTALE);

	assert_int_equal(mkdirat(fx->top_fd, "shown", 0700), 0);
	scoped_fd fd = path_open(fx->top_fd, "shown/77", O_WRONLY | O_CREAT, 0600);
	assert_int_equal(io_write(fd, shown_version_1, sizeof(shown_version_1)), 0);
	assert_int_equal(shown_expect(fx->top_fd, 77, fx->list, fx->selection, &fx->err), 0);
}

static void only_the_latest_records_are_kept(void **state)
{
	struct fixture *fx = *state;
	uint64_t last = 0;

	assert_int_equal(load(fx), 0);
	for (uint64_t revision = 1; revision <= SHOWN_REVISIONS_MAX + 2; revision++) {
		fx->list->source.revision = revision;
		assert_int_equal(shown_record(fx->top_fd, fx->list, NULL, &fx->err), 0);
	}
	assert_int_equal(shown_last(fx->top_fd, &last), -ENOENT);
	assert_int_equal(faccessat(fx->top_fd, "shown/2", F_OK, 0), -1);
	assert_int_equal(faccessat(fx->top_fd, "shown/3", F_OK, 0), 0);
}

int main(void)
{
#define test(function) cmocka_unit_test_setup_teardown(function, set_up, tear_down)
	const struct CMUnitTest tests[] = {
		test(nothing_presented_is_a_change),
		test(records_are_in_tree_order),
		test(a_missing_node_is_damage),
		test(a_loop_of_origins_is_damage),
		test(a_stored_record_of_what_was_shown_is_read),
		test(only_the_latest_records_are_kept),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
