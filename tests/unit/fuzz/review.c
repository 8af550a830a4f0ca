/* The parsers of what a review reads: hunks, reflogs and the audit log. */
#include <ctype.h>
#include <fcntl.h>
#include <string.h>

#include "base/io.h"
#include "base/path.h"
#include "journal/changes/text/hunk_edit.h"
#include "policy/audit/reader.h"
#include "tests/unit/fuzz/fuzz.h"

static struct error err;

#define TEXT(literal) ((struct buffer){ (char[]){ literal }, sizeof(literal) - 1 })

/* What replaces the lines can come only from the lines that the edited hunk has. */
static bool read_edited_hunk(struct buffer *input)
{
	const struct buffer old = TEXT("a\n\nb\nc\nd"), new = TEXT("a\n\nB\nc\nD");
	scoped_hunks hunks = { 0 };
	scoped_buffer replacement = { 0 };

	assert_int_equal(hunks_compute(&old, &new, &hunks, &err), 0);

	int r = hunk_read_edited(&hunks, 0, hunks.edit_count, input, &replacement);
	assert_true(r == 0 || r == -EBADMSG);
	for (char *rest = replacement.data, *line; (line = strsep(&rest, "\n"));)
		assert_true(strstr(input->data, line) || strstr(input->data, "\n\\"));
	return r == 0;
}

static void an_edited_hunk_adds_nothing_that_it_does_not_say(maybe_unused void **state)
{
	fuzz_literal(read_edited_hunk, "# help\n@@ -1,5 +1,5 @@\n a\n\n-b\n+mine\n c\n-d\n"
				       "\\ No newline at end of file\n+D\n");
}

/* The input is a file, to which the session adds a line. Only the hunk's own lines may be shown. */
static bool format_hunk(struct buffer *input)
{
	scoped_buffer old = { 0 }, new = { 0 }, text = { 0 }, replacement = { 0 };
	scoped_hunks hunks = { 0 };

	if (text_is_binary(input))
		return false;
	assert_int_equal(buffer_printf(&old, "\n%s\n1\n2\n3\n", input->data), 0);
	assert_int_equal(buffer_printf(&new, "%sadded\n", old.data), 0);
	assert_int_equal(hunks_compute(&old, &new, &hunks, &err), 0);
	assert_int_equal(hunks_format(&hunks, 0, 1, &text), 0);
	assert_string_equal(strchr(text.data, '\n'), "\n 1\n 2\n 3\n+added\n");
	assert_int_equal(hunk_read_edited(&hunks, 0, 1, &text, &replacement), 0);
	assert_string_equal(replacement.data, "added\n");
	return true;
}

static void a_hunks_heading_is_one_line(maybe_unused void **state)
{
	char stray[100] = "x";

	memset(stray + 1, 0x80, sizeof(stray) - 1);
	fuzz(format_hunk, stray, sizeof(stray), 1000);
	fuzz_literal_few(format_hunk, "int caf\xc3\xa9(void) \r\n{");
}

static int count_event(void *count, maybe_unused int64_t time_ns, const struct audit_event *event,
		       maybe_unused struct error *failure)
{
	assert_true(event->kind < AUDIT_KINDS && event->target && event->detail && event->rule);
	++*(size_t *)count;
	return 0;
}

/* A follower goes on from the offset, which must be the start of a line. */
static bool read_audit_log(struct buffer *input)
{
	scoped_fd dir_fd = open(fuzz_directory(), O_PATH | O_CLOEXEC);
	scoped_fd fd = path_open(dir_fd, AUDIT_FILE, O_WRONLY | O_CREAT | O_TRUNC, 0600);
	uint64_t offset = 0;
	size_t count = 0;

	assert_int_equal(io_write(fd, input->data, input->size), 0);

	int r = audit_read(dir_fd, &offset, count_event, &count, &err);
	assert_true(offset == 0 || (offset <= input->size && input->data[offset - 1] == '\n'));
	return r == 0 && count == 2;
}

static void the_audit_log_is_read_by_whole_lines(maybe_unused void **state)
{
	fuzz_literal(read_audit_log,
		     AUDIT_HEADING "\n1\trefusal\t/a%0Ab\tread\thide\n2\texit\ttrue\t0\t\n");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		fuzz_test(an_edited_hunk_adds_nothing_that_it_does_not_say),
		fuzz_test(a_hunks_heading_is_one_line),
		fuzz_test(the_audit_log_is_read_by_whole_lines),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
