#include <stdio.h>
#include <string.h>

#include "overlay/ops/paths.h"
#include "overlay/tree/tree.h"
#include "tests/unit/overlay/fixture.h"

#define ATTEMPTS_MAX 100
#define WRITER_COUNT 3
#define FILES_PER_WRITER 150

struct name {
	char text[32];
};

static struct name numbered(const char *start, unsigned number)
{
	struct name name;

	(void)snprintf(name.text, sizeof(name.text), "%s%u", start, number);
	return name;
}

static bool holds(struct overlay *overlay, struct node *file, const char *text)
{
	char read[sizeof(struct name)] = "";

	return overlay_read(overlay, file, read, sizeof(read) - 1, 0) >= 0 &&
	       strcmp(read, text) == 0;
}

/* What unpacking a file asks for, and reading it back. It holds its name. NULL on any failure. */
static struct node *unpack(struct overlay *overlay, struct node *dir, const char *name)
{
	const struct stat times = { .st_mtim.tv_sec = 1 };
	scoped_buffer path = { 0 };
	scoped_buffer xattrs = { 0 };
	struct lookup_result found;
	bool taken;

	if (overlay_lookup(overlay, dir, name, &found) < 0 || found.node ||
	    overlay_session_path(overlay, dir, name, &path, &taken) < 0 ||
	    overlay_make(overlay, dir, name, S_IFREG | 0644, NULL, &(struct maker){ 0 }, &found) <
		    0)
		return NULL;

	struct node *file = found.node;
	if (overlay_get_xattrs(overlay, file, &xattrs) < 0 ||
	    overlay_write(overlay, file, name, strlen(name), 0, 0) < 0 ||
	    overlay_setattr(overlay, file, SET_MTIME, &times, &found) < 0 ||
	    overlay_getattr(overlay, dir, &found) < 0)
		return NULL;
	return holds(overlay, file, name) ? file : NULL;
}

/* Opens a shard other than the directory's. Only locking the whole tree closes it again. */
static struct shard *open_another_shard(struct overlay *overlay, const struct node *dir)
{
	const struct node stranger = { .shard = (dir->shard + 1) % SHARD_COUNT };
	scoped_shard(overlay, &stranger);

	return &overlay->shards[stranger.shard];
}

static bool is_open(struct shard *shard)
{
	scoped_lock(&shard->lock);

	return shard->is_open;
}

/* The overlay's own threads take the whole tree now and then, so it may need a few attempts. */
static void common_requests_leave_other_shards_alone(void **state)
{
	struct fixture *fx = *state;
	struct node *host_files[ATTEMPTS_MAX];
	bool stayed_open = false;

	host_put(fx, "host", NULL);
	for (unsigned i = 0; i < ATTEMPTS_MAX; i++)
		host_put(fx, numbered("host/f", i).text, "the host's");
	overlay_catch_up(fx->overlay);
	for (unsigned i = 0; i < ATTEMPTS_MAX; i++)
		host_files[i] = inside_find(fx, numbered("host/f", i).text).node;
	inside_put(fx, "dir", NULL);

	struct node *dir = inside_find(fx, "dir").node;
	for (unsigned i = 0; i < ATTEMPTS_MAX && !stayed_open; i++) {
		struct shard *other = open_another_shard(fx->overlay, dir);

		assert_non_null(unpack(fx->overlay, dir, numbered("f", i).text));
		stayed_open = is_open(other);
	}
	assert_true(stayed_open);

	stayed_open = false;
	for (unsigned i = 0; i < ATTEMPTS_MAX && !stayed_open; i++) {
		struct shard *other = open_another_shard(fx->overlay, host_files[i]);

		assert_true(holds(fx->overlay, host_files[i], "the host's"));
		stayed_open = is_open(other);
	}
	assert_true(stayed_open);

	struct shard *other = open_another_shard(fx->overlay, dir);
	assert_int_equal(overlay_unlink(fx->overlay, dir, "f0"), 0);
	assert_false(is_open(other));
}

struct writer {
	struct overlay *overlay;
	struct node *dir, *shared, *host_file;
	pthread_t thread;
	atomic_bool is_done;
	unsigned files_made;
};

static void *write_files(void *context)
{
	struct writer *writer = context;

	while (writer->files_made < FILES_PER_WRITER &&
	       unpack(writer->overlay, writer->dir, numbered("f", writer->files_made).text) &&
	       overlay_write(writer->overlay, writer->shared, "x", 1, 0, WRITE_APPEND) == 0 &&
	       holds(writer->overlay, writer->host_file, "the host's"))
		writer->files_made++;
	writer->is_done = true;
	return NULL;
}

/* Takes the file that all append to into another shard, and for a while out of any. */
static void disturb(struct fixture *fx, struct node *shared, unsigned round)
{
	const struct name from = numbered("d", round % WRITER_COUNT);
	const struct name to = numbered("d", (round + 1) % WRITER_COUNT);
	struct lookup_result linked;
	struct error err = { 0 };
	uint64_t revision;

	assert_int_equal(
		overlay_link(fx->overlay, shared, inside_find(fx, to.text).node, "shared", &linked),
		0);
	overlay_reroute(fx->overlay);
	assert_int_equal(overlay_unlink(fx->overlay, inside_find(fx, from.text).node, "shared"), 0);
	if (round % 16 == 1)
		assert_int_equal(overlay_hold_step(fx->overlay, &revision), 0);
	if (round % 64 == 2)
		assert_int_equal(overlay_sync(fx->overlay, &err), 0);
}

static void writers_in_several_shards_lose_nothing(void **state)
{
	struct fixture *fx = *state;
	struct writer writers[WRITER_COUNT] = { 0 };
	unsigned round = 0;

	for (unsigned i = 0; i < WRITER_COUNT; i++) {
		host_put(fx, numbered("h", i).text, "the host's");
		(i % 2 ? host_put : inside_put)(fx, numbered("d", i).text, NULL);
	}
	overlay_catch_up(fx->overlay);
	inside_put(fx, "d0/shared", "");

	struct node *shared = inside_find(fx, "d0/shared").node;
	for (unsigned i = 0; i < WRITER_COUNT; i++) {
		writers[i] =
			(struct writer){ fx->overlay, inside_find(fx, numbered("d", i).text).node,
					 shared, inside_find(fx, numbered("h", i).text).node };
		assert_int_equal(pthread_create(&writers[i].thread, NULL, write_files, &writers[i]),
				 0);
	}
	for (unsigned i = 0; i < WRITER_COUNT; i++) {
		while (!writers[i].is_done && round < 10 * FILES_PER_WRITER)
			disturb(fx, shared, round++);
		pthread_join(writers[i].thread, NULL);
	}

	fixture_resume(fx);
	for (unsigned i = 0; i < WRITER_COUNT * FILES_PER_WRITER; i++) {
		const struct name name = numbered("f", i / WRITER_COUNT);
		char path[2 * sizeof(name)];

		(void)snprintf(path, sizeof(path), "d%u/%s", i % WRITER_COUNT, name.text);
		assert_string_equal(inside_read(fx, path), name.text);
	}

	char path[sizeof("d0/shared")];
	(void)snprintf(path, sizeof(path), "d%u/shared", round % WRITER_COUNT);
	assert_int_equal(inside_find(fx, path).st.st_size, WRITER_COUNT * FILES_PER_WRITER);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		fixture_test(common_requests_leave_other_shards_alone),
		fixture_test(writers_in_several_shards_lose_nothing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
