#include "tools/cli/review/contents.h"

#include <string.h>

#include "base/array.h"
#include "base/base64.h"
#include "journal/changes/content.h"
#include "journal/changes/text/hunks.h"
#include "journal/changes/text/patch.h"
#include "session/api/changes/pick.h"
#include "session/api/changes/review.h"
#include "tools/cli/changes/choice.h"
#include "tools/cli/json.h"
#include "tools/cli/review/commands.h"
#include "tools/cli/select.h"

static const char *image_type_of(const char *path)
{
	static const struct {
		const char *suffix, *type;
	} images[] = {
		{ ".avif", "image/avif" },  { ".bmp", "image/bmp" },	 { ".gif", "image/gif" },
		{ ".ico", "image/x-icon" }, { ".jpeg", "image/jpeg" },	 { ".jpg", "image/jpeg" },
		{ ".png", "image/png" },    { ".svg", "image/svg+xml" }, { ".webp", "image/webp" },
	};
	const char *suffix = strrchr(path, '.');

	for (size_t i = 0; suffix && i < ARRAY_SIZE(images); i++)
		if (strcasecmp(suffix, images[i].suffix) == 0)
			return images[i].type;
	return NULL;
}

static const char *explain_unread(int result)
{
	if (result == -EFBIG)
		return "It is too large to show here; 'scratchfs diff' shows more";
	if (result == -ESTALE)
		return "The host has changed it since, and this version was not kept";
	return strerror(-result);
}

static int add_image(json_t *object, const char *type, const struct buffer *content)
{
	scoped_buffer url = { 0 };

	if (buffer_printf(&url, "data:%s;base64,", type) < 0 ||
	    base64_encode(&url, content->data, content->size) < 0)
		return -ENOMEM;
	json_object_set_new(object, "image", json_stringn_nocheck(url.data, url.size));
	return 0;
}

/* Sets `key`, unless the side is absent. Gives 1 if it has lines to compare, else 0, or -ENOMEM. */
static int add_side(json_t *contents, const char *key, const struct change_list *list,
		    const struct change_side *side, const char *path, struct buffer *content)
{
	if (!path)
		return 1;

	const char *image_type = S_ISREG(side->mode) ? image_type_of(path) : NULL;
	json_t *object = json_pack("{sI}", "size", (json_int_t)side->size);
	int r = content_read(list, side, CONTENTS_SIDE_BYTES_MAX, content);

	json_object_set_new(contents, key, object);
	if (r < 0) {
		json_object_set_new(object, "unread", cli_json_text(explain_unread(r)));
		return 0;
	}
	if (image_type && add_image(object, image_type, content) < 0)
		return -ENOMEM;
	if (text_is_binary(content))
		return 0;
	cli_json_set_path(object, "text", content->data ?: "");
	return 1;
}

static json_t *describe_hunks(const struct hunks *hunks)
{
	json_t *all = json_array();

	for (size_t at = 0; at < hunks->edit_count;) {
		json_t *edits = json_array();

		for (const size_t end = hunks_end(hunks, at); at < end; at++) {
			const struct edit *edit = &hunks->edits[at];

			json_array_append_new(edits,
					      json_pack("[IIII]", (json_int_t)edit->old_start,
							(json_int_t)edit->old_count,
							(json_int_t)edit->new_start,
							(json_int_t)edit->new_count));
		}
		json_array_append_new(all, edits);
	}
	return all;
}

int contents_describe(const struct change_list *list, const struct change *change, json_t **ret,
		      struct error *err)
{
	const struct patch_file file = patch_file_of(change);
	json_auto_t *contents = json_pack("{ss sb}", "change", change_kind_name(change->kind),
					  "splits", pick_can_split(change));
	scoped_buffer old = { 0 };
	scoped_buffer new = { 0 };
	scoped_hunks hunks = { 0 };

	const int old_is_text = add_side(contents, "old", list, &file.old, file.old_path, &old);
	const int new_is_text = add_side(contents, "new", list, &file.new, file.new_path, &new);
	if (old_is_text < 0 || new_is_text < 0)
		return error_no_memory(err);
	if (old_is_text && new_is_text && hunks_compute(&old, &new, &hunks, err) < 0)
		return error_result(err);

	cli_json_set_path(contents, "path", change->path);
	json_object_set_new(contents, "hunks", describe_hunks(&hunks));
	*ret = json_incref(contents);
	return 0;
}

/* ---- review-contents ---- */

struct contents_options {
	const char *expect;
};

static int contents_run(const struct cli_args *args, struct error *err)
{
	const struct contents_options *options = args->options;
	scoped_cli_selection selection = { 0 };
	json_auto_t *report = cli_json_new();
	json_auto_t *files = json_array();
	scoped_session *session = NULL;
	scoped_review review = { 0 };
	uint64_t expected;

	if (review_parse_revision(options->expect ?: "", &expected, err) < 0 ||
	    cli_selection_read(args, "-", &selection, err) < 0 ||
	    cli_open_session(args, SESSION_READ, &session, err) < 0 ||
	    review_open(session, SESSION_READ, &review, err) < 0 ||
	    review_select(&review, &selection.options, err) < 0 ||
	    review_expect(&review, expected, err) < 0)
		return error_result(err);

	for (size_t i = 0; i < review.list->count; i++) {
		json_t *contents;

		if (!change_is_chosen(review.list->records[i]))
			continue;
		if (contents_describe(review.list, review.list->records[i], &contents, err) < 0)
			return error_result(err);
		json_array_append_new(files, contents);
	}
	json_object_set(report, "files", files);
	cli_json_print(take_ptr(report));
	return STATUS_DONE;
}

const struct cli_command cmd_review_contents = {
	.name = "review-contents",
	.summary = "Print the contents of the changes that stdin lists",
	.traits = CLI_INTERNAL,
	.flags =
		(const struct cli_flag[]){
			{ "expect", 0, CLI_STRING, offsetof(struct contents_options, expect),
			  "REVISION", "Refuse if they differ from that revision's" },
			{ 0 },
		},
	.options_size = sizeof(struct contents_options),
	.run = contents_run,
};
