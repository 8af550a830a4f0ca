#include "base/path.h"
#include "git/base/internal.h"
#include "overlay/host/follow.h"
#include "overlay/tree/record.h"

int edit_find(struct overlay *overlay, struct node *dir, const char *name, struct node **ret)
{
	*ret = NULL;

	int r = dir && dir->directory ? load_entries(overlay, dir) : 0;
	struct entry *entry =
		r == 0 && dir && dir->directory ? entry_find(overlay, dir, name) : NULL;
	if (!entry || !entry->recorded)
		return r;
	r = load_child(overlay, entry);
	*ret = entry->child;
	return r;
}

int edit_resolve(struct overlay *overlay, const char *path, struct node **ret)
{
	scoped_free char *copy = strdup(path);
	char *rest = NULL;

	if (!copy)
		return -ENOMEM;
	*ret = overlay->root;
	for (char *name = strtok_r(copy, "/", &rest); name && *ret;
	     name = strtok_r(NULL, "/", &rest)) {
		scoped_hold(dir, overlay, *ret);

		*ret = NULL;
		int r = dir.node->directory ? follow_child(overlay, dir.node, name, ret) : 0;
		if (r < 0)
			return r;
	}
	return 0;
}

int edit_visit(struct overlay *overlay, struct node *dir, edit_visitor *visit, void *context)
{
	scoped_hold(held, overlay, dir);

	int r = load_entries(overlay, dir);
	for (size_t slot = 0; r == 0 && slot < dir->directory->slot_count; slot++) {
		struct entry *entry = entry_in_slot(dir->directory, slot);

		if (entry && entry->recorded)
			r = load_child(overlay, entry) ?: visit(entry, context);
	}
	return r;
}

static void announce(struct overlay *overlay, const struct entry *entry)
{
	notice_name(overlay, entry->dir, entry->name);
	notice_content(overlay, entry->dir);
}

/* What a program has open goes on as a file with no name. */
static int forget_entry(struct entry *entry, void *context)
{
	struct overlay *overlay = context;
	struct node *sides[] = { entry->child, NULL };

	int r = load_covered(overlay, entry, &sides[1]);
	for (size_t i = 0; r == 0 && i < ARRAY_SIZE(sides); i++)
		if (sides[i] && sides[i]->directory &&
		    sides[i]->record->names <= (sides[i] == sides[0]))
			r = edit_visit(overlay, sides[i], forget_entry, overlay);
	if (r < 0)
		return r;

	announce(overlay, entry);
	entry->presented = false;
	record_set_child(overlay, entry, NULL);
	record_set_covered(overlay, entry, NULL);
	if (sides[1] && sides[1]->record->covers == 0 && !node_follows_host(sides[1]))
		record_adopt(overlay, sides[1]);
	record_tidy(overlay, entry);
	return 0;
}

int edit_forget(struct overlay *overlay, struct node *dir, const char *name)
{
	int r = load_entries(overlay, dir);
	struct entry *entry = r == 0 ? entry_find(overlay, dir, name) : NULL;

	if (!entry || !entry->recorded)
		return r;
	return load_child(overlay, entry) ?: forget_entry(entry, overlay);
}

/* No file of the host's has this version, so the host's own shows once the pin has gone. */
static void make_base(struct overlay *overlay, struct entry *entry, struct node *node)
{
	struct record *record = node->record;
	const struct fingerprint version = { .size = body_size(record->body),
					     .mode = record->mode,
					     .uid = record->uid,
					     .gid = record->gid,
					     .nlink = 1 };

	record->flags = NODE_HOST | NODE_OWNS_CONTENT | NODE_OWNS_TIMES |
			(node->directory ? 0 : NODE_BASE_KEPT);
	record->link_delta -= node->directory ? 2 : 0;
	record->base = (struct base){ .version = version, .body = body_ref(record->body) };
	node->seen = host_file_from_version(overlay->host, &version);
	record_set_covered(overlay, entry, node);
}

int edit_make(struct overlay *overlay, struct node *dir, const char *name, mode_t mode,
	      struct body *body, enum edit_side side, struct node **ret)
{
	struct entry *entry;
	struct node *old;

	int r = edit_find(overlay, dir, name, &old);
	if (r == 0 && (side == EDIT_BASE || !node_is_host(dir)))
		r = edit_forget(overlay, dir, name);
	if (r < 0)
		return r;

	struct node *node = record_make(overlay, mode, overlay->config.uid, overlay->config.gid);
	r = node ? record_entry(overlay, dir, name, &entry) : -ENOMEM;
	if (r < 0)
		return r;
	node->record->body = body_ref(body);
	record_set_child(overlay, entry, node);
	if (side == EDIT_BASE)
		make_base(overlay, entry, node);
	announce(overlay, entry);
	if (ret)
		*ret = node;
	return 0;
}

int edit_make_parents(struct overlay *overlay, struct node *top, const char *path,
		      enum edit_side side, struct node **ret, const char **ret_name)
{
	char name[NAME_MAX + 1];

	*ret = top;
	for (const char *slash; (slash = strchr(path, '/')); path = slash + 1) {
		struct node *dir = *ret;

		(void)snprintf(name, sizeof(name), "%.*s", (int)(slash - path), path);
		int r = node_follows_host(dir) ? follow_child(overlay, dir, name, ret)
					       : edit_find(overlay, dir, name, ret);
		if (r == 0 && !(*ret && (*ret)->directory))
			r = edit_make(overlay, dir, name, S_IFDIR | 0755, NULL, side, ret);
		if (r < 0)
			return r;
	}
	*ret_name = path;
	return 0;
}

static int remove_entry(struct entry *entry, void *overlay)
{
	int r = entry->child && entry->child->directory
			? edit_visit(overlay, entry->child, remove_entry, overlay)
			: 0;
	if (r < 0)
		return r;
	announce(overlay, entry);
	record_set_child(overlay, entry, NULL);
	record_tidy(overlay, entry);
	return 0;
}

int edit_read_body(struct overlay *overlay, int path_fd, const struct fingerprint *version,
		   struct body **ret)
{
	struct store *store = overlay->config.store;
	scoped_buffer target = { 0 };

	if (version->size == 0)
		return 0;
	if (S_ISLNK(version->mode))
		return host_read_link(path_fd, &target)
			       ?: body_from_bytes(store, target.data, target.size, ret);

	scoped_fd fd = open(path_of_fd(path_fd).text, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	return fd < 0 ? negative_errno() : body_from_file(store, fd, version->size, ret);
}

int edit_put(struct overlay *overlay, struct node *top, const char *path, int fd,
	     enum edit_side side)
{
	scoped_body *body = NULL;
	struct node *dir, *old;
	const char *name;
	struct stat st;

	int r = edit_make_parents(overlay, top, path, side, &dir, &name)
			?: edit_find(overlay, dir, name, &old);
	if (r == 0 && old)
		r = side == EDIT_BASE ? edit_forget(overlay, dir, name)
				      : remove_entry(entry_find(overlay, dir, name), overlay);
	if (r < 0 || fd < 0)
		return r;
	if (fstat(fd, &st) < 0)
		return negative_errno();
	r = st.st_size > 0 ? body_from_file(overlay->config.store, fd, (uint64_t)st.st_size, &body)
			   : 0;
	return r ?: edit_make(overlay, dir, name, S_IFREG | 0644, body, side, NULL);
}

void edit_join(struct overlay *overlay, struct entry *entry, struct node *node)
{
	node->record->flags |= NODE_HOST;
	record_set_covered(overlay, entry, node);
	if (!node->directory)
		return;
	node->record->link_delta -= 2;
	record_disown(overlay, node, NODE_OWNS_ANYTHING);
	node->directory->listed = false;
	node->directory->consulted = true;
	absorb_later(overlay, node);
}
