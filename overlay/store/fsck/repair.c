/*
 * A repair salvages the intact rows into a scratch database, and from that builds a new one: each
 * snapshot's revision in turn, mended, and then the last. Counters and indexes are worked out
 * afresh. Only then does the new database change places with the old.
 */
#include <sys/param.h>

#include "base/array.h"
#include "base/path.h"
#include "base/tree.h"
#include "overlay/store/db/layout.h"
#include "overlay/store/files/intents.h"
#include "overlay/store/fsck/census.h"
#include "overlay/store/large/large_rows.h"
#include "overlay/store/revisions/versions.h"

#define SCRATCH_NAME "salvage"

struct repair {
	int dir_fd, data_fd, backup_fd;
	struct fsck_report *report;
	struct files files;
	struct packs packs;
	struct db *scratch, *rebuilt;
	struct txn source; /* of the scratch database */
	struct content_check content;
	struct revision_list snapshots; /* that are kept */
	struct layer_header found;

	/* Each try at writing starts these afresh. */
	struct layer_header header;
	struct version_writer writer;
};

static void repair_free(struct repair *repair)
{
	content_check_free(&repair->content);
	revisions_free(&repair->snapshots);
	db_end(&repair->source);
	db_close(repair->scratch);
	db_close(repair->rebuilt);
	files_free(&repair->files);
	close_fd_at(&repair->data_fd);
	close_fd_at(&repair->backup_fd);
	(void)tree_remove(repair->dir_fd, SCRATCH_NAME);
}

static int salvage_rows(struct txn *txn, void *context)
{
	const struct repair *repair = context;

	return repair->data_fd >= 0 ? db_salvage(txn, repair->data_fd) : 0;
}

static int salvage(struct repair *repair)
{
	repair->data_fd = path_open(repair->dir_fd, LAYOUT_ROWS_NAME "/" DB_DATA_NAME, O_RDONLY, 0);
	if (repair->data_fd < 0 && repair->data_fd != -ENOENT)
		return repair->data_fd;

	int r = tree_remove(repair->dir_fd, SCRATCH_NAME);
	if (r == 0 && mkdirat(repair->dir_fd, SCRATCH_NAME, 0700) < 0)
		r = negative_errno();
	if (r < 0)
		return r;

	scoped_fd fd = path_open(repair->dir_fd, SCRATCH_NAME, O_RDONLY | O_DIRECTORY, 0);
	r = fd < 0 ? fd : db_open(fd, DB_CREATE, &repair->scratch);
	if (r == 0)
		r = db_write(repair->scratch, salvage_rows, repair);
	return r < 0 ? r : db_read(repair->scratch, &repair->source);
}

/* ---- Counters that clear every number in use, even if the header is lost ---- */

static int clear_row(struct bytes key, struct bytes value, void *context)
{
	struct layer_header *header = context;
	struct entry_row entry;

	if (key.data[0] == TABLE_BODIES)
		header->next_body = MAX(header->next_body, key_number(key) + 1);
	if (!key_is_versioned(key))
		return 0;

	header->revision = MAX(header->revision, key_revision(key));
	header->next_node = MAX(header->next_node, key_number(key) + 1);
	if (key.data[0] == TABLE_ENTRIES &&
	    decode_entry((struct db_row){ key, value }, &entry) == 0)
		header->next_node = MAX(header->next_node, MAX(entry.child, entry.covered) + 1);
	return 0;
}

static int clear_file(struct file_id id, uint64_t length, void *context)
{
	struct layer_header *header = context;

	if (id.kind != FILE_PACK) {
		header->next_file = MAX(header->next_file, id.number + 1);
		return 0;
	}
	header->pack = MAX(header->pack, (uint32_t)id.number + 1);
	header->pack_bytes += length;
	return 0;
}

static int find_counters(struct repair *repair)
{
	struct layer_header *header = &repair->found;
	struct encoding first;

	if (header_get(&repair->source, header) < 0)
		*header = empty_header();
	header->sweep_from = header->pack_bytes = header->packed_bytes = header->file_bytes = 0;

	key_of_table(&first, TABLE_BODIES);
	int r = db_scan(&repair->source, encoding_bytes(&first), 0, clear_row, header);
	if (r == 0)
		r = files_list(&repair->files, clear_file, header);
	if (r == 0)
		r = census_choose_snapshots(&repair->source, &repair->snapshots);

	/* Past the revision that readers give an unsealed layer, so nobody has reviewed it. */
	header->revision = MAX(header->revision, revisions_newest(&repair->snapshots)) + 2;
	return r;
}

/* ---- Rebuilding ---- */

static bool is_kept(const struct census_node *node)
{
	return node && (node->names > 0 || node->covers > 0 || node->id == ROOT_NODE_ID);
}

static int put_node(struct repair *repair, const struct census *census, uint64_t id)
{
	const struct census_node *node = census_node(census, id);
	struct encoding stem, value = { 0 };
	struct node_row row;

	if (is_kept(node)) {
		census_mended_row(census, node, &row);
		encode_node(&value, &row);
	}
	key_of_number(&stem, TABLE_NODES, id);
	return version_put(&repair->writer, encoding_bytes(&stem), encoding_bytes(&value));
}

static int put_entry(struct repair *repair, const struct census *census, uint64_t dir,
		     const char *name)
{
	const struct census_entry *entry = census_entry(census, dir, name);
	struct encoding stem, value = { 0 };

	if (entry && (entry->child != 0 || entry->covered != 0))
		encode_entry(&value, &(struct entry_row){ dir, entry->revision, entry->child,
							  entry->covered, entry->flags });
	key_of_entry(&stem, dir, name);
	return version_put(&repair->writer, encoding_bytes(&stem), encoding_bytes(&value));
}

/* Writes what `census` says of each row that `listing` has. */
static int put_rows(struct repair *repair, const struct census *listing,
		    const struct census *census)
{
	int r = 0;

	for (size_t i = 0; r == 0 && i < listing->node_count; i++)
		r = put_node(repair, census, listing->nodes[i]->id);
	for (size_t i = 0; r == 0 && i < listing->entry_count; i++)
		r = put_entry(repair, census, listing->entries[i]->dir, listing->entries[i]->name);
	return r;
}

/* Replaces `last`, the census of the revision that was written before, with this one's. */
static int put_revision(struct repair *repair, uint64_t revision, struct census *last,
			struct fsck_report *report)
{
	scoped_census before = *last;

	*last = (struct census){ revision, &repair->source, &repair->content, report,
				 repair->header.next_node };
	repair->writer.revision = revision;

	int r = census_load(last);
	if (r == 0)
		r = census_mend(last);
	if (r == 0)
		r = put_rows(repair, &before, last);
	repair->header.next_node = last->next_id;
	return r < 0 ? r : put_rows(repair, last, last);
}

static int put_revisions(struct repair *repair, const struct revision_list *snapshots)
{
	scoped_fsck_report in_snapshots = { 0 };
	scoped_census last = { 0 };
	int r = 0;

	for (size_t i = 0; r == 0 && i < snapshots->count; i++)
		r = put_revision(repair, snapshots->items[i], &last, &in_snapshots);
	if (r == 0)
		r = put_revision(repair, repair->header.revision, &last, repair->report);

	repair->report->nodes = last.node_count;
	repair->report->entries = last.entry_count;
	return r < 0 ? r : fsck_report_snapshots(repair->report, &in_snapshots);
}

static int ignore_file(maybe_unused uint64_t file, maybe_unused void *context)
{
	return 0;
}

static int put_bodies(struct repair *repair, struct body_mentions *mentions)
{
	mentions_merge(mentions);
	for (size_t i = 0; i < mentions->count; i++) {
		struct body_row body;

		int r = body_row_get(&repair->source, mentions->items[i].body, &body);
		if (r < 0)
			return r;
		body.names = (uint32_t)mentions->items[i].change;
		header_count_body(&repair->header, &body, +1);
		r = body_row_put(repair->writer.txn, &body);
		if (r == 0 && body.file != 0)
			r = large_rows_copy(&repair->source, repair->writer.txn, &body,
					    &repair->header, ignore_file, NULL);
		if (r < 0)
			return r;
	}
	return 0;
}

static int put_snapshot(struct bytes key, struct bytes value, void *context)
{
	struct repair *repair = context;
	const uint64_t revision = value.size >= sizeof(revision) ? load_number(value.data) : 0;

	if (!revisions_meet(&repair->snapshots, revision, revision + 1))
		return 0;
	return db_put(repair->writer.txn, key, value);
}

static int rebuild(struct txn *txn, void *context)
{
	static const enum table_tag copied[] = { TABLE_DEVICES, TABLE_MARK, TABLE_READS };
	struct body_mentions mentions = { 0 };
	struct repair *repair = context;

	fsck_report_forget_paths(repair->report);
	repair->header = repair->found;
	repair->writer = (struct version_writer){ txn, 0, &repair->snapshots, &mentions };

	int r = put_revisions(repair, &repair->snapshots);
	if (r == 0)
		r = put_bodies(repair, &mentions);
	if (r == 0)
		r = table_scan(&repair->source, TABLE_SNAPSHOTS, put_snapshot, repair);
	free(mentions.items);
	for (size_t i = 0; r == 0 && i < ARRAY_SIZE(copied); i++)
		r = table_copy(&repair->source, copied[i], txn);
	return r < 0 ? r : header_put(txn, &repair->header);
}

/* ---- Changing places ---- */

static int link_into_backup(struct file_id id, maybe_unused uint64_t length, void *context)
{
	const struct repair *repair = context;
	struct stored_name name = file_name(id);

	if (linkat(repair->dir_fd, name.text, repair->backup_fd, name.text, 0) < 0 &&
	    errno != EEXIST)
		return negative_errno();
	return 0;
}

static int publish(struct repair *repair)
{
	char *backup = repair->report->backup;
	unsigned number = 1;

	do
		(void)snprintf(backup, sizeof(repair->report->backup), "damaged-%u", number++);
	while (faccessat(repair->dir_fd, backup, F_OK, AT_SYMLINK_NOFOLLOW) == 0);
	if (mkdirat(repair->dir_fd, LAYOUT_ROWS_NAME, 0700) < 0 && errno != EEXIST)
		return negative_errno();

	/* The next writer removes the files that no row names, so they are linked beforehand. */
	repair->backup_fd = path_open(repair->dir_fd, LAYOUT_ROWS_NAME, O_RDONLY | O_DIRECTORY, 0);
	int r = repair->backup_fd < 0 ? repair->backup_fd
				      : files_list(&repair->files, link_into_backup, repair);
	if (r < 0)
		return r;

	layout_break_seal(repair->dir_fd);
	r = layout_publish_rows(repair->dir_fd, backup);
	if (r == 0)
		file_remove(&repair->files, INTENTS_FILE);
	return r == 0 && fsync(repair->dir_fd) < 0 ? negative_errno() : r;
}

static int replace_rows(struct repair *repair)
{
	int r = content_check_init(&repair->content, &repair->source, &repair->packs);
	if (r < 0)
		return r;
	r = salvage(repair);
	if (r < 0)
		return r;
	r = find_counters(repair);
	if (r < 0)
		return r;
	r = layout_begin_rows(repair->dir_fd, &repair->rebuilt);
	if (r < 0)
		return r;
	r = db_write(repair->rebuilt, rebuild, repair);
	if (r < 0)
		return r;
	return publish(repair);
}

int fsck_repair(int dir_fd, struct fsck_report *report, struct error *err)
{
	struct error cause = { 0 };
	scoped_fd rows_fd = -1;

	if (store_check_library(err) < 0)
		return error_result(err);

	scoped_fd own_fd = path_open(dir_fd, ".", O_RDONLY | O_DIRECTORY, 0);
	if (own_fd < 0)
		return store_fail(err, own_fd, "open the layer");

	int r = layout_open_rows(own_fd, &rows_fd, &cause);
	if (r < 0 && r != -EBADMSG) {
		*err = cause;
		return r;
	}

	scoped(repair_free) struct repair repair = { own_fd, -1, -1, report };
	files_init(&repair.files, own_fd, O_RDONLY);
	repair.packs.files = &repair.files;

	r = replace_rows(&repair);
	return r < 0 ? store_fail(err, r, "repair the layer") : 0;
}
