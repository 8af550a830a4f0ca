/*
 * A fork copies the rows that one revision sees, under the same numbers, and links the files that
 * they name. For SNAP3 it starts a pack of its own, and collect.h minds a file's other links.
 */
#include <fcntl.h>

#include "base/fault.h"
#include "overlay/store/db/layout.h"
#include "overlay/store/history.h"
#include "overlay/store/large/large_rows.h"
#include "overlay/store/layer/internal.h"
#include "overlay/store/revisions/snapshots.h"
#include "overlay/store/revisions/versions.h"

/* A running source can compact a pack between the reading of a row and the link. */
#define LINK_ATTEMPTS_MAX 16

struct fork {
	struct store *source;
	const char *snapshot;
	uint64_t revision;
	struct files files; /* of the new layer */

	/* Each try at writing starts these afresh. */
	struct txn rows;
	struct layer_header header;
	uint32_t last_pack;
};

static int remove_file(struct file_id id, maybe_unused uint64_t length, void *files)
{
	file_remove(files, id);
	return 0;
}

static int link_file(struct fork *fork, struct file_id id)
{
	const struct stored_name name = file_name(id);

	if (fault_point("store.link") == 0 &&
	    linkat(fork->source->dir_fd, name.text, fork->files.dir_fd, name.text, 0) == 0)
		return 0;
	return errno == ENOENT ? -EAGAIN : negative_errno();
}

static int link_pack(struct fork *fork, uint32_t pack)
{
	const struct file_id id = { FILE_PACK, pack };
	struct stat st;

	int r = pack == fork->last_pack ? -EEXIST : link_file(fork, id);
	fork->last_pack = pack;
	if (r < 0)
		return r == -EEXIST ? 0 : r;
	if (fstatat(fork->files.dir_fd, file_name(id).text, &st, 0) < 0)
		return negative_errno();
	fork->header.pack_bytes += (uint64_t)st.st_size;
	return 0;
}

static int link_large(uint64_t file, void *fork)
{
	return link_file(fork, (struct file_id){ FILE_LARGE, file });
}

static int share_body(struct fork *fork, struct txn *txn, struct body_mention mention)
{
	struct body_row body;

	int r = body_row_get(&fork->rows, mention.body, &body);
	if (r < 0)
		return r == -ENOENT ? -EBADMSG : r;

	if (body.file != 0)
		r = large_rows_copy(&fork->rows, txn, &body, &fork->header, link_large, fork);
	else if (body.place.pack != 0)
		r = link_pack(fork, body.place.pack);
	body.names = (uint32_t)mention.change;
	header_count_body(&fork->header, &body, +1);
	return r < 0 ? r : body_row_put(txn, &body);
}

static int copy_version(struct bytes key, struct bytes value, void *writer)
{
	return version_put(writer, key_stem(key), value);
}

static int copy_tree(struct fork *fork, struct txn *txn)
{
	const struct revision_list none = { 0 };
	struct body_mentions mentions = { 0 };
	struct version_writer writer = { txn, fork->revision, &none, &mentions };

	int r = version_scan_tree(&fork->rows, fork->revision, copy_version, &writer);
	mentions_merge(&mentions);
	for (size_t i = 0; r == 0 && i < mentions.count; i++)
		r = share_body(fork, txn, mentions.items[i]);
	free(mentions.items);
	return r;
}

static int start_afresh(struct fork *fork)
{
	struct layer_header *header = &fork->header;

	db_end(&fork->rows);
	fork->last_pack = 0;
	int r = store_read(fork->source, &fork->rows);
	if (r == 0 && fork->snapshot)
		r = snapshot_get(&fork->rows, fork->snapshot, &fork->revision);
	if (r == 0)
		r = header_get(&fork->rows, header);
	if (r < 0)
		return r;

	header->revision = fork->revision;
	header->sweep_from = header->pack_bytes = header->packed_bytes = header->file_bytes = 0;
	header->pack++;
	return files_list(&fork->files, remove_file, &fork->files);
}

/* Had the source dropped it, chunks could have been punched out before they were linked. */
static int check_still_held(struct fork *fork)
{
	uint64_t revision = fork->revision;

	db_end(&fork->rows);
	int r = fork->snapshot ? store_get_snapshot(fork->source, fork->snapshot, &revision) : 0;
	return r == 0 && revision != fork->revision ? -EAGAIN : r;
}

static int write_rows(struct txn *txn, void *context)
{
	struct fork *fork = context;

	int r = start_afresh(fork);
	if (r < 0)
		return r;
	r = copy_tree(fork, txn);
	if (r < 0)
		return r;
	r = table_copy(&fork->rows, TABLE_DEVICES, txn);
	if (r < 0)
		return r;
	r = table_copy(&fork->rows, TABLE_READS, txn);
	if (r < 0)
		return r;
	r = check_still_held(fork);
	if (r < 0)
		return r;
	return header_put(txn, &fork->header);
}

static int build(struct fork *fork)
{
	const int dir_fd = fork->files.dir_fd;
	struct db *db = NULL;

	int r = layout_begin_rows(dir_fd, &db);
	if (r < 0)
		return r;
	r = -EAGAIN;
	for (unsigned attempt = 0; r == -EAGAIN && attempt < LINK_ATTEMPTS_MAX; attempt++)
		r = db_write(db, write_rows, fork);
	db_end(&fork->rows);

	const uint64_t transaction = db_transaction(db);
	db_close(db);
	if (r == 0)
		r = layout_publish_rows(dir_fd, NULL);
	if (r == 0 && fsync(dir_fd) < 0)
		r = negative_errno();
	if (r == 0)
		layout_seal(dir_fd, transaction);
	return r == -EAGAIN ? -EBADMSG : r;
}

int store_fork(struct store *source, uint64_t revision, const char *snapshot, int dir_fd,
	       struct error *err)
{
	struct fork fork = { source, snapshot, revision };

	if (!source->db)
		return 0;
	files_init(&fork.files, dir_fd, O_RDONLY);
	int r = build(&fork);
	files_free(&fork.files);
	if (r == -ENOENT && snapshot)
		return error_set(err, r, "snapshot '%s' was dropped meanwhile", snapshot);
	return r < 0 ? store_fail(err, r, "copy the layer's rows") : 0;
}
