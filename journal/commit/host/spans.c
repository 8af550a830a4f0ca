#include "journal/commit/host/spans.h"

#include <endian.h>
#include <string.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/io.h"
#include "base/path.h"

#define SPANS_DIR "commits"
#define SPANS_FILE SPANS_DIR "/spans-1"
#define SPANS_BYTES_MAX ((size_t)16 << 20)

/* Damage, such as the zeros that a power cut leaves, must not excuse everything. */
#define SPAN_NS_MAX (3600 * NS_PER_SECOND)

struct commit_span {
	uint64_t began, ended;
};

int64_t span_begin(void)
{
	return clock_ns(CLOCK_REALTIME_COARSE);
}

void span_end(int session_fd, int64_t began_ns)
{
	const struct commit_span span = { htole64((uint64_t)began_ns),
					  htole64((uint64_t)clock_ns(CLOCK_REALTIME)) };
	struct stat st;

	(void)mkdirat(session_fd, SPANS_DIR, S_IRWXU);

	scoped_fd fd = path_open(session_fd, SPANS_FILE, O_WRONLY | O_CREAT, S_IRUSR | S_IWUSR);
	if (fd >= 0 && fstat(fd, &st) == 0)
		(void)io_write_at(fd, &span, sizeof(span),
				  (uint64_t)st.st_size / sizeof(span) * sizeof(span));
}

void spans_load(int session_fd, struct buffer *spans)
{
	scoped_fd fd = path_open(session_fd, SPANS_FILE, O_RDONLY, 0);

	if (fd >= 0 && io_read_all(fd, SPANS_BYTES_MAX, spans) < 0)
		buffer_free(spans);
}

bool spans_hold(const struct buffer *spans, int64_t time_ns)
{
	const uint64_t time = (uint64_t)time_ns;
	struct commit_span span;

	for (size_t at = 0; at + sizeof(span) <= spans->size; at += sizeof(span)) {
		memcpy(&span, spans->data + at, sizeof(span));

		const uint64_t began = le64toh(span.began), ended = le64toh(span.ended);
		if (began <= time && time <= ended && ended - began <= SPAN_NS_MAX)
			return true;
	}
	return false;
}
