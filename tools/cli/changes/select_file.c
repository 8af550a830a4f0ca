/*
 * A tree of jansson's can take a hundred times the bytes of its text, so the outer object and its
 * lists are stepped through here, and jansson is given one item at a time.
 */
#include "tools/cli/changes/select_file.h"

#include <fcntl.h>
#include <string.h>

#include "base/array.h"
#include "base/base64.h"
#include "base/io.h"
#include "base/text.h"
#include "tools/cli/cli.h"
#include "tools/cli/json.h"

/* Room for a million changes. */
#define SELECT_BYTES_MAX ((size_t)256 << 20)

/* Of one item, its strings aside: room for 100,000 hunks. */
#define ITEM_VALUES_MAX 100000

/* ---- One change ---- */

static int compare_numbers(const void *left, const void *right)
{
	const size_t a = *(const size_t *)left, b = *(const size_t *)right;

	return (a > b) - (a < b);
}

/* What is no number becomes 0, which no hunk has. */
static int read_hunks(const json_t *hunks, struct chosen *chosen, struct error *err)
{
	if (json_array_size(hunks) == 0)
		return cli_usage_error(err, "\"hunks\" of '%s' must be a list of numbers",
				       chosen->path);
	chosen->hunk_count = json_array_size(hunks);
	chosen->hunks = calloc(chosen->hunk_count, sizeof(size_t));
	if (!chosen->hunks)
		return error_no_memory(err);
	for (size_t i = 0; i < chosen->hunk_count; i++)
		chosen->hunks[i] = (size_t)json_integer_value(json_array_get(hunks, i));
	qsort(chosen->hunks, chosen->hunk_count, sizeof(size_t), compare_numbers);
	return 0;
}

/* RESOLVE_STOP for what is no such word. */
static enum resolution resolution_of(const json_t *word)
{
	static const char *const words[] = {
		[RESOLVE_MARKERS] = "markers",
		[RESOLVE_SESSION] = "session",
		[RESOLVE_HOST] = "host",
		[RESOLVE_BOTH] = "both",
	};

	for (size_t i = RESOLVE_MARKERS; json_is_string(word) && i < ARRAY_SIZE(words); i++)
		if (strcmp(json_string_value(word), words[i]) == 0)
			return (enum resolution)i;
	return RESOLVE_STOP;
}

static int read_decision(const json_t *value, struct decision *ret)
{
	const char *text = json_string_value(json_object_get(value, "text"));
	const char *encoded = json_string_value(json_object_get(value, "text_base64"));

	ret->how = text || encoded ? RESOLVE_TEXT : resolution_of(value);
	if (ret->how == RESOLVE_STOP || ret->how == RESOLVE_MARKERS)
		return -EINVAL;
	return encoded ? base64_decode(&ret->text, encoded)
	       : text  ? buffer_add_string(&ret->text, text)
		       : 0;
}

static int read_resolve(const json_t *resolve, struct chosen *chosen)
{
	const size_t count = json_array_size(resolve);

	if (count == 0) {
		chosen->resolution = resolution_of(resolve);
		return chosen->resolution && chosen->resolution != RESOLVE_BOTH ? 0 : -EINVAL;
	}
	chosen->decisions = calloc(count, sizeof(struct decision));
	if (!chosen->decisions)
		return -ENOMEM;
	chosen->decision_count = count;
	for (size_t i = 0; i < count; i++) {
		int r = read_decision(json_array_get(resolve, i), &chosen->decisions[i]);
		if (r < 0)
			return r;
	}
	return 0;
}

static int add_change(struct choice *choice, const json_t *change, struct error *err)
{
	const json_t *hunks = json_object_get(change, "hunks");
	const json_t *resolve = json_object_get(change, "resolve");
	const char *stamp = json_string_value(json_object_get(change, "conflict_stamp"));
	scoped_buffer path = { 0 };

	int r = cli_json_get_path(change, "path", &path);
	if (r == -ENOMEM)
		return error_no_memory(err);
	if (r < 0 || path.data[0] != '/')
		return cli_usage_error(err, "change %zu of --select needs an absolute \"path\"",
				       choice->count + 1);

	struct chosen *chosen = choice_add(choice);
	if (!chosen || !(chosen->path = strdup(path.data)) ||
	    (stamp && !(chosen->stamp = strdup(stamp))))
		return error_no_memory(err);
	r = resolve ? read_resolve(resolve, chosen) : 0;
	if (r == -ENOMEM)
		return error_no_memory(err);
	if (r < 0)
		return cli_usage_error(
			err,
			"\"resolve\" of '%s' must be \"host\", \"session\", \"markers\", or a "
			"list of \"host\", \"session\", \"both\" and {\"text\": ...}",
			chosen->path);
	return hunks ? read_hunks(hunks, chosen, err) : 0;
}

/* ---- The document ---- */

struct select_reader {
	const char *file, *at, *end;
	struct choice *choice;
	bool has_changes;
	struct error *err;
};

static bool skip_mark(struct select_reader *reader, char mark)
{
	reader->at += strspn(reader->at, " \t\r\n");
	if (*reader->at != mark)
		return false;
	reader->at++;
	return true;
}

static int need_mark(struct select_reader *reader, char mark)
{
	if (skip_mark(reader, mark))
		return 0;
	return cli_usage_error(reader->err, "'%s' is not JSON: '%c' expected near '%.20s'",
			       reader->file, mark, reader->at);
}

/* Whether the next value is made of too many others. It checks no syntax. */
static bool is_crowded(const struct select_reader *reader)
{
	size_t depth = 0, values = 0;
	bool in_string = false;

	for (const char *at = reader->at; at < reader->end && values <= ITEM_VALUES_MAX; at++) {
		if (in_string && *at == '\\')
			at++;
		else if (*at == '"')
			in_string = !in_string;
		else if (in_string || !strchr("{[,:]}", *at))
			continue;
		else if (*at == '{' || *at == '[')
			depth++;
		else if (depth == 0)
			break;
		else if (*at == '}' || *at == ']')
			depth--;
		else
			values++;
	}
	return values > ITEM_VALUES_MAX;
}

static int read_value(struct select_reader *reader, json_t **ret)
{
	json_error_t problem;

	if (is_crowded(reader))
		return cli_usage_error(reader->err, "an item of '%s' has more than %d values",
				       reader->file, ITEM_VALUES_MAX);
	*ret = json_loadb(reader->at, (size_t)(reader->end - reader->at),
			  JSON_REJECT_DUPLICATES | JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK,
			  &problem);
	if (!*ret)
		return cli_usage_error(reader->err, "'%s' is not JSON: %s", reader->file,
				       problem.text);
	reader->at += problem.position;
	return 0;
}

/* After the opening bracket. The items of other lists than "changes" are passed over. */
static int read_list(struct select_reader *reader, bool is_changes)
{
	if (skip_mark(reader, ']'))
		return 0;
	do {
		json_auto_t *item = NULL;

		if (read_value(reader, &item) < 0 ||
		    (is_changes && add_change(reader->choice, item, reader->err) < 0))
			return error_result(reader->err);
	} while (skip_mark(reader, ','));
	return need_mark(reader, ']');
}

static int read_member(struct select_reader *reader)
{
	json_auto_t *key = NULL;
	json_auto_t *value = NULL;

	if (read_value(reader, &key) < 0 || need_mark(reader, json_is_string(key) ? ':' : '"') < 0)
		return error_result(reader->err);
	if (!skip_mark(reader, '['))
		return read_value(reader, &value);

	const bool is_changes = strcmp(json_string_value(key) ?: "", "changes") == 0;
	if (is_changes && reader->has_changes)
		return cli_usage_error(reader->err, "'%s' has \"changes\" twice", reader->file);
	reader->has_changes |= is_changes;
	return read_list(reader, is_changes);
}

static int read_document(struct select_reader *reader)
{
	if (skip_mark(reader, '{') && !skip_mark(reader, '}')) {
		do {
			if (read_member(reader) < 0)
				return error_result(reader->err);
		} while (skip_mark(reader, ','));
		if (need_mark(reader, '}') < 0)
			return error_result(reader->err);
	}
	if (!reader->has_changes)
		return cli_usage_error(reader->err, "'%s' is not JSON with a list of \"changes\"",
				       reader->file);
	if (reader->at + strspn(reader->at, " \t\r\n") != reader->end)
		return cli_usage_error(reader->err, "'%s' is not JSON: more follows its object",
				       reader->file);
	return choice_sort(reader->choice, reader->err);
}

int select_file_read(const char *file, struct choice *choice, struct error *err)
{
	scoped_fd fd = strcmp(file, "-") == 0 ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
					      : open(file, O_RDONLY | O_NOCTTY | O_CLOEXEC);
	scoped_buffer text = { 0 };

	int r = fd < 0 ? negative_errno() : io_read_all(fd, SELECT_BYTES_MAX, &text);
	if (r < 0)
		return error_set(err, r, "read '%s': %m", file);

	const char *start = text.data ?: "";
	struct select_reader reader = { file, start, start + text.size, choice, .err = err };
	reader.at += byte_order_mark_length(start);
	return read_document(&reader);
}
