#include "tools/cli/changes/diffstat.h"

#include <sys/param.h>

#include "base/escape.h"
#include "base/number.h"
#include "base/relative.h"
#include "tools/cli/output.h"

#define LINE_COLUMNS 80
#define NAME_COLUMNS_MAX 56 /* a longer name is never cut: it pushes its own count along */

struct diffstat_columns {
	int count_columns;
	size_t name_columns, bar_columns, most_lines;
};

/* As git does, "src/{old => new}/file" names the shared parts once, unless a name is quoted. */
static int add_rename(struct buffer *out, const struct buffer *old, const struct buffer *new)
{
	const size_t shared_max =
		old->data[0] == '"' || new->data[0] == '"' ? 0 : MIN(old->size, new->size);
	size_t head = 0, tail = 0;

	for (size_t i = 0; i < shared_max && old->data[i] == new->data[i]; i++)
		if (old->data[i] == '/')
			head = i + 1;

	/* The head's last slash may be the tail's first. */
	const size_t tail_max = shared_max - head + (head > 0);
	for (size_t i = 1; i <= tail_max && old->data[old->size - i] == new->data[new->size - i];
	     i++)
		if (old->data[old->size - i] == '/')
			tail = i;

	if (head + tail == 0)
		return buffer_printf(out, "%s => %s", old->data, new->data);
	return buffer_printf(out, "%.*s{%.*s => %.*s}%s", (int)head, old->data,
			     (int)(MAX(old->size - tail, head) - head), old->data + head,
			     (int)(MAX(new->size - tail, head) - head), new->data + head,
			     old->data + old->size - tail);
}

static int add_name(struct buffer *out, const struct patch *patch, size_t index)
{
	const struct patch_file file = patch_file_at(patch, index);
	scoped_buffer old = { 0 };
	scoped_buffer new = { 0 };

	if (!patch_renames(&file))
		return escape_name(out, path_beneath(file.new_path ?: file.old_path, patch->root));
	if (escape_name(&old, path_beneath(file.old_path, patch->root)) < 0 ||
	    escape_name(&new, path_beneath(file.new_path, patch->root)) < 0)
		return -ENOMEM;
	return add_rename(out, &old, &new);
}

static int measure(const struct patch *patch, struct patch_stat *stats,
		   struct diffstat_columns *layout, struct error *err)
{
	for (size_t i = 0; i < patch->count; i++) {
		scoped_buffer name = { 0 };
		const struct patch_file file = patch_file_at(patch, i);
		int r = patch_measure(patch->list, &file, PATCH_FILE_BYTES_MAX, &stats[i], err);

		if (r < 0)
			return r;
		if (add_name(&name, patch, i) < 0)
			return error_no_memory(err);

		const size_t columns = utf8_columns(name.data);
		layout->name_columns = MAX(layout->name_columns, MIN(columns, NAME_COLUMNS_MAX));
		layout->most_lines =
			MAX(layout->most_lines, stats[i].additions + stats[i].deletions);
	}
	layout->count_columns = snprintf(NULL, 0, "%zu", layout->most_lines);
	layout->bar_columns = LINE_COLUMNS - sizeof("  |  ") - layout->name_columns -
			      (size_t)layout->count_columns;
	return 0;
}

static void print_bar(const struct diffstat_columns *layout, size_t lines, char mark,
		      enum cli_colour colour)
{
	size_t length = lines;

	if (lines == 0)
		return;
	if (layout->most_lines > layout->bar_columns)
		length = MAX(lines * layout->bar_columns / layout->most_lines, 1);
	(void)fputs(cli_colour(stdout, colour), stdout);
	for (size_t i = 0; i < length; i++)
		putchar(mark);
	(void)fputs(cli_colour(stdout, COLOUR_RESET), stdout);
}

static void print_line(const struct diffstat_columns *layout, const char *name,
		       const struct patch_stat *stat)
{
	size_t lines = stat->additions + stat->deletions;

	putchar(' ');
	cli_print_padded(name, layout->name_columns);
	printf(" | ");
	if (stat->binary) {
		puts("Bin");
		return;
	}
	printf("%*zu%s", layout->count_columns, lines, lines > 0 ? " " : "");
	print_bar(layout, stat->additions, '+', COLOUR_GREEN);
	print_bar(layout, stat->deletions, '-', COLOUR_RED);
	putchar('\n');
}

int diffstat_print(const struct patch *patch, struct error *err)
{
	scoped_free struct patch_stat *stats = calloc(patch->count, sizeof(*stats));
	struct diffstat_columns layout = { 0 };
	size_t additions = 0, deletions = 0;
	int r = stats ? measure(patch, stats, &layout, err) : error_no_memory(err);

	if (r < 0)
		return r;
	for (size_t i = 0; i < patch->count; i++) {
		scoped_buffer name = { 0 };

		if (add_name(&name, patch, i) < 0)
			return error_no_memory(err);
		print_line(&layout, name.data, &stats[i]);
		additions += stats[i].additions;
		deletions += stats[i].deletions;
	}
	printf(" %zu file%s changed", patch->count, plural(patch->count));
	if (additions > 0 || deletions == 0)
		printf(", %zu insertion%s(+)", additions, plural(additions));
	if (deletions > 0 || additions == 0)
		printf(", %zu deletion%s(-)", deletions, plural(deletions));
	putchar('\n');
	return 0;
}
