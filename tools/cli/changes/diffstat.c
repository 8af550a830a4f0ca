#include "tools/cli/changes/diffstat.h"

#include <sys/param.h>

#include "base/escape.h"
#include "base/number.h"
#include "base/relative.h"
#include "tools/cli/output.h"

#define LINE_COLUMNS 80
#define NAME_COLUMNS_MAX 56 /* a longer name is never cut: it pushes its own count along */

struct layout {
	int name_columns, count_columns;
	size_t bar_columns, most_lines;
};

static int add_name(struct buffer *out, const struct patch *patch, const struct patch_file *file)
{
	if (patch_renames(file) &&
	    (escape_name(out, path_beneath(file->old_path, patch->root)) < 0 ||
	     buffer_add_string(out, " => ") < 0))
		return -ENOMEM;
	return escape_name(out, path_beneath(file->new_path ?: file->old_path, patch->root));
}

static int measure(const struct patch *patch, struct patch_stat *stats, struct layout *layout,
		   struct error *err)
{
	for (size_t i = 0; i < patch->count; i++) {
		scoped_buffer name = { 0 };
		int r = patch_measure(patch->list, &patch->files[i], PATCH_FILE_BYTES_MAX,
				      &stats[i], err);

		if (r < 0)
			return r;
		if (add_name(&name, patch, &patch->files[i]) < 0)
			return error_no_memory(err);
		layout->name_columns =
			MAX(layout->name_columns, (int)MIN(name.size, NAME_COLUMNS_MAX));
		layout->most_lines =
			MAX(layout->most_lines, stats[i].additions + stats[i].deletions);
	}
	layout->count_columns = snprintf(NULL, 0, "%zu", layout->most_lines);
	layout->bar_columns = LINE_COLUMNS - sizeof("  |  ") -
			      (size_t)(layout->name_columns + layout->count_columns);
	return 0;
}

static void print_bar(const struct layout *layout, size_t lines, char mark, enum cli_colour colour)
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

static void print_line(const struct layout *layout, const char *name, const struct patch_stat *stat)
{
	size_t lines = stat->additions + stat->deletions;

	printf(" %-*s | ", layout->name_columns, name);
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
	struct layout layout = { 0 };
	size_t additions = 0, deletions = 0;
	int r = stats ? measure(patch, stats, &layout, err) : error_no_memory(err);

	if (r < 0)
		return r;
	for (size_t i = 0; i < patch->count; i++) {
		scoped_buffer name = { 0 };

		if (add_name(&name, patch, &patch->files[i]) < 0)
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
