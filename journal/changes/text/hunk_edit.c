#include "journal/changes/text/hunk_edit.h"

#include <string.h>

struct sides {
	struct buffer old, new;
	size_t lead, trail; /* bytes of context before the first change and after the last */
	bool changed;
};

static void sides_free(struct sides *sides)
{
	buffer_free(&sides->old);
	buffer_free(&sides->new);
}

static int add_line(struct sides *sides, char mark, const char *line, size_t size)
{
	if (mark != ' ' && mark != '-' && mark != '+')
		return mark == '#' || mark == '@' || mark == '\\' ? 0 : -EBADMSG;
	if ((mark != '+' && buffer_add(&sides->old, line, size) < 0) ||
	    (mark != '-' && buffer_add(&sides->new, line, size) < 0))
		return -ENOMEM;

	sides->changed |= mark != ' ';
	sides->trail = mark == ' ' ? sides->trail + size : 0;
	if (!sides->changed)
		sides->lead += size;
	return 0;
}

static int parse_hunk(const struct buffer *text, struct sides *sides)
{
	int r = buffer_add_string(&sides->old, "") ?: buffer_add_string(&sides->new, "");

	for (const char *line = text->data ?: "", *next; r == 0 && *line; line = next) {
		const char *end = strchrnul(line, '\n');

		next = *end ? end + 1 : end;
		if (*next != '\\') /* "\ No newline at end of file" */
			end = next;

		/* Editors strip the blank from an empty line of context. */
		if (*line == '\n')
			r = add_line(sides, ' ', line, 1);
		else
			r = add_line(sides, *line, line + 1, (size_t)(end - line) - 1);
	}
	return r;
}

/* Whether it starts from the same lines, and ends with the same context. */
static bool still_applies(const struct sides *original, const struct sides *edited)
{
	const struct buffer *before = &original->old, *after = &edited->new;
	const size_t lead = original->lead, trail = original->trail;

	if (!buffer_equal(before, &edited->old) || after->size < lead + trail)
		return false;
	return memcmp(before->data, after->data, lead) == 0 &&
	       memcmp(before->data + before->size - trail, after->data + after->size - trail,
		      trail) == 0;
}

int hunk_read_edited(const struct hunks *hunks, size_t first, size_t end, const struct buffer *text,
		     struct buffer *replacement)
{
	scoped(sides_free) struct sides original = { 0 };
	scoped(sides_free) struct sides edited = { 0 };
	scoped_buffer hunk = { 0 };

	int r = hunks_format(hunks, first, end, &hunk);
	if (r == 0)
		r = parse_hunk(&hunk, &original) ?: parse_hunk(text, &edited);
	if (r < 0)
		return r;
	if (!still_applies(&original, &edited))
		return -EBADMSG;
	return buffer_add(replacement, edited.new.data + original.lead,
			  edited.new.size - original.lead - original.trail);
}
