#include "journal/changes/text/merge.h"

#include <git2.h>
#include <string.h>

#include "base/array.h"
#include "journal/changes/text/hunks.h"
#include "journal/changes/text/library.h"

/* Texts would need 33 MB of lines that look like markers to use up every size. */
#define MARKER_SIZE_MAX 8192

static git_merge_file_input input_of(const struct buffer *text)
{
	return (git_merge_file_input){
		.version = GIT_MERGE_FILE_INPUT_VERSION,
		.ptr = text->data ?: "",
		.size = text->size,
	};
}

static int merge_marked(const struct buffer *base, const struct buffer *host,
			const struct buffer *session, size_t marker_size, struct buffer *merged,
			struct error *err)
{
	const git_merge_file_options options = {
		.version = GIT_MERGE_FILE_OPTIONS_VERSION,
		.our_label = "host",
		.their_label = "session",
		.marker_size = (unsigned short)marker_size,
	};
	const git_merge_file_input ancestor = input_of(base), ours = input_of(host),
				   theirs = input_of(session);
	scoped(git_merge_file_result_free) git_merge_file_result result = { 0 };

	if (text_is_binary(base) || text_is_binary(host) || text_is_binary(session))
		return MERGE_BINARY;

	int r = library_start(err);
	if (r < 0)
		return r;
	if (git_merge_file(&result, &ancestor, &ours, &theirs, &options) < 0)
		return library_error(err, "merge");
	if (buffer_add(merged, result.ptr, result.len) < 0)
		return error_no_memory(err);
	return result.automergeable ? MERGE_CLEAN : MERGE_OVERLAPS;
}

int merge_text(const struct buffer *base, const struct buffer *host, const struct buffer *session,
	       struct buffer *merged, struct error *err)
{
	return merge_marked(base, host, session, GIT_MERGE_CONFLICT_MARKER_SIZE, merged, err);
}

/* ---- Hunks. libgit2 tells of them only by markers, so those get a size that no line has. ---- */

static const char *next_line(const char *line)
{
	line = strchrnul(line, '\n');
	return line + (*line != '\0');
}

static size_t marker_size_of(const char *line)
{
	return *line && strchr("<=>", *line) ? strspn(line, (const char[]){ *line, '\0' }) : 0;
}

static void note_marker_sizes(const struct buffer *text, bool *used)
{
	for (const char *line = text->data ?: ""; *line; line = next_line(line))
		if (marker_size_of(line) < MARKER_SIZE_MAX)
			used[marker_size_of(line)] = true;
}

/* Gives the lines up to the next marker or the end, and moves *at past that marker. */
static struct excerpt read_to_marker(const char **at, size_t marker_size)
{
	const char *start = *at, *line = start;

	while (*line && marker_size_of(line) != marker_size)
		line = next_line(line);
	*at = next_line(line);
	return (struct excerpt){ start, (size_t)(line - start) };
}

/* Cuts off the line end that a side got only so that a marker could follow, and gives that. */
static struct excerpt cut_added_newline(struct excerpt *side, const struct buffer *text,
					size_t newline_size)
{
	if (side->size == 0 || text->size == 0 || text->data[text->size - 1] == '\n')
		newline_size = 0;
	side->size -= newline_size;
	return (struct excerpt){ side->data + side->size, newline_size };
}

int merge_split(const struct buffer *base, const struct buffer *host, const struct buffer *session,
		struct merge *ret, struct error *err)
{
	bool used[MARKER_SIZE_MAX] = { 0 };
	size_t size = GIT_MERGE_CONFLICT_MARKER_SIZE;

	note_marker_sizes(host, used);
	note_marker_sizes(session, used);
	while (size < MARKER_SIZE_MAX && used[size])
		size++;
	if (size == MARKER_SIZE_MAX)
		return MERGE_BINARY;

	const int outcome = merge_marked(base, host, session, size, &ret->marked, err);
	if (outcome < 0 || outcome == MERGE_BINARY)
		return outcome;

	const char *at = ret->marked.data ?: "";
	for (ret->rest = read_to_marker(&at, size); *at; ret->rest = read_to_marker(&at, size)) {
		if (array_reserve(ret->hunks, ret->capacity, ret->count + 1) < 0)
			return error_no_memory(err);

		struct merge_hunk *hunk = &ret->hunks[ret->count++];
		*hunk = (struct merge_hunk){ ret->rest, read_to_marker(&at, size) };
		hunk->session = read_to_marker(&at, size);
		if (*at)
			continue;

		const size_t newline_size = at[-2] == '\r' ? 2 : 1;
		hunk->host_newline = cut_added_newline(&hunk->host, host, newline_size);
		(void)cut_added_newline(&hunk->session, session, newline_size);
	}
	return outcome;
}

void merge_free(struct merge *merge)
{
	free(merge->hunks);
	buffer_free(&merge->marked);
}

static int add_excerpt(struct buffer *out, struct excerpt excerpt)
{
	return buffer_add(out, excerpt.data ?: "", excerpt.size);
}

static int add_decided(struct buffer *out, const struct merge_hunk *hunk,
		       const struct decision *decision)
{
	switch (decision->how) {
	case RESOLVE_HOST:
		return add_excerpt(out, hunk->host);
	case RESOLVE_SESSION:
		return add_excerpt(out, hunk->session);
	case RESOLVE_BOTH:
		if (add_excerpt(out, hunk->host) < 0 ||
		    (hunk->session.size > 0 && add_excerpt(out, hunk->host_newline) < 0))
			return -ENOMEM;
		return add_excerpt(out, hunk->session);
	default:
		return add_excerpt(out,
				   (struct excerpt){ decision->text.data, decision->text.size });
	}
}

int merge_join(const struct merge *merge, const struct decision *decisions, size_t count,
	       struct buffer *out)
{
	for (size_t i = 0; i < merge->count; i++)
		if (add_excerpt(out, merge->hunks[i].before) < 0 ||
		    add_decided(out, &merge->hunks[i], &decisions[count == 1 ? 0 : i]) < 0)
			return -ENOMEM;
	return add_excerpt(out, merge->rest);
}
