#include "journal/archive/graft.h"

#include <string.h>
#include <xxhash.h>

#include "base/array.h"
#include "base/path.h"
#include "base/table.h"
#include "journal/changes/content.h"
#include "journal/commit/plan/sides.h"
#include "overlay/tree/ino.h"

#define OWNED_BY_MADE (NODE_OWNS_CONTENT | NODE_OWNS_MODE | NODE_OWNS_TIMES | NODE_OWNS_XATTRS)

/* A name, with its node in the base tree and in the session's. In place, the two are one. */
struct twig {
	struct table_link link;
	uint64_t hash;
	const struct twig *parent;
	struct twig *older;
	struct node_row *covered, *child;
	bool is_host_directory;
	char name[];
};

struct graft {
	const struct parcel_target *target;
	int64_t now_ns;
	struct twig *root, *newest;
	struct table twigs; /* by parent and name */
	size_t path_bytes;
	struct batch *batch;

	/* Links are counted until the end, so only then do nodes go into the batch. */
	struct node_row **nodes;
	size_t node_count, node_capacity;
	struct body **bodies;
	size_t body_count, body_capacity;

	struct node_row **linked; /* for each path so far, its node if that is a hard link's */
	size_t path_count, path_capacity;
};

/* The seed is one that the file's author cannot know. */
static uint64_t hash_name(const struct graft *graft, const struct twig *parent, const char *name)
{
	return XXH3_64bits_withSeed(name, strlen(name),
				    (uintptr_t)parent ^ (uint64_t)graft->now_ns);
}

static uint64_t hash_of_twig(const struct table_link *link)
{
	return container_of(link, struct twig, link)->hash;
}

static struct twig *find_twig(const struct graft *graft, const struct twig *parent,
			      const char *name)
{
	for (struct table_link *link = table_chain(&graft->twigs, hash_name(graft, parent, name));
	     link; link = link->next) {
		struct twig *twig = container_of(link, struct twig, link);

		if (twig->parent == parent && strcmp(twig->name, name) == 0)
			return twig;
	}
	return NULL;
}

static int add_twig(struct graft *graft, const struct twig *parent, const char *path,
		    struct twig **ret)
{
	const char *name = strrchr(path, '/') + 1;
	const size_t name_size = strlen(name) + 1;

	graft->path_bytes += strlen(path);
	if (graft->twigs.count >= PARCEL_PATHS_MAX || graft->path_bytes > PARCEL_PATH_BYTES_MAX)
		return -E2BIG;

	struct twig *twig = calloc(1, sizeof(*twig) + name_size);
	if (!twig)
		return -ENOMEM;
	twig->hash = hash_name(graft, parent, name);
	twig->parent = parent;
	twig->older = graft->newest;
	memcpy(twig->name, name, name_size);
	table_add(&graft->twigs, &twig->link);
	*ret = graft->newest = twig;
	return 0;
}

static struct node_row *add_node(struct graft *graft, uint64_t id, uint32_t mode)
{
	if (array_grow((void **)&graft->nodes, &graft->node_capacity, graft->node_count + 1,
		       sizeof(struct node_row *)) < 0)
		return NULL;

	struct node_row *node = malloc(sizeof(*node));
	if (!node)
		return NULL;
	*node = (struct node_row){
		.id = id,
		.revision = store_revision(graft->target->store),
		.mode = mode,
		.ino = ino_for_made(id),
		.atime_ns = graft->now_ns,
		.mtime_ns = graft->now_ns,
		.ctime_ns = graft->now_ns,
	};
	return graft->nodes[graft->node_count++] = node;
}

static int keep_body(struct graft *graft, struct body *body, uint64_t *ret_id)
{
	if (array_grow((void **)&graft->bodies, &graft->body_capacity, graft->body_count + 1,
		       sizeof(struct body *)) < 0)
		return -ENOMEM;
	if (body)
		graft->bodies[graft->body_count++] = body_ref(body);
	*ret_id = body_id(body);
	return 0;
}

static int keep_xattrs(struct graft *graft, const struct buffer *set, uint64_t *ret_id)
{
	scoped_body *body = NULL;
	int r = set->size ? body_from_bytes(graft->target->store, set->data, set->size, &body) : 0;

	return r < 0 ? r : keep_body(graft, body, ret_id);
}

/* ---- The base ---- */

/* What cannot be looked at is taken for absent. */
static struct fingerprint look_at_host(const char *path)
{
	struct stat st;

	scoped_fd fd = path_open_stat(AT_FDCWD, path, &st);
	return fd >= 0 ? fingerprint_of(&st) : (struct fingerprint){ 0 };
}

static bool stays_in_place(const struct graft_path *path)
{
	return same_type(path->before.mode, path->after.mode) && !path->first_name;
}

static bool changes_mode(const struct graft_path *path)
{
	return same_type(path->before.mode, path->after.mode) &&
	       path->before.mode != path->after.mode;
}

/* P3. A change to attributes alone applies to whatever content the host has. */
static bool has_base_content(const struct graft *graft, const struct graft_path *path,
			     const struct fingerprint *host)
{
	const struct change_list list = { .source.store = graft->target->store };
	const struct change_side side = side_of_host(path->path.data, host);
	const struct change_side carried = { .mode = path->before.mode,
					     .size = path->base_size,
					     .stored = true,
					     .body = body_id(path->before.body) };
	struct digest digest;

	if (path->before.has_content)
		return content_equal(&list, &carried, &side) == 1;
	if ((!S_ISREG(host->mode) && !S_ISLNK(host->mode)) ||
	    (stays_in_place(path) && !path->after.has_content))
		return true;
	return host->size == path->base_size && digest_of_side(&list, &side, &digest) == 0 &&
	       strcmp(digest.text, path->base_digest.text) == 0;
}

static struct fingerprint choose_base(const struct graft *graft, const struct graft_path *path,
				      const struct fingerprint *host)
{
	const bool found = same_type(host->mode, path->before.mode);
	struct fingerprint base = {
		.size = path->base_size,
		.mode = found ? host->mode : path->before.mode,
		.uid = geteuid(),
		.gid = getegid(),
		.nlink = 1,
	};

	if (found && has_base_content(graft, path, host))
		base = *host;
	/* Checkouts differ in the group's right to write, by umask. Anything more is a change. */
	if (changes_mode(path) && ((base.mode ^ path->before.mode) & ~(uint32_t)S_IWGRP))
		base.mode = path->before.mode;
	return base;
}

static int add_covered(struct graft *graft, struct twig *twig, const struct graft_path *path)
{
	const struct fingerprint host = twig->parent->is_host_directory
						? look_at_host(path->path.data)
						: (struct fingerprint){ 0 };
	const struct fingerprint base = choose_base(graft, path, &host);
	struct node_row *node = add_node(graft, store_new_node_id(graft->target->store), base.mode);

	if (!node)
		return -ENOMEM;
	twig->covered = node;
	twig->is_host_directory = S_ISDIR(host.mode);
	node->flags = NODE_HOST | (path->before.has_content ? NODE_BASE_KEPT : 0) |
		      (path->base_unseen ? NODE_BASE_UNSEEN : 0);
	node->covers = 1;
	node->base = base;
	node->ino = base.ino ?: node->ino;
	node->origin_dir = twig->parent->covered->id;
	(void)snprintf(node->origin_name, sizeof(node->origin_name), "%s", twig->name);
	return keep_body(graft, path->before.body, &node->base_body);
}

/* ---- The session's side ---- */

static int edit_node(struct graft *graft, struct node_row *node, const struct graft_path *path)
{
	int r = 0;

	if (changes_mode(path)) {
		node->flags |= NODE_OWNS_MODE;
		node->mode = path->after.mode;
	}
	if (path->after.has_content || path->before.has_content) {
		node->flags |= NODE_OWNS_CONTENT | NODE_OWNS_TIMES;
		r = keep_body(graft, path->after.has_content ? path->after.body : path->before.body,
			      &node->body);
	}
	if (r < 0 || buffer_equal(&path->before.xattrs, &path->after.xattrs))
		return r;
	node->flags |= NODE_OWNS_XATTRS;
	return keep_xattrs(graft, &path->before.xattrs, &node->base_xattrs)
		       ?: keep_xattrs(graft, &path->after.xattrs, &node->xattrs);
}

static int make_node(struct graft *graft, struct twig *twig, const struct graft_side *side)
{
	if (!side->has_content && (S_ISREG(side->mode) || S_ISLNK(side->mode)))
		return -EINVAL;

	struct node_row *node =
		add_node(graft, store_new_node_id(graft->target->store), side->mode);
	if (!node)
		return -ENOMEM;
	twig->child = node;
	node->flags = OWNED_BY_MADE;
	node->link_delta = S_ISDIR(side->mode) ? 2 : 0;
	return keep_body(graft, side->body, &node->body)
		       ?: keep_xattrs(graft, &side->xattrs, &node->xattrs);
}

static int add_child(struct graft *graft, struct twig *twig, const struct graft_path *path)
{
	if (stays_in_place(path) && twig->covered) {
		twig->child = twig->covered;
		return edit_node(graft, twig->child, path);
	}
	if (path->first_name == 0 || path->first_name == graft->path_count + 1)
		return make_node(graft, twig, &path->after);
	if (path->first_name <= graft->path_count)
		twig->child = graft->linked[path->first_name - 1];
	return twig->child ? 0 : -EINVAL;
}

/* ---- Names ---- */

/* A file is linked by each of its names, and a directory by each of its subdirectories. */
static void count_link(struct node_row *dir, struct node_row *node, int32_t step)
{
	if (node)
		(S_ISDIR(node->mode) ? dir : node)->link_delta += step;
}

static int add_entry(const struct graft *graft, const struct twig *twig)
{
	struct node_row *dir = twig->child ? twig->parent->child : twig->parent->covered;
	struct entry_row entry = {
		.dir = dir->id,
		.revision = dir->revision,
		.child = twig->child ? twig->child->id : 0,
		.covered = twig->covered ? twig->covered->id : 0,
	};

	if (twig->child)
		twig->child->names++;
	count_link(dir, twig->child, 1);
	count_link(dir, twig->covered, -1);
	(void)snprintf(entry.name, sizeof(entry.name), "%s", twig->name);
	return batch_put_entry(graft->batch, &entry);
}

static bool is_directory(const struct node_row *node)
{
	return node && S_ISDIR(node->mode);
}

/* Each side needs a directory above it on that side, so nothing can lie beneath a symlink. */
static int add_path(struct graft *graft, const struct twig *parent, const struct graft_path *path,
		    struct twig **ret)
{
	if ((path->before.mode && !is_directory(parent->covered)) ||
	    (path->after.mode && !is_directory(parent->child)))
		return -EINVAL;

	int r = add_twig(graft, parent, path->path.data, ret);
	if (r == 0 && path->before.mode)
		r = add_covered(graft, *ret, path);
	if (r == 0 && path->after.mode)
		r = add_child(graft, *ret, path);
	return r < 0 ? r : add_entry(graft, *ret);
}

/* Walks down to the path. A directory on the way that was not added is one that stays as it is. */
static int graft_path(struct graft *graft, const struct graft_path *path, struct twig **ret)
{
	scoped_free char *copy = strdup(path->path.data);
	const struct graft_side directory = { .mode = S_IFDIR | 0755 };
	const struct graft_path kept = { { copy }, directory, directory };
	struct twig *twig = graft->root;

	if (!copy)
		return -ENOMEM;
	for (char *name = copy + 1;;) {
		const struct twig *parent = twig;
		char *slash = strchr(name, '/');

		if (slash)
			*slash = '\0';
		if (!path_is_name(name))
			return -EINVAL;
		twig = find_twig(graft, parent, name);
		if (!slash)
			return twig ? -EINVAL : add_path(graft, parent, path, ret);

		int r = twig ? 0 : add_path(graft, parent, &kept, &twig);
		if (r < 0)
			return r;
		*slash = '/';
		name = slash + 1;
	}
}

int graft_add(struct graft *graft, const struct graft_path *path, struct error *err)
{
	struct twig *twig = NULL;

	if (array_grow((void **)&graft->linked, &graft->path_capacity, graft->path_count + 1,
		       sizeof(struct node_row *)) < 0)
		return error_no_memory(err);

	int r = graft_path(graft, path, &twig);
	if (r == -EINVAL)
		return error_set(err, r, "'%.500s' is no proper path, or does not fit the others",
				 path->path.data);
	if (r == -E2BIG)
		return error_set(err, r, "it has more than %d paths, or %zu MiB of them",
				 PARCEL_PATHS_MAX, PARCEL_PATH_BYTES_MAX >> 20);
	if (r < 0)
		return store_fail(err, r, "store a change");
	graft->linked[graft->path_count++] = path->first_name ? twig->child : NULL;
	return 0;
}

int graft_new(const struct parcel_target *target, struct graft **ret, struct error *err)
{
	scoped_graft *graft = calloc(1, sizeof(*graft));
	const struct fingerprint host = look_at_host("/");

	if (!graft)
		return error_no_memory(err);
	graft->target = target;
	graft->now_ns = clock_ns(CLOCK_REALTIME);

	struct node_row *root = add_node(graft, ROOT_NODE_ID, host.mode);
	if (!root || table_init(&graft->twigs, hash_of_twig) < 0 ||
	    add_twig(graft, NULL, "/", &graft->root) < 0 ||
	    batch_new(target->store, &graft->batch) < 0)
		return error_no_memory(err);
	root->flags = NODE_HOST;
	root->base = host;
	root->ino = host.ino;
	graft->root->covered = graft->root->child = root;
	graft->root->is_host_directory = true;
	*ret = take_ptr(graft);
	return 0;
}

int graft_finish(struct graft *graft, struct error *err)
{
	for (size_t i = 0; i < graft->node_count; i++) {
		int r = batch_put_node(graft->batch, graft->nodes[i]);
		if (r < 0)
			return store_fail(err, r, "store a change");
	}
	return store_checkpoint(graft->target->store, graft->batch, err);
}

void graft_free(struct graft *graft)
{
	if (!graft)
		return;
	if (graft->batch)
		batch_free(graft->batch);
	for (size_t i = 0; i < graft->body_count; i++)
		body_close(graft->bodies[i]);
	for (size_t i = 0; i < graft->node_count; i++)
		free(graft->nodes[i]);
	for (struct twig *twig = graft->newest, *older; twig; twig = older) {
		older = twig->older;
		free(twig);
	}
	table_free(&graft->twigs);
	free(graft->bodies);
	free(graft->nodes);
	free(graft->linked);
	free(graft);
}
