#include "tests/unit/store/fixture.h"

#include <fcntl.h>
#include <string.h>
#include <sys/wait.h>

#include "base/tree.h"
#include "overlay/store/history.h"

int fixture_setup(void **state)
{
	struct fixture *fx = calloc(1, sizeof(*fx));
	const char *temp = getenv("TMPDIR");

	assert_non_null(fx);
	*state = fx;
	(void)snprintf(fx->path, sizeof(fx->path), "%s/store-XXXXXX", temp ? temp : "/tmp");
	assert_non_null(mkdtemp(fx->path));
	fx->dir_fd = open(fx->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	fixture_reopen(fx, STORE_WRITE);
	return 0;
}

static void remove_directory(struct fixture *fx)
{
	fixture_close(fx);
	close_fd_at(&fx->dir_fd);
	assert_ok(tree_remove(AT_FDCWD, fx->path));
}

void fixture_wipe(struct fixture *fx)
{
	remove_directory(fx);
	assert_ok(mkdir(fx->path, 0700));
	fx->dir_fd = open(fx->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

int fixture_teardown(void **state)
{
	remove_directory(*state);
	free(*state);
	return 0;
}

void fixture_close(struct fixture *fx)
{
	batch_free(take_ptr(fx->batch));
	batch_free(take_ptr(fx->waiting));
	store_close(take_ptr(fx->store));
}

void fixture_reopen(struct fixture *fx, enum store_access access)
{
	fixture_close(fx);
	if (store_open(fx->dir_fd, access, &fx->store, &fx->err) < 0)
		fail_msg("%s", fx->err.message);
}

struct batch *fixture_batch(struct fixture *fx)
{
	if (!fx->batch)
		assert_ok(batch_new(fx->store, &fx->batch));
	return fx->batch;
}

static void end_batch(struct fixture *fx)
{
	batch_append(&fx->waiting, fixture_batch(fx));
	fx->batch = NULL;
}

int fixture_try_checkpoint(struct fixture *fx)
{
	end_batch(fx);

	int r = store_checkpoint(fx->store, fx->waiting, &fx->err);
	if (r == 0)
		batch_free(take_ptr(fx->waiting));
	return r;
}

bool fixture_sync(struct fixture *fx)
{
	end_batch(fx);

	int r = store_sync(fx->store, fx->waiting, &fx->err);
	if (r == -EAGAIN)
		fixture_checkpoint(fx);
	else
		assert_ok(r);
	return r == 0;
}

uint64_t fixture_hold_step(struct fixture *fx)
{
	const uint64_t revision = store_hold_step(fx->store, fixture_batch(fx));

	end_batch(fx);
	return revision;
}

void fixture_checkpoint(struct fixture *fx)
{
	if (fixture_try_checkpoint(fx) < 0)
		fail_msg("%s", fx->err.message);
}

uint64_t fixture_freeze(struct fixture *fx)
{
	uint64_t revision;

	assert_ok(store_freeze(fx->store, fixture_batch(fx), &revision));
	fixture_checkpoint(fx);
	return revision;
}

void put_file(struct fixture *fx, uint64_t id, const struct body *body)
{
	struct node_row node = { .id = id, .mode = S_IFREG | 0644, .body = body_id(body) };

	assert_ok(batch_put_node(fixture_batch(fx), &node));
}

void put_text(struct fixture *fx, uint64_t id, const char *text)
{
	struct body *body;

	assert_ok(body_from_bytes(fx->store, text, strlen(text), &body));
	put_file(fx, id, body);
	body_close(body);
}

struct body *open_file_body(struct store *store, uint64_t revision, uint64_t id)
{
	struct node_row node;
	struct body *body;

	assert_ok(store_get_node(store, revision, id, &node));
	assert_ok(body_open(store, node.body, &body));
	return body;
}

void assert_body(struct body *body, const void *data, size_t size)
{
	struct buffer found = { 0 };

	assert_ok(body_read_all(body, SIZE_MAX, &found));
	assert_int_equal(found.size, size);
	assert_true(size == 0 || memcmp(found.data, data, size) == 0);
	buffer_free(&found);
}

void assert_text(struct store *store, uint64_t revision, uint64_t id, const char *text)
{
	struct node_row node;

	if (!text) {
		assert_int_equal(store_get_node(store, revision, id, &node), -ENOENT);
		return;
	}

	struct body *body = open_file_body(store, revision, id);
	assert_body(body, text, strlen(text));
	body_close(body);
}

static struct stat add_up(struct fixture *fx, const char *prefix)
{
	scoped_dir *dir = opendir(fx->path);
	struct stat st, sum = { 0 };

	assert_non_null(dir);
	for (const struct dirent *entry; dir && (entry = readdir(dir));)
		if (strncmp(entry->d_name, prefix, strlen(prefix)) == 0 &&
		    fstatat(fx->dir_fd, entry->d_name, &st, 0) == 0 && S_ISREG(st.st_mode)) {
			sum.st_size += st.st_size;
			sum.st_blocks += st.st_blocks;
		}
	return sum;
}

uint64_t fixture_bytes(struct fixture *fx, const char *prefix)
{
	return (uint64_t)add_up(fx, prefix).st_size;
}

uint64_t fixture_disk_bytes(struct fixture *fx, const char *prefix)
{
	return (uint64_t)add_up(fx, prefix).st_blocks * 512;
}

int fixture_in_child(struct fixture *fx, void (*work)(struct fixture *fx))
{
	int status = -1;

	assert_null(fx->store);
	pid_t child = fork();
	if (child == 0) {
		setenv("CMOCKA_TEST_ABORT", "1", 1);
		work(fx);
		_exit(0);
	}
	assert_int_equal(waitpid(child, &status, 0), child);
	return status;
}

/* SplitMix64 */
uint64_t next_random(uint64_t *state)
{
	uint64_t z = *state += UINT64_C(0x9e3779b97f4a7c15);

	z = (z ^ (z >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
	z = (z ^ (z >> 27)) * UINT64_C(0x94d049bb133111eb);
	return z ^ (z >> 31);
}

uint8_t *random_bytes(size_t size, uint64_t seed)
{
	size_t words = size / sizeof(uint64_t) + 1;
	uint64_t *data = malloc(words * sizeof(*data));

	assert_non_null(data);
	for (size_t i = 0; data && i < words; i++)
		data[i] = htole64(next_random(&seed));
	return (uint8_t *)data;
}
