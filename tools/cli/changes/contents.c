#include "tools/cli/changes/contents.h"

#include <string.h>

#include "base/array.h"
#include "base/base64.h"
#include "session/api/changes/pick.h"
#include "tools/cli/json.h"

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
	json_t *object = json_pack("{ss sI si}", "type", change_type_name(side->mode), "size",
				   (json_int_t)side->size, "mode", (int)(side->mode & ALLPERMS));
	int r = content_read(list, side, CONTENTS_SIDE_BYTES_MAX, content);

	json_object_set_new(contents, key, object);
	if (r < 0) {
		json_object_set_new(object, "unread", cli_json_text(explain_unread(r)));
		return 0;
	}
	if (image_type && add_image(object, image_type, content) < 0)
		return -ENOMEM;
	if (text_is_binary(content) || !(S_ISREG(side->mode) || S_ISLNK(side->mode)))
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

int contents_add_result(json_t *change, const struct plan *plan, const struct step *step,
			struct error *err)
{
	const struct change_side host = conflict_host_side(step);
	json_t *result = json_pack("{sI}", "size", (json_int_t)step->detail->content.size);
	scoped_buffer replaced = { 0 };
	scoped_hunks hunks = { 0 };

	json_object_set_new(change, "result", result);
	json_object_set_new(change, "host", json_null());
	if (text_is_binary(&step->detail->content))
		return 0;
	cli_json_set_path(result, "text", step->detail->content.data ?: "");

	const int is_text = add_side(change, "host", plan->changes, &host,
				     host.mode ? step->change->path : NULL, &replaced);
	if (is_text < 0)
		return error_no_memory(err);
	if (is_text && hunks_compute(&replaced, &step->detail->content, &hunks, err) < 0)
		return error_result(err);
	json_object_set_new(change, "hunks", describe_hunks(&hunks));
	return 0;
}

static int set_excerpt(json_t *object, const char *key, struct excerpt excerpt)
{
	scoped_free char *text = strndup(excerpt.data ?: "", excerpt.size);

	cli_json_set_path(object, key, text);
	return text ? 0 : -ENOMEM;
}

static int add_overlaps(json_t *conflict, const struct merge *merge)
{
	json_t *hunks = json_array();

	json_object_set_new(conflict, "hunks", hunks);
	for (size_t i = 0; i < merge->count; i++) {
		json_t *hunk = json_object();

		json_array_append_new(hunks, hunk);
		if (set_excerpt(hunk, "before", merge->hunks[i].before) < 0 ||
		    set_excerpt(hunk, "host", merge->hunks[i].host) < 0 ||
		    set_excerpt(hunk, "session", merge->hunks[i].session) < 0)
			return -ENOMEM;
	}
	return set_excerpt(conflict, "rest", merge->rest);
}

/* Null for a side that has nothing there. */
static int add_whole_side(json_t *conflict, const char *key, const struct change_list *list,
			  const struct change_side *side, const char *path)
{
	scoped_buffer content = { 0 };

	json_object_set_new(conflict, key, json_null());
	return add_side(conflict, key, list, side, side->mode ? path : NULL, &content);
}

int contents_add_conflict(json_t *conflict, const struct plan *plan, const struct step *step,
			  struct error *err)
{
	const struct change *change = step->change;
	const struct change_side host = conflict_host_side(step);
	scoped_merge merge = { 0 };

	/* A tree has no two sides, and a hidden file is not for showing. */
	if (step->detail->unit || step->conflict >= CONFLICT_IN_USE)
		return 0;

	const int r = conflict_split(plan, step, &merge, err);
	if (r < 0)
		return r;
	if (add_whole_side(conflict, "host", plan->changes, &host, change->path) < 0 ||
	    add_whole_side(conflict, "session", plan->changes, &change->after, change->path) < 0 ||
	    (r > 0 && add_overlaps(conflict, &merge) < 0))
		return error_no_memory(err);
	return 0;
}
