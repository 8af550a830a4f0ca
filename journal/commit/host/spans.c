#include "journal/commit/host/spans.h"

#include <sys/mman.h>
#include <sys/stat.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/codec.h"
#include "base/error.h"
#include "base/io.h"
#include "base/path.h"

#define SPANS_DIR "commits"
#define SPANS_FILE SPANS_DIR "/spans-3"

/* Past this, which is four million files, the earlier spans are forgotten. */
#define SPANS_BYTES_MAX ((size_t)32 << 20)

/* The words that precede a span's sorted inodes. */
enum {
	HEAD_BEGAN,
	HEAD_ENDED,
	HEAD_COUNT,
	HEAD_INODES_CHECKSUM,
	HEAD_CHECKSUM, /* of those four: a longer span would excuse the user's later edits */
	HEAD_WORDS,
};

struct span span_begin(void)
{
	return (struct span){ clock_ns(CLOCK_REALTIME_COARSE) };
}

void span_add(struct span *span, uint64_t ino)
{
	if (ino != 0 && (span->count == 0 || span->inodes[span->count - 1] != ino) &&
	    array_reserve(span->inodes, span->capacity, span->count + 1) == 0)
		span->inodes[span->count++] = ino;
}

void span_add_directory(struct span *span, int dir_fd, const char *name)
{
	struct stat st;

	if (dir_fd >= 0 && fstatat(dir_fd, name, &st, AT_EMPTY_PATH) == 0)
		span_add(span, st.st_ino);
}

bool span_has(const struct span *span, uint64_t ino)
{
	for (size_t i = 0; i < span->count; i++)
		if (span->inodes[i] == ino)
			return true;
	return false;
}

void span_free(struct span *span)
{
	free(span->inodes);
}

static int compare_inodes(const void *left, const void *right)
{
	const uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;

	return (a > b) - (a < b);
}

static uint64_t sum_of_head(const uint64_t *head)
{
	return checksum(head, HEAD_CHECKSUM * sizeof(*head), 0);
}

static uint64_t sum_of_inodes(const uint64_t *inodes, size_t count)
{
	return checksum(inodes, count * sizeof(*inodes), 0);
}

/* Counts the spans up to the first that is cut short or damaged. */
static void verify(struct spans *spans)
{
	while (spans->mapped - spans->count >= HEAD_WORDS) {
		const uint64_t *head = spans->words + spans->count;
		const uint64_t count = head[HEAD_COUNT];

		spans->is_damaged = head[HEAD_CHECKSUM] != sum_of_head(head);
		if (spans->is_damaged || count > spans->mapped - spans->count - HEAD_WORDS)
			return;
		spans->is_damaged =
			head[HEAD_INODES_CHECKSUM] != sum_of_inodes(head + HEAD_WORDS, count);
		if (spans->is_damaged)
			return;
		spans->count += HEAD_WORDS + count;
	}
}

/* Readers map the file, so it is never cut shorter. */
static uint64_t find_room(int session_fd)
{
	scoped(spans_free) struct spans spans = { 0 };

	spans_load(session_fd, &spans);
	if (spans.count * sizeof(uint64_t) <= SPANS_BYTES_MAX)
		return spans.count * sizeof(uint64_t);
	(void)unlinkat(session_fd, SPANS_FILE, 0);
	return 0;
}

void span_end(struct span *span, int session_fd)
{
	uint64_t head[HEAD_WORDS] = { (uint64_t)span->began_ns, (uint64_t)clock_ns(CLOCK_REALTIME),
				      span->count };

	if (span->count == 0)
		return;
	qsort(span->inodes, span->count, sizeof(uint64_t), compare_inodes);
	head[HEAD_INODES_CHECKSUM] = sum_of_inodes(span->inodes, span->count);
	head[HEAD_CHECKSUM] = sum_of_head(head);
	(void)mkdirat(session_fd, SPANS_DIR, S_IRWXU);

	const uint64_t offset = find_room(session_fd);
	scoped_fd fd = path_open(session_fd, SPANS_FILE, O_WRONLY | O_CREAT, S_IRUSR | S_IWUSR);
	if (fd >= 0 && io_write_at(fd, head, sizeof(head), offset) == 0)
		(void)io_write_at(fd, span->inodes, span->count * sizeof(uint64_t),
				  offset + sizeof(head));
}

void spans_load(int session_fd, struct spans *spans)
{
	scoped_fd fd = path_open(session_fd, SPANS_FILE, O_RDONLY, 0);
	struct stat st;

	if (fd < 0 || fstat(fd, &st) < 0)
		return;

	const size_t count = (size_t)st.st_size / sizeof(uint64_t);
	const void *words = mmap(NULL, count * sizeof(uint64_t), PROT_READ, MAP_SHARED, fd, 0);
	if (words == MAP_FAILED)
		return;
	*spans = (struct spans){ words, .mapped = count };
	verify(spans);
}

int spans_check(int session_fd, bool removes)
{
	scoped(spans_free) struct spans spans = { 0 };

	spans_load(session_fd, &spans);
	if (spans.is_damaged && removes && unlinkat(session_fd, SPANS_FILE, 0) < 0)
		return negative_errno();
	return spans.is_damaged;
}

void spans_free(struct spans *spans)
{
	if (spans->words)
		(void)munmap((void *)spans->words, spans->mapped * sizeof(uint64_t));
}

bool spans_hold(const struct spans *spans, uint64_t ino, int64_t time_ns)
{
	for (size_t at = 0; at < spans->count; at += HEAD_WORDS + spans->words[at + HEAD_COUNT]) {
		const uint64_t *head = spans->words + at;

		if ((int64_t)head[HEAD_BEGAN] <= time_ns && time_ns <= (int64_t)head[HEAD_ENDED] &&
		    bsearch(&ino, head + HEAD_WORDS, head[HEAD_COUNT], sizeof(ino), compare_inodes))
			return true;
	}
	return false;
}
