#include "overlay/tree/sqlite_reads.h"

#include <string.h>

#include "overlay/probe/sqlite_log.h"
#include "overlay/tree/descriptors.h"
#include "overlay/tree/record.h"

enum part {
	PART_DATABASE,
	PART_LOG,
	PART_INDEX,
	PART_COUNT
};

#define SUFFIX_LENGTH 4
static const char *const suffixes[PART_COUNT] = { "", "-wal", "-shm" };

/* Differs after any change to what a name holds. All zero while that follows the host. */
struct stamp {
	uint64_t node_id;
	int64_t ctime_ns;
};
#define STAMP_OF_NO_NODE ((struct stamp){ .node_id = UINT64_MAX })

struct sqlite_read {
	struct sqlite_read *next;
	struct node *dir; /* held */
	char names[PART_COUNT][NAME_MAX + 1];
	struct stamp stamps[PART_COUNT]; /* after the last change that was recognised */
	struct sqlite_log log;
	unsigned steps; /* in progress */
};

static enum part part_of(const char *name)
{
	const size_t length = strlen(name);

	for (enum part part = PART_LOG; length > SUFFIX_LENGTH && part < PART_COUNT; part++)
		if (strcmp(name + length - SUFFIX_LENGTH, suffixes[part]) == 0)
			return part;
	return PART_DATABASE;
}

/* False if the name is too long to have one. */
static bool name_sibling(const char *name, enum part part, char ret[static NAME_MAX + 1])
{
	const size_t length = strlen(name) - strlen(suffixes[part_of(name)]);

	if (length + SUFFIX_LENGTH > NAME_MAX)
		return false;
	strcpy(mempcpy(ret, name, length), suffixes[part]);
	return true;
}

static struct sqlite_read *find_read(const struct overlay *overlay, const struct node *dir,
				     const char *name)
{
	struct sqlite_read *read = overlay->sqlite_reads;

	while (read && (read->dir != dir || strcmp(read->names[part_of(name)], name) != 0))
		read = read->next;
	return read;
}

static struct stamp stamp_of(struct overlay *overlay, const struct sqlite_read *read,
			     enum part part)
{
	struct entry *entry = entry_find(overlay, read->dir, read->names[part]);

	if (!entry || !entry->recorded)
		return (struct stamp){ 0 };
	if (load_child(overlay, entry) < 0 || !entry->child)
		return STAMP_OF_NO_NODE;
	if (entry_is_in_place(entry) && node_follows_host(entry->child))
		return (struct stamp){ 0 };
	return (struct stamp){ entry->child->id, entry->child->record->ctime_ns };
}

static bool is_as_stamped(struct overlay *overlay, const struct sqlite_read *read, enum part part)
{
	const struct stamp now = stamp_of(overlay, read, part);

	return now.node_id == read->stamps[part].node_id &&
	       now.ctime_ns == read->stamps[part].ctime_ns;
}

static bool is_only_read(struct overlay *overlay, const struct sqlite_read *read)
{
	return is_as_stamped(overlay, read, PART_DATABASE) &&
	       is_as_stamped(overlay, read, PART_LOG) && is_as_stamped(overlay, read, PART_INDEX);
}

/* The host's regular file at a name, if the session still sees that. */
static struct node *host_file_at(const struct overlay *overlay, const struct node *dir,
				 const char *name)
{
	const struct entry *entry = entry_find(overlay, dir, name);
	struct node *node = entry && entry_is_in_place(entry) ? entry->child : NULL;

	return node && !node->directory && S_ISREG(node_type(node)) && node_follows_host(node)
		       ? node
		       : NULL;
}

static bool uses_log(struct overlay *overlay, struct node *database)
{
	scoped_hold(held, overlay, database);
	scoped_loan(loan, overlay);

	if (descriptor_borrow(overlay, database, DESCRIPTOR_READ, &loan) < 0)
		return false;

	const struct yield yield = tree_yield(overlay);
	const bool uses = sqlite_uses_log(loan.fd);
	tree_resume(yield);
	return uses;
}

/* The host's file that may be a database with this name among its parts. Mostly NULL. */
static struct node *host_database(const struct overlay *overlay, const struct node *dir,
				  const char *name)
{
	char sibling[NAME_MAX + 1];

	if (!name_sibling(name, PART_DATABASE, sibling))
		return NULL;

	struct node *database = host_file_at(overlay, dir, sibling);
	if (!database || part_of(name) != PART_DATABASE)
		return database;
	return name_sibling(name, PART_LOG, sibling) && host_file_at(overlay, dir, sibling)
		       ? database
		       : NULL;
}

static struct sqlite_read *start_read(struct overlay *overlay, struct node *dir, const char *name)
{
	struct node *database = host_database(overlay, dir, name);

	if (!database || !uses_log(overlay, database))
		return NULL;

	struct sqlite_read *read = find_read(overlay, dir, name);
	if (read || !(read = calloc(1, sizeof(*read))))
		return read;
	read->dir = dir;
	for (enum part part = 0; part < PART_COUNT; part++)
		(void)name_sibling(name, part, read->names[part]);
	if (!is_only_read(overlay, read)) {
		free(read);
		return NULL;
	}

	node_hold(dir);
	read->next = overlay->sqlite_reads;
	overlay->sqlite_reads = read;
	for (enum part part = 0; part < PART_COUNT; part++)
		notice_name(overlay, dir, read->names[part]);
	return read;
}

static void forget_read(struct overlay *overlay, struct sqlite_read *read)
{
	struct sqlite_read **at = &overlay->sqlite_reads;

	while (*at != read)
		at = &(*at)->next;
	*at = read->next;
	node_release(overlay, read->dir);
	sqlite_log_free(&read->log);
	free(read);
}

/* A connection to a database with a log holds a lock on it from its first read until it closes. */
static bool is_connected(const struct overlay *overlay, const struct sqlite_read *read)
{
	const struct entry *entry = entry_find(overlay, read->dir, read->names[PART_DATABASE]);

	return entry && entry->child && overlay->observer.is_locked &&
	       overlay->observer.is_locked(overlay->observer.context, entry->child->ino);
}

static bool is_checkpoint(struct overlay *overlay, struct sqlite_read *read,
			  const struct sqlite_change *change)
{
	scoped_hold(log, overlay, host_file_at(overlay, read->dir, read->names[PART_LOG]));
	scoped_loan(loan, overlay);

	if (!log.node || descriptor_borrow(overlay, log.node, DESCRIPTOR_READ, &loan) < 0)
		return false;

	/* The kernel sends one change to a file at a time. */
	const struct yield yield = tree_yield(overlay);
	const bool is_logged = change->kind == SQLITE_CHANGE_WRITE
				       ? sqlite_log_has_bytes(&read->log, loan.fd, change->data,
							      change->size, change->offset)
				       : sqlite_log_has_size(&read->log, loan.fd, change->offset);
	tree_resume(yield);
	return is_logged;
}

static bool is_readers_change(struct overlay *overlay, struct sqlite_read *read, enum part part,
			      const struct sqlite_change *change)
{
	switch (change->kind) {
	case SQLITE_CHANGE_MAKE:
	case SQLITE_CHANGE_ATTRIBUTES:
		return part != PART_DATABASE;
	case SQLITE_CHANGE_REMOVE:
		return part != PART_DATABASE && is_connected(overlay, read);
	case SQLITE_CHANGE_WRITE:
	case SQLITE_CHANGE_RESIZE:
		break;
	}
	if (part == PART_DATABASE)
		return is_checkpoint(overlay, read, change);
	return part == PART_INDEX || (change->kind == SQLITE_CHANGE_RESIZE && change->offset == 0 &&
				      is_connected(overlay, read));
}

struct sqlite_step sqlite_step_begin(struct overlay *overlay, struct node *dir, const char *name,
				     struct sqlite_change change)
{
	struct sqlite_step step = { overlay, .part = part_of(name) };

	if (!find_read(overlay, dir, name) && !host_database(overlay, dir, name))
		return step;
	tree_widen(overlay);

	struct sqlite_read *read = find_read(overlay, dir, name) ?: start_read(overlay, dir, name);
	if (!read)
		return step;
	read->steps++;
	if (is_as_stamped(overlay, read, step.part) &&
	    is_readers_change(overlay, read, step.part, &change))
		step.read = read;
	else if (--read->steps == 0)
		forget_read(overlay, read);
	return step;
}

struct sqlite_step sqlite_step_begin_on(struct overlay *overlay, const struct node *node,
					struct sqlite_change change)
{
	char name[NAME_MAX + 1];

	if (!node->names || !(overlay->sqlite_reads || node_follows_host(node) ||
			      part_of(node->names->name) != PART_DATABASE))
		return (struct sqlite_step){ 0 };

	scoped_hold(dir, overlay, node->names->dir);
	return sqlite_step_begin(overlay, dir.node, strcpy(name, node->names->name), change);
}

void sqlite_step_end(const struct sqlite_step *step)
{
	if (!step->read)
		return;
	step->read->stamps[step->part] = stamp_of(step->overlay, step->read, step->part);
	step->read->steps--;
}

bool sqlite_reads_cover(const struct overlay *overlay, const struct node *dir, const char *name)
{
	return find_read(overlay, dir, name);
}

bool overlay_is_reading_database(struct overlay *overlay, const char *path)
{
	const char *name = strrchr(path, '/') + 1;
	scoped_tree(overlay);

	for (struct sqlite_read *read = overlay->sqlite_reads; read; read = read->next)
		if (strcmp(read->names[part_of(name)], name) == 0 && is_only_read(overlay, read))
			return true;
	return false;
}

static void take_back(struct overlay *overlay, struct node *dir, const char *name)
{
	struct entry *entry = entry_find(overlay, dir, name);
	struct node *covered;

	if (!entry || !entry->recorded || load_covered(overlay, entry, &covered) < 0)
		return;
	if (entry->child != covered) {
		record_set_child(overlay, entry, covered);
		record_tidy(overlay, entry);
	}
	if (covered) {
		record_disown(overlay, covered, NODE_OWNS_CONTENT | NODE_OWNS_TIMES);
		covered->outdated = true;
		covered->read_noted = false;
		notice_content(overlay, covered);
	}
	dir->directory->listed = false;
	notice_content(overlay, dir);
	record_prune(overlay, covered ?: dir);
}

static void end_read(struct overlay *overlay, struct sqlite_read *read)
{
	if (read->steps > 0)
		return;
	if (is_only_read(overlay, read)) {
		if (is_connected(overlay, read))
			return;
		for (enum part part = 0; part < PART_COUNT; part++)
			take_back(overlay, read->dir, read->names[part]);
	}
	forget_read(overlay, read);
}

void sqlite_reads_end_at(struct overlay *overlay, const struct node *dir, const char *name)
{
	struct sqlite_read *read = find_read(overlay, dir, name);

	if (read && part_of(name) == PART_DATABASE)
		end_read(overlay, read);
}

void sqlite_reads_end(struct overlay *overlay)
{
	for (struct sqlite_read *read = overlay->sqlite_reads, *next; read; read = next) {
		next = read->next;
		end_read(overlay, read);
	}
}

void sqlite_reads_free(struct overlay *overlay)
{
	while (overlay->sqlite_reads)
		forget_read(overlay, overlay->sqlite_reads);
}
