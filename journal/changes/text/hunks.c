#include "journal/changes/text/hunks.h"

#include <ctype.h>
#include <git2.h>
#include <string.h>
#include <sys/param.h>

#include "base/array.h"
#include "journal/changes/text/library.h"

/* The line that a hunk is headed with: how far back it is looked for, and how much of it shows. */
#define HEADING_LINES_BACK_MAX 1000
#define HEADING_BYTES_MAX 80

bool text_is_binary(const struct buffer *content)
{
	return content->size > 0 && memchr(content->data, '\0', content->size);
}

static size_t end_of_line(const struct buffer *text, size_t start)
{
	const char *newline = memchr(text->data + start, '\n', text->size - start);

	return newline ? (size_t)(newline + 1 - text->data) : text->size;
}

static int split_lines(const struct buffer *text, struct text_lines *lines)
{
	size_t capacity = 0;

	lines->text = text->data ?: "";
	for (size_t start = 0;; start = end_of_line(text, start), lines->count++) {
		if (array_reserve(lines->starts, capacity, lines->count + 1) < 0)
			return -ENOMEM;
		lines->starts[lines->count] = start;
		if (start == text->size)
			return 0;
	}
}

static int add_edit(struct hunks *hunks, struct edit edit)
{
	if (array_reserve(hunks->edits, hunks->edit_capacity, hunks->edit_count + 1) < 0)
		return -ENOMEM;
	hunks->edits[hunks->edit_count++] = edit;
	return 0;
}

/* A range counts lines from 1, but an empty one names the line before it. */
static int take_hunk(maybe_unused const git_diff_delta *delta, const git_diff_hunk *hunk,
		     void *context)
{
	return add_edit(context,
			(struct edit){
				.old_start = (size_t)hunk->old_start - (hunk->old_lines > 0),
				.old_count = (size_t)hunk->old_lines,
				.new_start = (size_t)hunk->new_start - (hunk->new_lines > 0),
				.new_count = (size_t)hunk->new_lines,
			});
}

static int find_edits(const struct buffer *old, const struct buffer *new, struct hunks *hunks,
		      struct error *err)
{
	const git_diff_options options = {
		.version = GIT_DIFF_OPTIONS_VERSION,
		.flags = GIT_DIFF_FORCE_TEXT | GIT_DIFF_INDENT_HEURISTIC,
		.context_lines = 0,
	};
	int r = library_start(err);

	if (r < 0)
		return r;
	if (git_diff_buffers(old->data, old->size, NULL, new->data, new->size, NULL, &options, NULL,
			     NULL, take_hunk, NULL, hunks) < 0)
		return library_error(err, "compare lines");
	return 0;
}

int hunks_compute(const struct buffer *old, const struct buffer *new, struct hunks *ret,
		  struct error *err)
{
	scoped_hunks hunks = { 0 };

	if (split_lines(old, &hunks.old) < 0 || split_lines(new, &hunks.new) < 0)
		return error_no_memory(err);
	if (old->size > 0 && new->size > 0) {
		int r = find_edits(old, new, &hunks, err);
		if (r < 0)
			return r;
	} else if (old->size > 0 || new->size > 0) {
		if (add_edit(&hunks, (struct edit){ 0, hunks.old.count, 0, hunks.new.count }) < 0)
			return error_no_memory(err);
	}
	*ret = hunks;
	hunks = (struct hunks){ 0 };
	return 0;
}

void hunks_free(struct hunks *hunks)
{
	free(hunks->old.starts);
	free(hunks->new.starts);
	free(hunks->edits);
	*hunks = (struct hunks){ 0 };
}

static size_t old_end(const struct edit *edit)
{
	return edit->old_start + edit->old_count;
}

static size_t new_end(const struct edit *edit)
{
	return edit->new_start + edit->new_count;
}

/* The count of unchanged lines before an edit, or for `edit_count`, after the last. */
static size_t gap_before(const struct hunks *hunks, size_t index)
{
	size_t end = index < hunks->edit_count ? hunks->edits[index].old_start : hunks->old.count;

	return end - (index > 0 ? old_end(&hunks->edits[index - 1]) : 0);
}

size_t hunks_end(const struct hunks *hunks, size_t first)
{
	size_t end = first + 1;

	while (end < hunks->edit_count && gap_before(hunks, end) <= 2 * HUNK_CONTEXT_LINES)
		end++;
	return end;
}

static int add_text(struct buffer *out, const struct text_lines *lines, size_t first, size_t end)
{
	return buffer_add(out, lines->text + lines->starts[first],
			  lines->starts[end] - lines->starts[first]);
}

static int add_marked(struct buffer *out, char mark, const struct text_lines *lines, size_t first,
		      size_t count)
{
	for (size_t i = first; i < first + count; i++) {
		if (buffer_add(out, &mark, 1) < 0 || add_text(out, lines, i, i + 1) < 0)
			return -ENOMEM;
		if (out->data[out->size - 1] != '\n')
			return buffer_add_string(out, "\n\\ No newline at end of file\n");
	}
	return 0;
}

static int add_range(struct buffer *out, char mark, size_t start, size_t end)
{
	if (end - start == 1)
		return buffer_printf(out, " %c%zu", mark, start + 1);
	return buffer_printf(out, " %c%zu,%zu", mark, start + (end > start), end - start);
}

static bool is_name_byte(char byte)
{
	return isalnum((unsigned char)byte) || byte == '_' || byte == '$';
}

/* A word that stands alone, such as "else" or "end", says nothing of where a hunk is. */
static bool is_heading(const char *line, size_t length)
{
	size_t at = 0;

	while (at < length && is_name_byte(line[at]))
		at++;
	if (at == 0 || isdigit((unsigned char)line[0]))
		return false;
	while (at < length && isspace((unsigned char)line[at]))
		at++;
	return at < length;
}

/* As in git: the nearest line above that starts like a name. */
static int add_heading(struct buffer *out, const struct text_lines *lines, size_t start)
{
	for (size_t i = start; i-- > 0 && start - i <= HEADING_LINES_BACK_MAX;) {
		const char *line = lines->text + lines->starts[i];
		size_t length = lines->starts[i + 1] - lines->starts[i];

		if (!is_heading(line, length))
			continue;
		if (length > HEADING_BYTES_MAX) /* cut between characters, if it has any */
			for (length = HEADING_BYTES_MAX;
			     length > 1 && (line[length] & 0xc0) == 0x80;)
				length--;
		while (isspace((unsigned char)line[length - 1]))
			length--;
		return buffer_printf(out, " %.*s", (int)length, line);
	}
	return 0;
}

int hunks_format(const struct hunks *hunks, size_t first, size_t end, struct buffer *out)
{
	const struct edit *head = &hunks->edits[first], *tail = &hunks->edits[end - 1];
	size_t lead = MIN(gap_before(hunks, first), HUNK_CONTEXT_LINES);
	size_t trail = MIN(gap_before(hunks, end), HUNK_CONTEXT_LINES);

	if (buffer_add_string(out, "@@") < 0 ||
	    add_range(out, '-', head->old_start - lead, old_end(tail) + trail) < 0 ||
	    add_range(out, '+', head->new_start - lead, new_end(tail) + trail) < 0 ||
	    buffer_add_string(out, " @@") < 0 ||
	    add_heading(out, &hunks->old, head->old_start - lead) < 0 ||
	    buffer_add_string(out, "\n") < 0)
		return -ENOMEM;

	for (size_t i = first; i < end; i++) {
		const struct edit *edit = &hunks->edits[i];
		size_t context = i == first ? lead : gap_before(hunks, i);

		if (add_marked(out, ' ', &hunks->old, edit->old_start - context, context) < 0 ||
		    add_marked(out, '-', &hunks->old, edit->old_start, edit->old_count) < 0 ||
		    add_marked(out, '+', &hunks->new, edit->new_start, edit->new_count) < 0)
			return -ENOMEM;
	}
	return add_marked(out, ' ', &hunks->old, old_end(tail), trail);
}

int hunks_apply(const struct hunks *hunks, struct buffer *out)
{
	size_t done = 0;

	for (size_t i = 0; i < hunks->edit_count; i++) {
		const struct edit *edit = &hunks->edits[i];

		if (!edit->taken)
			continue;
		if (add_text(out, &hunks->old, done, edit->old_start) < 0 ||
		    add_text(out, &hunks->new, edit->new_start, new_end(edit)) < 0)
			return -ENOMEM;
		done = old_end(edit);
	}
	return add_text(out, &hunks->old, done, hunks->old.count);
}
