/*
 * Discarding a part of a file's changes, and taking that back. Both act as a write of the whole
 * file would, and only on the content that they expect.
 *
 * The file is found by its path: a commit, or another discard, may have given it and the
 * directories above it new nodes.
 */
#include <string.h>

#include "base/path.h"
#include "overlay/amend/amending.h"
#include "overlay/host/copyup.h"
#include "overlay/host/follow.h"
#include "overlay/host/git_hooks.h"
#include "overlay/tree/record.h"

/* Gives NULL unless there is a regular file that nothing is writing. */
static int find_idle_file(struct overlay *overlay, const char *path, struct node **ret)
{
	scoped_free char *names = strdup(path);
	struct node *node = overlay->root;
	char *rest = NULL;
	int r = 0;

	if (!names)
		return -ENOMEM;
	for (const char *name = strtok_r(names, "/", &rest); r == 0 && node && name;
	     name = strtok_r(NULL, "/", &rest)) {
		if (!path_is_name(name))
			r = -EINVAL;
		else if (node->directory)
			r = follow_child(overlay, node, name, &node);
		else
			node = NULL;
	}
	*ret = r == 0 && node && S_ISREG(node_type(node)) && !node->writer ? node : NULL;
	return r;
}

/* The revision is held, so any write since has given the file another body. */
static bool is_unwritten(const struct node *file, const struct node_row *then)
{
	return file->id == then->id && !node_follows_host(file) &&
	       body_id(file->record->body) == then->body && file->record->names == then->names;
}

/* A file that follows the host is copied, and gives the copy up again unless it is rewritten. */
static int own_content(struct amending *amending, struct node *file)
{
	int r = overlay_git.before_writing(amending->overlay, file);

	if (r < 0 || !node_follows_host(file))
		return r;
	r = node_list_add(&amending->disturbed, file) ?: node_list_add(&amending->to_follow, file);
	return r < 0 ? r : copy_up(amending->overlay, file, KEEP_ALL);
}

/* Returns 1 if the file holds these bytes, and then it owns its content. */
static int holds_content(struct amending *amending, struct node *file, const struct buffer *content)
{
	scoped_buffer bytes = { 0 };

	if (content->size !=
	    (node_follows_host(file) ? file->seen.version.size : body_size(file->record->body)))
		return 0;

	int r = own_content(amending, file);
	if (r == 0)
		r = body_read_all(file->record->body, content->size, &bytes);
	return r < 0 ? r : buffer_equal(&bytes, content);
}

int rewrite_prepare(struct amending *amending, struct item *item)
{
	struct store *store = amending->overlay->config.store;
	struct rewrite *rewrite = &item->rewrite;
	struct node_row then;
	struct node *file = NULL;

	if (!amend_action_rewrites(item->action))
		return 0;

	int r = amending_read_node(amending, item->then.child, &then);
	if (r == 0)
		r = find_idle_file(amending->overlay, rewrite->path, &file);
	if (r < 0)
		return r;

	if (item->action == AMEND_REWRITE) {
		if (!file || !is_unwritten(file, &then))
			return -ETXTBSY;
		r = body_from_bytes(store, rewrite->content.data, rewrite->content.size,
				    &rewrite->body);
	} else {
		r = file ? holds_content(amending, file, &rewrite->content) : 0;
		if (r <= 0)
			return r;
		r = body_open(store, then.body, &rewrite->body);
	}
	rewrite->file = file;
	return r;
}

void rewrite_item(struct amending *amending, const struct item *item)
{
	struct node *file = item->rewrite.file;

	if (!file)
		return;
	body_close(file->record->body);
	file->record->body = body_ref(item->rewrite.body);
	record_touch_content(amending->overlay, file);
	notice_content(amending->overlay, file);
}
