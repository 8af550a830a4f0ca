/* Random work on a store and on a copy in memory. STORE_SEED and STORE_STEPS make it longer. */
#include <fcntl.h>
#include <string.h>
#include <sys/param.h>

#include "base/array.h"
#include "base/fault.h"
#include "overlay/store/history.h"
#include "tests/unit/store/fixture.h"

#define FILES 12
#define HOLDS 3
#define FILE_BYTES_MAX (900 * KIB)
#define FIRST_ID 2

struct file {
	bool exists;
	struct buffer data;
};

struct hold {
	uint64_t revision; /* 0 if unused */
	bool is_snapshot;
	struct file files[FILES];
	char name[32];
};

struct model {
	struct fixture *fx;
	uint64_t random, recoveries;
	struct file files[FILES];
	struct body *bodies[FILES]; /* NULL while closed, which it may be only when clean */
	bool dirty[FILES], saved;   /* all that is not dirty has been checkpointed */
	struct hold holds[HOLDS];
};

static size_t pick(struct model *m, size_t limit)
{
	return (size_t)(next_random(&m->random) % limit);
}

static size_t pick_size(struct model *m)
{
	static const size_t limits[] = { 1, 100, 5 * KIB, 60 * KIB, FILE_BYTES_MAX / 2 };

	return pick(m, limits[pick(m, ARRAY_SIZE(limits))]);
}

static void name_of(size_t index, char name[2])
{
	name[0] = (char)('a' + index);
	name[1] = '\0';
}

static void resize(struct buffer *data, size_t size)
{
	size_t old = data->size;

	if (size <= old) {
		buffer_truncate(data, size);
		return;
	}
	assert_non_null(buffer_extend(data, size - old));
	memset(data->data + old, 0, size - old);
}

/* Makes the file if need be, and gives a body that may be changed. */
static struct body *writable(struct model *m, size_t i)
{
	struct store *store = m->fx->store;

	if (!m->files[i].exists)
		assert_ok(body_create(store, &m->bodies[i]));
	else if (!m->bodies[i])
		m->bodies[i] = open_file_body(store, store_revision(store), FIRST_ID + i);
	if (body_is_frozen(m->bodies[i])) {
		struct body *old = m->bodies[i];

		assert_ok(body_clone(store, old, body_size(old), &m->bodies[i]));
		body_close(old);
	}
	m->files[i].exists = m->dirty[i] = true;
	return m->bodies[i];
}

static void step_write(struct model *m, size_t i)
{
	struct buffer *data = &m->files[i].data;
	size_t size = pick_size(m) + 1;
	size_t offset = pick(m, 2) ? MIN(data->size, FILE_BYTES_MAX / 2) : pick_size(m);
	scoped_free uint8_t *bytes = random_bytes(size, m->random);

	assert_ok(body_write(writable(m, i), bytes, size, offset));
	resize(data, MAX(data->size, offset + size));
	memcpy(data->data + offset, bytes, size);
}

static void step_truncate(struct model *m, size_t i)
{
	size_t size = pick_size(m);

	assert_ok(body_truncate(writable(m, i), size));
	resize(&m->files[i].data, size);
}

static void step_allocate(struct model *m, size_t i)
{
	static const int modes[] = { 0, FALLOC_FL_KEEP_SIZE, FALLOC_FL_ZERO_RANGE,
				     FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE };
	struct buffer *data = &m->files[i].data;
	int mode = modes[pick(m, ARRAY_SIZE(modes))];
	size_t offset = pick_size(m), end = offset + pick_size(m) + 1;

	assert_ok(body_allocate(writable(m, i), mode, offset, end - offset));
	if (!(mode & FALLOC_FL_KEEP_SIZE))
		resize(data, MAX(data->size, end));
	if ((mode & ~FALLOC_FL_KEEP_SIZE) && offset < data->size)
		memset(data->data + offset, 0, MIN(end, data->size) - offset);
}

static void step_remove(struct model *m, size_t i)
{
	body_close(take_ptr(m->bodies[i]));
	buffer_free(&m->files[i].data);
	m->files[i].exists = false;
	m->dirty[i] = true;
}

static void step_read(struct model *m, size_t i)
{
	if (m->bodies[i])
		assert_body(m->bodies[i], m->files[i].data.data, m->files[i].data.size);
	if (!m->dirty[i] && m->saved)
		body_close(take_ptr(m->bodies[i]));
}

static void fill_batch(struct model *m)
{
	struct batch *batch = fixture_batch(m->fx);

	for (size_t i = 0; i < FILES; i++) {
		struct entry_row entry = { .dir = ROOT_NODE_ID, .child = FIRST_ID + i };

		name_of(i, entry.name);
		if (m->dirty[i] && m->files[i].exists) {
			put_file(m->fx, entry.child, m->bodies[i]);
			assert_ok(batch_put_entry(batch, &entry));
		} else if (m->dirty[i]) {
			assert_ok(batch_drop_node(batch, entry.child));
			assert_ok(batch_drop_entry(batch, entry.dir, entry.name));
		}
		m->dirty[i] = false;
	}
}

/* Every other one fails somewhere first. */
static void step_checkpoint(struct model *m, size_t i)
{
	fill_batch(m);
	if (i % 2 == 0) {
		fault_arm((unsigned)pick(m, 6) + 1, ENOMEM);
		(void)fixture_try_checkpoint(m->fx);
		(void)fault_disarm();
	}
	fixture_checkpoint(m->fx);
	m->saved = true;
}

static void step_sync(struct model *m, maybe_unused size_t i)
{
	fill_batch(m);
	m->saved = !fixture_sync(m->fx);
}

/* Gives the file another's bytes, as keeping a base does. The two may then both be changed. */
static void step_clone(struct model *m, size_t i)
{
	const size_t from = (i + 1) % FILES;
	const struct buffer *data = &m->files[from].data;
	struct body *clone;

	if (!m->bodies[from] || data->size == 0)
		return;

	const size_t size = pick(m, 2) ? data->size : pick_size(m);
	assert_ok(body_clone(m->fx->store, m->bodies[from], size, &clone));
	step_remove(m, i);
	assert_ok(buffer_add(&m->files[i].data, data->data, data->size));
	resize(&m->files[i].data, size);
	m->files[i].exists = true;
	m->bodies[i] = clone;
}

static int mark_listed(const struct entry_row *entry, void *context)
{
	bool *listed = (bool *)context + (entry->child - FIRST_ID);

	assert_false(*listed);
	*listed = true;
	return 0;
}

static void assert_files(struct store *store, uint64_t revision, const struct file *files)
{
	bool listed[FILES] = { 0 };

	assert_ok(store_list_entries(store, revision, ROOT_NODE_ID, mark_listed, listed));
	for (size_t i = 0; i < FILES; i++) {
		assert_int_equal(listed[i], files[i].exists);
		if (!files[i].exists) {
			assert_text(store, revision, FIRST_ID + i, NULL);
			continue;
		}

		struct body *body = open_file_body(store, revision, FIRST_ID + i);
		assert_body(body, files[i].data.data, files[i].data.size);
		body_close(body);
	}
}

static void end_hold(struct model *m, size_t index)
{
	struct hold *hold = &m->holds[index];

	if (hold->revision == 0)
		return;
	if (!m->saved)
		step_checkpoint(m, 1);
	assert_files(m->fx->store, hold->revision, hold->files);
	if (hold->is_snapshot)
		assert_ok(store_drop_snapshot(m->fx->store, hold->name, &m->fx->err));
	else
		store_thaw(m->fx->store, hold->revision);
	for (size_t i = 0; i < FILES; i++)
		buffer_free(&hold->files[i].data);
	hold->revision = 0;
}

static bool is_held(const struct model *m, uint64_t revision)
{
	for (size_t i = 0; i < HOLDS; i++)
		if (m->holds[i].revision == revision)
			return true;
	return false;
}

static void begin_hold(struct model *m, size_t index)
{
	struct hold *hold = &m->holds[index];
	struct store *store = m->fx->store;

	/* Two steps at one revision would be one snapshot. */
	m->saved = pick(m, 2) || is_held(m, store_revision(store) - 1);
	if (!m->saved) {
		*hold = (struct hold){ fixture_hold_step(m->fx), true };
		(void)snprintf(hold->name, sizeof(hold->name), STEP_SNAPSHOT_PREFIX "%ju",
			       (uintmax_t)hold->revision);
		return;
	}
	*hold = (struct hold){ fixture_freeze(m->fx), pick(m, 2) };
	name_of(index, hold->name);
	if (hold->is_snapshot) {
		assert_ok(store_set_snapshot(store, hold->name, hold->revision, &m->fx->err));
		store_thaw(store, hold->revision);
	}
}

static void step_hold(struct model *m, size_t i)
{
	struct hold *hold = &m->holds[i % HOLDS];

	if (hold->revision != 0) {
		end_hold(m, i % HOLDS);
		return;
	}
	fill_batch(m);
	begin_hold(m, i % HOLDS);
	for (size_t f = 0; f < FILES; f++) {
		const struct buffer *data = &m->files[f].data;

		hold->files[f].exists = m->files[f].exists;
		assert_ok(data->size ? buffer_add(&hold->files[f].data, data->data, data->size)
				     : 0);
	}
}

/* After an fsync in place of a checkpoint, closing leaves what a crash would. */
static void step_reopen(struct model *m, size_t i)
{
	for (size_t h = 0; h < HOLDS; h++)
		if (!m->holds[h].is_snapshot)
			end_hold(m, h);
	(i % 3 == 0 ? step_checkpoint : step_sync)(m, i);
	for (size_t f = 0; f < FILES; f++)
		body_close(take_ptr(m->bodies[f]));

	fixture_close(m->fx);
	if (store_needs_recovery(m->fx->dir_fd)) {
		m->recoveries++;
		fixture_reopen(m->fx, STORE_WRITE);
	}
	fixture_reopen(m->fx, STORE_READ);
	assert_files(m->fx->store, store_revision(m->fx->store), m->files);
	fixture_reopen(m->fx, STORE_WRITE);
	step_sync(m, i); /* the first is a checkpoint */
}

static const struct {
	void (*run)(struct model *m, size_t i);
	size_t weight;
} steps[] = {
	{ step_write, 44 }, { step_truncate, 10 },  { step_allocate, 4 }, { step_remove, 4 },
	{ step_read, 12 },  { step_checkpoint, 3 }, { step_hold, 6 },	  { step_reopen, 3 },
	{ step_sync, 10 },  { step_clone, 4 },
};

static unsigned long setting(const char *name, unsigned long fallback)
{
	const char *text = getenv(name);

	return text ? strtoul(text, NULL, 10) : fallback;
}

static void store_matches_a_model_and_frees_all_in_the_end(void **state)
{
	struct model m = { .fx = *state, .random = setting("STORE_SEED", 1) };

	for (unsigned long left = setting("STORE_STEPS", 2500); left > 0; left--) {
		size_t step = 0;

		for (size_t roll = pick(&m, 100); roll >= steps[step].weight; step++)
			roll -= steps[step].weight;
		steps[step].run(&m, pick(&m, FILES));
	}
	step_reopen(&m, 1);
	assert_true(m.recoveries > 0);

	for (size_t i = 0; i < HOLDS; i++)
		end_hold(&m, i);
	for (size_t i = 0; i < FILES; i++)
		step_remove(&m, i);
	step_reopen(&m, 3);
	assert_int_equal(fixture_bytes(m.fx, "file-"), 0);
	assert_in_range(fixture_bytes(m.fx, "pack-"), 0, 4 * MIB);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		STORE_TEST(store_matches_a_model_and_frees_all_in_the_end),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
