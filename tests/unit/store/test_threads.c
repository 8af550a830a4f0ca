/* Bodies are written, read and dropped while checkpoints and compactions run. */
#include <stdatomic.h>
#include <string.h>
#include <sys/param.h>

#include "tests/unit/store/fixture.h"

#define WRITERS 3
#define FILES 8
#define STEPS 1500
#define FILE_BYTES_MAX (160 * KIB)

struct writer {
	pthread_t thread;
	struct store *store;
	uint64_t random;
	atomic_bool done;
	int result;

	pthread_mutex_t lock; /* held to replace a body, and to name them in a batch */
	struct body *bodies[FILES];
	uint8_t copies[FILES][FILE_BYTES_MAX];
};

static size_t pick(struct writer *w, size_t limit)
{
	return (size_t)(next_random(&w->random) % limit);
}

static int replace(struct writer *w, size_t i)
{
	scoped_lock(&w->lock);

	memset(w->copies[i], 0, FILE_BYTES_MAX);
	body_close(take_ptr(w->bodies[i]));
	return body_create(w->store, &w->bodies[i]);
}

static int step(struct writer *w, size_t i)
{
	size_t size = body_size(w->bodies[i]), at = pick(w, size + 1);
	size_t length = pick(w, MIN(100 * KIB, FILE_BYTES_MAX - at) + 1);
	scoped_buffer found = { 0 };

	switch (pick(w, 8)) {
	case 0:
		return replace(w, i);
	case 1:
		at = pick(w, 2) * at;
		memset(w->copies[i] + at, 0, size - at);
		return body_truncate(w->bodies[i], at);
	case 2:
	case 3:
		if (body_read_all(w->bodies[i], SIZE_MAX, &found) < 0)
			return -EIO;
		return memcmp(found.data, w->copies[i], size) == 0 ? 0 : -EBADMSG;
	default:
		memset(w->copies[i] + at, (int)pick(w, 256), length);
		return body_write(w->bodies[i], w->copies[i] + at, length, at);
	}
}

/* It asserts nothing, since cmocka can fail only in the main thread. */
static void *work(void *context)
{
	struct writer *w = context;

	for (unsigned n = 0; w->result == 0 && n < STEPS; n++)
		w->result = step(w, pick(w, FILES));
	w->done = true;
	return NULL;
}

static uint64_t id_of(size_t writer, size_t file)
{
	return 1 + writer * FILES + file;
}

/* Says whether all had finished beforehand. Some rows are dropped for a while, unless they had. */
static bool checkpoint_all(struct fixture *fx, struct writer *writers, uint64_t *random)
{
	bool done = true;

	for (size_t n = 0; n < WRITERS; n++)
		done &= writers[n].done;
	for (size_t n = 0; n < WRITERS; n++) {
		scoped_lock(&writers[n].lock);

		for (size_t i = 0; i < FILES; i++)
			put_file(fx, id_of(n, i),
				 done || next_random(random) % 4 ? writers[n].bodies[i] : NULL);
	}
	fixture_checkpoint(fx);
	return done;
}

static void checkpoints_beside_writers_lose_nothing(void **state)
{
	static struct writer writers[WRITERS];
	size_t sizes[WRITERS][FILES];
	struct fixture *fx = *state;
	uint64_t random = 0;

	for (size_t n = 0; n < WRITERS; n++) {
		writers[n].store = fx->store;
		writers[n].random = n;
		pthread_mutex_init(&writers[n].lock, NULL);
		for (size_t i = 0; i < FILES; i++)
			assert_ok(replace(&writers[n], i));
		assert_ok(pthread_create(&writers[n].thread, NULL, work, &writers[n]));
	}
	while (!checkpoint_all(fx, writers, &random))
		continue;

	for (size_t n = 0; n < WRITERS; n++) {
		assert_ok(pthread_join(writers[n].thread, NULL));
		assert_ok(writers[n].result);
		for (size_t i = 0; i < FILES; i++) {
			sizes[n][i] = body_size(writers[n].bodies[i]);
			body_close(writers[n].bodies[i]);
		}
	}
	fixture_reopen(fx, STORE_READ);
	for (size_t n = 0; n < WRITERS; n++)
		for (size_t i = 0; i < FILES; i++) {
			scoped_body *body =
				open_file_body(fx->store, store_revision(fx->store), id_of(n, i));

			assert_body(body, writers[n].copies[i], sizes[n][i]);
		}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		STORE_TEST(checkpoints_beside_writers_lose_nothing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
