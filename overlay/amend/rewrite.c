/* Discarding a part of a file's changes, which acts as a write of the whole file would. */
#include "overlay/amend/amending.h"
#include "overlay/tree/record.h"

/* The revision is held, so any write since has given the file another body. */
static int check_unwritten(const struct amending *amending, const struct item *item,
			   struct node **ret)
{
	const struct entry *entry = amending_find_entry(amending->overlay, item);
	struct node *file = entry ? entry->child : NULL;
	struct node_row then;

	int r = amending_read_node(amending, item->then.child, &then);
	if (r < 0)
		return r;
	if (!file || file->id != then.id || file->writer || node_follows_host(file) ||
	    body_id(file->record->body) != then.body || file->record->names != then.names)
		return -ETXTBSY;
	*ret = file;
	return 0;
}

struct rewrite {
	struct node *file;
	struct body *body;
};

int rewrite_items(struct amending *amending)
{
	struct overlay *overlay = amending->overlay;
	scoped_free struct rewrite *rewrites = calloc(amending->item_count + 1, sizeof(*rewrites));
	size_t count = 0;
	int r = rewrites ? 0 : -ENOMEM;

	for (size_t i = 0; r == 0 && i < amending->item_count; i++) {
		const struct item *item = &amending->items[i];

		if (item->action != AMEND_REWRITE)
			continue;
		r = check_unwritten(amending, item, &rewrites[count].file)
			    ?: body_from_bytes(overlay->config.store, item->content.data,
					       item->content.size, &rewrites[count].body);
		count += r == 0;
	}
	for (size_t i = 0; i < count; i++) {
		struct node *file = rewrites[i].file;

		if (r < 0) {
			body_close(rewrites[i].body);
			continue;
		}
		body_close(file->record->body);
		file->record->body = rewrites[i].body;
		record_touch_content(overlay, file);
		notice_content(overlay, file);
	}
	return r;
}
