#include "tests/unit/fuzz/fuzz.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "base/escape.h"
#include "base/io.h"
#include "base/tree.h"

#define EDITS_MAX 4
#define RUN_BYTES_MAX 24
#define REPEATS_MAX 300

/* Not scoped, since a failed assertion skips that. The teardown shows what is left here. */
static struct buffer current;
static char *directory;

static unsigned from_environment(const char *name)
{
	return (unsigned)strtoul(getenv(name) ?: "1", NULL, 10);
}

static size_t below(unsigned *seed, size_t limit)
{
	return limit ? (size_t)rand_r(seed) % limit : 0;
}

static void insert(struct buffer *bytes, size_t at, const char *run, size_t size)
{
	assert_non_null(buffer_extend(bytes, size));
	memmove(bytes->data + at + size, bytes->data + at, bytes->size - size - at);
	memcpy(bytes->data + at, run, size);
}

static void edit(struct buffer *bytes, unsigned *seed)
{
	static const char telling[] = "\0\xff\x80\x7f\n\r\t \"'\\/.%*[]:=#-019";
	const size_t at = below(seed, bytes->size), from = below(seed, bytes->size);
	const size_t wanted = 1 + below(seed, RUN_BYTES_MAX);
	const size_t size = MIN(wanted, bytes->size - from);
	const char *byte = &telling[below(seed, sizeof(telling) - 1)];
	char run[RUN_BYTES_MAX];

	memcpy(run, bytes->data + from, size);
	switch (size ? below(seed, 8) : 0) {
	case 0:
		insert(bytes, at, byte, 1);
		break;
	case 1:
		insert(bytes, at, run, size);
		break;
	case 2:
		for (size_t repeats = below(seed, REPEATS_MAX); repeats > 0; repeats--)
			insert(bytes, from, run, size);
		break;
	case 3:
		memmove(bytes->data + from, bytes->data + from + size, bytes->size - from - size);
		buffer_truncate(bytes, bytes->size - size);
		break;
	case 4:
		buffer_truncate(bytes, at);
		break;
	case 5:
		bytes->data[at] = *byte;
		break;
	default:
		bytes->data[at] = (char)(bytes->data[at] ^ 1 << below(seed, 8));
	}
}

/* The copy has no room to spare, so that ASan sees a read past its end. */
static bool attempt(fuzz_target *target)
{
	scoped_buffer copy = { malloc(current.size + 1), current.size, current.size + 1 };

	assert_non_null(copy.data);
	memcpy(copy.data, current.data, current.size + 1);
	return target(&copy);
}

void fuzz(fuzz_target *target, const void *sample, size_t size, unsigned rounds)
{
	unsigned seed = from_environment("FUZZ_SEED"), taken = 0;

	rounds *= from_environment("FUZZ_TIMES");
	assert_int_equal(buffer_add(&current, sample, size), 0);
	assert_true(attempt(target));
	for (unsigned round = 0; round < rounds; round++) {
		for (size_t edits = 1 + below(&seed, EDITS_MAX); edits > 0; edits--)
			edit(&current, &seed);
		taken += attempt(target);
		buffer_truncate(&current, 0);
		assert_int_equal(buffer_add(&current, sample, size), 0);
	}
	buffer_free(&current);
	assert_in_range(taken, 1, rounds - 1);
}

int fuzz_file(const struct buffer *bytes)
{
	int fd = memfd_create("input", MFD_CLOEXEC);

	assert_int_equal(io_write_at(fd, bytes->data, bytes->size, 0), 0);
	return fd;
}

/* In memory, since every input that is taken may be synced. */
const char *fuzz_directory(void)
{
	char pattern[] = "/dev/shm/scratchfs-fuzz-XXXXXX";

	if (!directory) {
		assert_non_null(mkdtemp(pattern));
		directory = realpath(pattern, NULL);
	}
	return directory;
}

int fuzz_tear_down(maybe_unused void **state)
{
	scoped_free char *made = take_ptr(directory);
	scoped_buffer shown = { 0 };

	if (current.data && escape_content(&shown, current.data, current.size) == 0)
		(void)fprintf(stderr, "the input was: %s\n", shown.data ?: "");
	buffer_free(&current);
	return made ? tree_remove(AT_FDCWD, made) : 0;
}
