#include "tests/unit/store/sample.h"

#include <fcntl.h>
#include <string.h>

#include "base/io.h"
#include "base/path.h"
#include "base/tree.h"

const char sample_description[] = "work 2 2\n"
				  "edited 3 3 after\n"
				  "gone 0 4\n"
				  "moved 5 0\n"
				  "new 6 0\n"
				  "large 7 0 far\n"
				  "small 8 0 second\n"
				  "origin 0 5\n";

static uint64_t text_body(struct fixture *fx, const char *text, uint64_t offset, struct body **ret)
{
	assert_ok(body_create(fx->store, ret));
	assert_ok(body_write(*ret, text, strlen(text), offset));
	return body_id(*ret);
}

static void put_entry(struct fixture *fx, uint64_t dir, const char *name, uint64_t child,
		      uint64_t covered)
{
	struct entry_row entry = { dir, store_revision(fx->store), child, covered };

	(void)snprintf(entry.name, sizeof(entry.name), "%s", name);
	assert_ok(batch_put_entry(fixture_batch(fx), &entry));
}

static void put_host(struct fixture *fx, struct node_row node, uint64_t dir, const char *name)
{
	node.flags |= NODE_HOST;
	node.ino = 100 + node.id;
	node.base = (struct fingerprint){ .ino = node.ino, .mode = node.mode };
	node.covers = dir != 0;
	node.origin_dir = dir;
	(void)snprintf(node.origin_name, sizeof(node.origin_name), "%s", name);
	assert_ok(batch_put_node(fixture_batch(fx), &node));
}

static void put_made(struct fixture *fx, uint64_t id, uint32_t mode, uint64_t body)
{
	struct node_row node = { id, .flags = NODE_OWNS_CONTENT, .names = 1, .mode = mode,
				 .body = body };

	assert_ok(batch_put_node(fixture_batch(fx), &node));
}

static void put_edited(struct fixture *fx)
{
	scoped_body *after = NULL, *before = NULL, *xattrs = NULL;
	struct node_row node = {
		.id = EDITED,
		.flags = NODE_OWNS_CONTENT | NODE_BASE_KEPT | NODE_OWNS_XATTRS,
		.names = 1,
		.mode = S_IFREG | 0644,
		.body = text_body(fx, "after", 0, &after),
	};

	node.base_body = text_body(fx, "before", 0, &before);
	node.xattrs = text_body(fx, "xattrs", 0, &xattrs);
	put_host(fx, node, WORK, "edited");
	put_entry(fx, WORK, "edited", EDITED, EDITED);
}

void sample_write(struct fixture *fx)
{
	scoped_body *large = NULL, *first = NULL, *second = NULL;
	uint32_t number;

	while (store_new_node_id(fx->store) < SMALL)
		continue;
	put_host(fx, (struct node_row){ ROOT_NODE_ID, .mode = S_IFDIR | 0755 }, 0, "");
	put_host(fx, (struct node_row){ WORK, .names = 1, .mode = S_IFDIR }, ROOT_NODE_ID, "work");
	put_entry(fx, ROOT_NODE_ID, "work", WORK, WORK);
	put_edited(fx);
	put_host(fx, (struct node_row){ GONE, .mode = S_IFREG }, WORK, "gone");
	put_entry(fx, WORK, "gone", 0, GONE);
	put_host(fx, (struct node_row){ MOVED, .names = 1, .mode = S_IFDIR }, WORK, "origin");
	put_entry(fx, WORK, "origin", 0, MOVED);
	put_entry(fx, WORK, "moved", MOVED, 0);
	put_made(fx, NEW, S_IFDIR, 0);
	put_entry(fx, WORK, "new", NEW, 0);
	put_made(fx, LARGE, S_IFREG, text_body(fx, "far", LARGE_TEXT_OFFSET, &large));
	put_entry(fx, NEW, "large", LARGE, 0);
	put_made(fx, SMALL, S_IFREG, text_body(fx, "first", 0, &first));
	put_entry(fx, NEW, "small", SMALL, 0);
	assert_ok(store_note_read(fx->store, "/work/read", &(struct fingerprint){ .ino = 42 }));
	assert_ok(store_device_number(fx->store, 2049, &number));

	uint64_t revision = fixture_freeze(fx);
	assert_ok(store_set_snapshot(fx->store, "before", revision, &fx->err));
	store_thaw(fx->store, revision);
	put_made(fx, SMALL, S_IFREG, text_body(fx, "second", 0, &second));
	fixture_checkpoint(fx);
}

struct description {
	struct store *store;
	uint64_t revision;
	struct buffer *text;
};

static int describe_body(const struct description *d, uint64_t id)
{
	scoped_body *body = NULL;
	char text[16] = "";

	int r = body_open(d->store, id, &body);
	if (r < 0)
		return r;

	ssize_t n = body_read(body, text, sizeof(text) - 1,
			      body_size(body) > LARGE_TEXT_OFFSET ? LARGE_TEXT_OFFSET : 0);
	return n < 0 ? (int)n : buffer_printf(d->text, n > 0 ? " %s\n" : "%s\n", text);
}

static int describe_entry(const struct entry_row *entry, void *context)
{
	const struct description *d = context;
	struct node_row node = { 0 };

	int r = buffer_printf(d->text, "%s %u %u", entry->name, (unsigned)entry->child,
			      (unsigned)entry->covered);
	if (r == 0 && entry->child != 0)
		r = store_get_node(d->store, d->revision, entry->child, &node);
	if (r == 0)
		r = describe_body(d, node.body);
	if (r < 0 || entry->child == 0)
		return r;
	return store_list_entries(d->store, d->revision, entry->child, describe_entry, context);
}

int sample_describe(struct store *store, uint64_t revision, struct buffer *text)
{
	int r = buffer_add_string(text, "");

	return r < 0 ? r
		     : store_list_entries(store, revision, ROOT_NODE_ID, describe_entry,
					  &(struct description){ store, revision, text });
}

int sample_check(struct fixture *fx, struct fsck_report *report)
{
	fixture_close(fx);

	int r = store_open(fx->dir_fd, STORE_READ, &fx->store, &fx->err);
	if (r == 0)
		assert_ok(fsck_check(fx->store, store_revision(fx->store), report, &fx->err));
	return r < 0 ? r : (int)report->count;
}

void assert_clean(struct fixture *fx)
{
	scoped_fsck_report report = { 0 };

	if (sample_check(fx, &report) != 0)
		fail_msg("%s", report.kept > 0 ? report.problems[0].what : fx->err.message);
}

void assert_tree(struct fixture *fx, const char *expected)
{
	scoped_buffer text = { 0 };

	assert_ok(sample_describe(fx->store, store_revision(fx->store), &text));
	assert_string_equal(text.data, expected);
}

void assert_whole_sample(struct fixture *fx)
{
	struct fingerprint read;
	uint64_t revision, id;

	assert_clean(fx);
	assert_tree(fx, sample_description);
	assert_ok(store_get_snapshot(fx->store, "before", &revision));
	assert_text(fx->store, revision, SMALL, "first");
	assert_ok(store_get_read(fx->store, "/work/read", &read));
	assert_int_equal(read.ino, 42);
	assert_ok(store_find_inode(fx->store, 100 + EDITED, &id));
	assert_int_equal(id, EDITED);
}

struct installation {
	int dir_fd;
	size_t prefix_length;
};

static int install_entry(const struct tree_entry *entry, void *context)
{
	const struct installation *to = context;
	const char *name = entry->path + to->prefix_length;

	if (S_ISDIR(entry->st.st_mode))
		return mkdirat(to->dir_fd, name, 0700);

	scoped_fd from_fd = path_open(entry->dir_fd, entry->name, O_RDONLY, 0);
	scoped_fd to_fd = path_open(to->dir_fd, name, O_WRONLY | O_CREAT, 0600);
	return io_copy_file(from_fd, to_fd, (uint64_t)entry->st.st_size);
}

void sample_install(struct fixture *fx, const char *name)
{
	scoped_buffer path = { 0 };

	fixture_wipe(fx);
	assert_ok(buffer_printf(&path, STORE_FIXTURES "/%s", name));
	assert_ok(tree_walk(AT_FDCWD, path.data, install_entry,
			    &(struct installation){ fx->dir_fd, path.size + 1 }));
}

void sample_put_large(struct fixture *fx, const struct body *body)
{
	put_made(fx, LARGE, S_IFREG, body_id(body));
}
