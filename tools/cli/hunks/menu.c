#include "tools/cli/hunks/menu.h"

#include <ctype.h>
#include <regex.h>
#include <string.h>

#include "base/array.h"
#include "tools/cli/changes/render.h"
#include "tools/cli/hunks/edit.h"
#include "tools/cli/output.h"

#define ANSWER_BYTES_MAX 1024
#define WHOLE_KEYS "ynqad"

/* A hunk, or a part of one that was split. */
struct piece {
	size_t first, end; /* its edits */
	enum menu_answer answer;
	bool edited;
	struct buffer
		replacement; /* if edited: for the old lines from its first edit to its last */
};

struct picking {
	struct menu *menu;
	struct hunks *hunks;
	struct piece *pieces;
	size_t count, capacity;
	size_t at; /* the piece being asked about; `count` once that is over */
};

static const struct {
	char key;
	const char *meaning;
} meanings[] = {
	{ 'y', "commit this" },
	{ 'n', "leave this in the session" },
	{ 'q', "leave this and all the rest; commit what has been chosen" },
	{ 'a', "commit this and the rest of the file" },
	{ 'd', "leave this and the rest of the file" },
	{ 'j', "decide later; go to the next undecided hunk" },
	{ 'J', "decide later; go to the next hunk" },
	{ 'k', "decide later; go to the previous undecided hunk" },
	{ 'K', "decide later; go to the previous hunk" },
	{ 'g', "go to a hunk by its number" },
	{ '/', "go to a hunk that matches a regular expression" },
	{ 's', "split this hunk into smaller ones" },
	{ 'e', "edit this hunk" },
	{ 'p', "show this hunk again" },
};

static void print_help(const char *keys)
{
	for (size_t i = 0; i < ARRAY_SIZE(meanings); i++)
		if (strchr(keys, meanings[i].key))
			printf("%c - %s\n", meanings[i].key, meanings[i].meaning);
}

/* Ends a prompt and reads its answer. A longer line is cut. */
static bool read_line(char line[ANSWER_BYTES_MAX])
{
	size_t length = 0;
	int c;

	printf("? %s", cli_colour(stdout, COLOUR_RESET));
	(void)fflush(stdout);
	while ((c = getchar()) != EOF && c != '\n')
		if (length < ANSWER_BYTES_MAX - 1 && c != '\r')
			line[length++] = (char)c;
	line[length] = '\0';
	if (c == EOF || !isatty(STDIN_FILENO))
		putchar('\n');
	return c != EOF || length > 0;
}

/* Asks until the answer starts with one of the keys, and returns that. */
static char ask(const char *question, const char *keys, char line[ANSWER_BYTES_MAX])
{
	for (;;) {
		printf("%s%s [", cli_colour(stdout, COLOUR_BLUE), question);
		for (const char *key = keys; *key; key++)
			printf("%c,", *key);
		printf("?]");
		if (!read_line(line))
			return 'q';

		if (line[0] && strchr("YNQAD", line[0]))
			line[0] = (char)tolower(line[0]);
		if (line[0] && strchr(keys, line[0]))
			return line[0];
		if (line[0])
			print_help(keys);
	}
}

enum menu_answer menu_ask_whole(struct menu *menu, const char *what)
{
	char question[64], line[ANSWER_BYTES_MAX];

	(void)snprintf(question, sizeof(question), "Commit %s", what);
	char key = ask(question, WHOLE_KEYS, line);
	menu->quit = key == 'q';
	return key == 'y' || key == 'a' ? ANSWER_YES : ANSWER_NO;
}

static void picking_free(struct picking *picking)
{
	for (size_t i = 0; i < picking->count; i++)
		buffer_free(&picking->pieces[i].replacement);
	free(picking->pieces);
}

static int insert_piece(struct picking *picking, size_t at, size_t first, size_t end)
{
	if (array_reserve(picking->pieces, picking->capacity, picking->count + 1) < 0)
		return -ENOMEM;
	memmove(&picking->pieces[at + 1], &picking->pieces[at],
		(picking->count++ - at) * sizeof(*picking->pieces));
	picking->pieces[at] = (struct piece){ .first = first, .end = end };
	return 0;
}

static int format_piece(const struct picking *picking, size_t index, struct buffer *text)
{
	return hunks_format(picking->hunks, picking->pieces[index].first,
			    picking->pieces[index].end, text);
}

/* The first undecided piece from `index` in that direction, or `count`. */
static size_t find_undecided(const struct picking *picking, size_t index, int direction)
{
	while (index < picking->count && picking->pieces[index].answer != ANSWER_NONE)
		index += (size_t)direction;
	return index < picking->count ? index : picking->count;
}

static void list_keys(const struct picking *picking, char keys[ARRAY_SIZE(meanings) + 1])
{
	const struct piece *piece = &picking->pieces[picking->at];
	size_t at = picking->at, count = picking->count;

	(void)snprintf(keys, ARRAY_SIZE(meanings) + 1, WHOLE_KEYS "%s%s%s%s%s%sep",
		       find_undecided(picking, at - 1, -1) < count ? "k" : "", at > 0 ? "K" : "",
		       find_undecided(picking, at + 1, 1) < count ? "j" : "",
		       at + 1 < count ? "J" : "", count > 1 ? "g/" : "",
		       piece->end - piece->first > 1 ? "s" : "");
}

/* Goes on to the next undecided piece, and then to those that were put off. */
static void decide(struct picking *picking, enum menu_answer answer)
{
	picking->pieces[picking->at].answer = answer;
	picking->at = find_undecided(picking, picking->at, 1);
	if (picking->at == picking->count)
		picking->at = find_undecided(picking, 0, 1);
}

static void decide_rest(struct picking *picking, enum menu_answer answer)
{
	for (size_t i = picking->at; i < picking->count; i++)
		if (picking->pieces[i].answer == ANSWER_NONE)
			picking->pieces[i].answer = answer;
	decide(picking, answer);
}

static int split(struct picking *picking)
{
	struct piece *piece = &picking->pieces[picking->at];
	size_t first = piece->first, end = piece->end;

	buffer_free(&piece->replacement);
	*piece = (struct piece){ .first = first, .end = first + 1 };
	for (size_t i = first + 1; i < end; i++)
		if (insert_piece(picking, picking->at + i - first, i, i + 1) < 0)
			return -ENOMEM;
	printf("Split into %zu hunks.\n", end - first);
	return 0;
}

static int list_pieces(const struct picking *picking)
{
	for (size_t i = 0; i < picking->count; i++) {
		scoped_buffer text = { 0 };

		if (format_piece(picking, i, &text) < 0)
			return -ENOMEM;
		buffer_truncate(&text, strcspn(text.data, "\n"));
		cli_print(stdout, "%c%3zu: %s\n", " +-"[picking->pieces[i].answer], i + 1,
			  text.data);
	}
	return 0;
}

/* `line` holds the key, and perhaps its argument. If not, that is asked for. */
static const char *take_argument(char line[ANSWER_BYTES_MAX], const char *question)
{
	if (line[1])
		return line + 1;
	printf("%s", question);
	read_line(line);
	return line;
}

static int go_to_number(struct picking *picking, char line[ANSWER_BYTES_MAX])
{
	if (!line[1] && list_pieces(picking) < 0)
		return -ENOMEM;

	char *end;
	unsigned long number = strtoul(take_argument(line, "Go to which hunk"), &end, 10);
	if (*end || number < 1 || number > picking->count)
		printf("The hunks are numbered from 1 to %zu.\n", picking->count);
	else
		picking->at = number - 1;
	return 0;
}

static int go_to_match(struct picking *picking, char line[ANSWER_BYTES_MAX])
{
	regex_t pattern;

	if (regcomp(&pattern, take_argument(line, "Search for what"),
		    REG_EXTENDED | REG_NEWLINE | REG_NOSUB) != 0) {
		printf("That is not a regular expression.\n");
		return 0;
	}

	int r = 0;
	for (size_t i = 0; r == 0 && i < picking->count; i++) {
		size_t index = (picking->at + i) % picking->count;
		scoped_buffer text = { 0 };

		r = format_piece(picking, index, &text)
			    ?: regexec(&pattern, text.data, 0, NULL, 0) == 0;
		if (r > 0)
			picking->at = index;
	}
	regfree(&pattern);
	if (r == 0)
		printf("No hunk matches.\n");
	return r < 0 ? r : 0;
}

static void edit(struct picking *picking)
{
	struct piece *piece = &picking->pieces[picking->at];
	scoped_buffer replacement = { 0 };
	struct error err = { 0 };

	if (edit_hunk(picking->hunks, piece->first, piece->end, &replacement, &err) < 0) {
		cli_print_error(&err);
		return;
	}
	buffer_free(&piece->replacement);
	piece->replacement = replacement;
	replacement = (struct buffer){ 0 };
	piece->edited = true;
	decide(picking, ANSWER_YES);
}

static int obey(struct picking *picking, char key, char line[ANSWER_BYTES_MAX])
{
	switch (key) {
	case 'y':
	case 'n':
		picking->pieces[picking->at].edited = false;
		decide(picking, key == 'y' ? ANSWER_YES : ANSWER_NO);
		break;
	case 'a':
	case 'd':
		decide_rest(picking, key == 'a' ? ANSWER_YES : ANSWER_NO);
		break;
	case 'q':
		picking->menu->quit = true;
		picking->at = picking->count;
		break;
	case 'j':
		picking->at = find_undecided(picking, picking->at + 1, 1);
		break;
	case 'k':
		picking->at = find_undecided(picking, picking->at - 1, -1);
		break;
	case 'J':
		picking->at++;
		break;
	case 'K':
		picking->at--;
		break;
	case 'g':
		return go_to_number(picking, line);
	case '/':
		return go_to_match(picking, line);
	case 's':
		return split(picking);
	case 'e':
		edit(picking);
		break;
	default:
		break;
	}
	return 0;
}

static int ask_about_piece(struct picking *picking)
{
	char question[80], keys[ARRAY_SIZE(meanings) + 1], line[ANSWER_BYTES_MAX];
	scoped_buffer text = { 0 };

	if (format_piece(picking, picking->at, &text) < 0 || render_patch(text.data, text.size) < 0)
		return -ENOMEM;
	(void)snprintf(question, sizeof(question), "(%zu/%zu) Commit this hunk", picking->at + 1,
		       picking->count);
	list_keys(picking, keys);
	return obey(picking, ask(question, keys, line), line);
}

static size_t bytes_between(const struct text_lines *lines, size_t first, size_t end)
{
	return lines->starts[end] - lines->starts[first];
}

/* Puts the edited pieces into `taken`, which is the old text with the other accepted ones. */
static int splice_edited(const struct picking *picking, const struct buffer *taken,
			 struct buffer *chosen)
{
	const struct hunks *hunks = picking->hunks;
	size_t done = 0, growth = 0; /* of `taken` over the old text so far; it may wrap around */

	for (size_t i = 0; i < picking->count; i++) {
		const struct piece *piece = &picking->pieces[i];
		const struct edit *head = &hunks->edits[piece->first],
				  *tail = &hunks->edits[piece->end - 1];
		size_t start = hunks->old.starts[head->old_start] + growth;
		size_t size = bytes_between(&hunks->old, head->old_start,
					    tail->old_start + tail->old_count);

		if (head->taken)
			growth += bytes_between(&hunks->new, head->new_start,
						tail->new_start + tail->new_count) -
				  size;
		if (!piece->edited || piece->answer != ANSWER_YES)
			continue;
		if (buffer_add(chosen, taken->data + done, start - done) < 0 ||
		    buffer_add(chosen, piece->replacement.data, piece->replacement.size) < 0)
			return -ENOMEM;
		done = start + size;
	}
	return buffer_add(chosen, taken->data + done, taken->size - done);
}

static int apply(const struct picking *picking, struct buffer *chosen)
{
	scoped_buffer taken = { 0 };

	for (size_t i = 0; i < picking->count; i++) {
		const struct piece *piece = &picking->pieces[i];

		for (size_t j = piece->first; j < piece->end; j++)
			picking->hunks->edits[j].taken =
				piece->answer == ANSWER_YES && !piece->edited;
	}
	return hunks_apply(picking->hunks, &taken) ?: splice_edited(picking, &taken, chosen);
}

int menu_ask_hunks(struct menu *menu, struct hunks *hunks, struct buffer *chosen, struct error *err)
{
	scoped(picking_free) struct picking picking = { menu, hunks };
	int r = 0;

	for (size_t first = 0; r == 0 && first < hunks->edit_count; first = hunks_end(hunks, first))
		r = insert_piece(&picking, picking.count, first, hunks_end(hunks, first));
	while (r == 0 && picking.at < picking.count)
		r = ask_about_piece(&picking);
	return r < 0 || apply(&picking, chosen) < 0 ? error_no_memory(err) : 0;
}
