#include "overlay/store/db/db_file.h"

#include <lmdb.h>
#include <stdatomic.h>
#include <sys/param.h>
#include <sys/statvfs.h>

#include "base/error.h"
#include "base/fault.h"
#include "base/path.h"
#include "overlay/store/db/mapping.h"

#define KNOWN_MAJOR 0
#define KNOWN_MINOR 9
#define KNOWN_PATCH_END 70 /* from here on, 0.9 numbers the previews of 1.0 */

#if MDB_VERSION_MAJOR != KNOWN_MAJOR || MDB_VERSION_MINOR != KNOWN_MINOR || \
	MDB_VERSION_PATCH >= KNOWN_PATCH_END
#error "scratchfs needs LMDB 0.9: other versions write another file format"
#endif

#define MAP_BYTES_FIRST ((size_t)32 << 20)
#define MAP_GROWTH 4
#define READERS_MAX 254
#define LOCK_FILE_BYTES 16384 /* what that many readers take */
#define TRIM_ROWS 64	      /* reading one row can map a whole folio */
#define TRIM_BYTES_MIN ((size_t)2 << 20)
#define DISK_FULL_BYTES ((uint64_t)1 << 20)

/* What -errno the map being full is, on its way from a `change` to db_raw_write(). */
#define EMAPFULL EXFULL

struct db {
	MDB_env *env;
	MDB_dbi dbi;
	pthread_rwlock_t map_lock; /* shared by transactions; exclusive to move the map */
	atomic_uint rows;	   /* read or written */
	struct mapping mapping;	   /* forgotten when it moves */
	bool unmapped;		   /* moving it failed; under map_lock */
};

/* ---- The file and its map ---- */

int db_check_library(struct error *err)
{
	int major, minor, patch;

	(void)mdb_version(&major, &minor, &patch);
	if (major == KNOWN_MAJOR && minor == KNOWN_MINOR && patch < KNOWN_PATCH_END)
		return 0;
	error_because(err, "wrong_lmdb");
	return error_set(err, ELIBBAD, "LMDB %d.%d.%d writes files that scratchfs cannot read back",
			 major, minor, patch);
}

static int result_of(int code)
{
	switch (code) {
	case MDB_NOTFOUND:
		return -ENOENT;
	case MDB_MAP_FULL:
		return -EMAPFULL;
	case MDB_READERS_FULL:
		return -EUSERS;
	case MDB_TXN_FULL:
		return -ENOMEM;
	case MDB_PANIC:
		return -EIO;
	default:
		return code < 0 ? -EBADMSG : -code;
	}
}

int db_data_fd(struct db *db)
{
	int fd = -1;

	(void)mdb_env_get_fd(db->env, &fd);
	return fd;
}

/* LMDB writes its lock file through a mapping, which on a full disk would raise SIGBUS. */
static int allocate_lock_file(int dir_fd)
{
	scoped_fd fd = path_open(dir_fd, DB_LOCK_NAME, O_RDWR | O_CREAT, 0600);

	return fd < 0 ? fd : -posix_fallocate(fd, 0, LOCK_FILE_BYTES);
}

static int check_head(int dir_fd)
{
	scoped_fd fd = path_open(dir_fd, DB_DATA_NAME, O_RDONLY, 0);

	if (fd < 0)
		return fd == -ENOENT ? -EBADMSG : fd;
	return pages_check_head(fd);
}

static int open_environment(struct db *db, int dir_fd, enum db_access access)
{
	int code = mdb_env_create(&db->env);

	if (code == 0)
		code = mdb_env_set_maxreaders(db->env, READERS_MAX);
	if (code == 0 && access == DB_CREATE)
		code = mdb_env_set_mapsize(db->env, MAP_BYTES_FIRST);
	if (code == 0)
		code = mdb_env_open(db->env, path_of_fd(dir_fd).text,
				    MDB_NOTLS | (access == DB_READ ? MDB_RDONLY : 0), 0600);
	if (code != 0)
		return result_of(code);
	if (fcntl(db_data_fd(db), F_SETFD, FD_CLOEXEC) < 0)
		return negative_errno();

	scoped_txn txn = { 0 };
	int r = db_read(db, &txn);
	return r < 0 ? r : result_of(mdb_dbi_open(txn.mdb, NULL, 0, &db->dbi));
}

int db_open(int dir_fd, enum db_access access, struct db **ret)
{
	int r = access == DB_CREATE ? allocate_lock_file(dir_fd) : check_head(dir_fd);
	if (r < 0)
		return r;

	struct db *db = calloc(1, sizeof(*db));
	if (!db)
		return -ENOMEM;
	pthread_rwlock_init(&db->map_lock, NULL);

	r = open_environment(db, dir_fd, access);
	if (r < 0) {
		db_close(db);
		return r;
	}
	*ret = db;
	return 0;
}

void db_close(struct db *db)
{
	if (!db)
		return;
	mdb_env_close(db->env);
	pthread_rwlock_destroy(&db->map_lock);
	free(db);
}

/* A size of 0 adopts the writer's. */
static int resize_map(struct db *db, size_t bytes)
{
	pthread_rwlock_wrlock(&db->map_lock);
	db->mapping.start = NULL;
	if (!db->unmapped)
		db->unmapped = mdb_env_set_mapsize(db->env, bytes) != 0;
	int r = db->unmapped ? -ENOMEM : 0;
	pthread_rwlock_unlock(&db->map_lock);
	return r;
}

static void close_cursor_at(MDB_cursor **cursor)
{
	if (*cursor)
		mdb_cursor_close(*cursor);
}

/* Until a transaction writes, every key lies in the map. NULL if there is none. */
static const void *find_first_key(const struct txn *txn)
{
	scoped(close_cursor_at) MDB_cursor *cursor = NULL;
	MDB_val key;

	if (mdb_cursor_open(txn->mdb, txn->db->dbi, &cursor) != 0 ||
	    mdb_cursor_get(cursor, &key, NULL, MDB_FIRST) != 0)
		return NULL;
	return key.mv_data;
}

/* Pages that have been read count as the process's memory until it lets go of them. */
static void count_row(const struct txn *txn)
{
	MDB_envinfo info;
	MDB_stat st;

	if (!txn->mdb || ++txn->db->rows % TRIM_ROWS != 0 ||
	    mdb_env_info(txn->db->env, &info) != 0 || mdb_env_stat(txn->db->env, &st) != 0 ||
	    info.me_last_pgno * st.ms_psize <= TRIM_BYTES_MIN)
		return;
	if (!txn->db->mapping.start)
		mapping_find(&txn->db->mapping, txn->in_map ?: find_first_key(txn));
	mapping_release_pages(&txn->db->mapping);
}

/* ---- Transactions ---- */

int db_read(struct db *db, struct txn *txn)
{
	*txn = (struct txn){ .db = db };
	if (!db)
		return 0;

	for (int tries = 0; tries < DB_RACE_TRIES; tries++) {
		pthread_rwlock_rdlock(&db->map_lock);
		int code =
			db->unmapped ? ENOMEM : mdb_txn_begin(db->env, NULL, MDB_RDONLY, &txn->mdb);
		if (code == 0)
			return 0;
		pthread_rwlock_unlock(&db->map_lock);

		int r = code == MDB_MAP_RESIZED ? resize_map(db, 0) : result_of(code);
		if (r < 0)
			return r;
	}
	return -EBADMSG;
}

void db_end(struct txn *txn)
{
	if (!txn->mdb)
		return;
	mdb_txn_abort(take_ptr(txn->mdb));
	pthread_rwlock_unlock(&txn->db->map_lock);
}

uint64_t txn_number(const struct txn *txn)
{
	return txn->mdb ? mdb_txn_id(txn->mdb) : 0;
}

uint64_t db_transaction(struct db *db)
{
	scoped_txn txn = { 0 };

	return db_read(db, &txn) == 0 ? txn_number(&txn) : 0;
}

uint64_t db_bytes(struct db *db)
{
	scoped_txn txn = { 0 };
	MDB_stat st;

	if (db_read(db, &txn) < 0 || !txn.mdb || mdb_stat(txn.mdb, db->dbi, &st) != 0)
		return 0;
	return (uint64_t)st.ms_psize * (st.ms_branch_pages + st.ms_leaf_pages);
}

static bool disk_is_full(struct db *db)
{
	struct statvfs st;

	return fstatvfs(db_data_fd(db), &st) == 0 && st.f_bavail * st.f_frsize < DISK_FULL_BYTES;
}

static int try_write(struct db *db, int (*change)(struct txn *txn, void *context), void *context)
{
	struct txn txn = { .db = db };

	int r = db->unmapped ? -ENOMEM : result_of(mdb_txn_begin(db->env, NULL, 0, &txn.mdb));
	if (r < 0)
		return r;

	txn.in_map = find_first_key(&txn);
	r = change(&txn, context);
	if (r == 0 && fault_point("store.commit") < 0)
		r = negative_errno();
	if (r < 0) {
		mdb_txn_abort(txn.mdb);
		return r;
	}

	/* LMDB reports a short write, which is how a disk fills, as EIO. Nothing was committed. */
	r = result_of(mdb_txn_commit(txn.mdb));
	return r == -EIO && disk_is_full(db) ? -ENOSPC : r;
}

static int grow_map(struct db *db)
{
	MDB_envinfo info;

	pthread_rwlock_rdlock(&db->map_lock);
	const bool is_mapped = !db->unmapped && mdb_env_info(db->env, &info) == 0;
	pthread_rwlock_unlock(&db->map_lock);
	if (!is_mapped)
		return -ENOMEM;
	if (info.me_mapsize > MIN(PAGES_FILE_BYTES_MAX, SIZE_MAX) / MAP_GROWTH)
		return -EFBIG;
	return resize_map(db, info.me_mapsize * MAP_GROWTH);
}

int db_raw_write(struct db *db, int (*change)(struct txn *txn, void *context), void *context)
{
	/* A reader that was killed would keep old pages from being used again. */
	(void)mdb_reader_check(db->env, NULL);

	for (;;) {
		pthread_rwlock_rdlock(&db->map_lock);
		int r = try_write(db, change, context);
		pthread_rwlock_unlock(&db->map_lock);
		if (r != -EMAPFULL)
			return r;
		r = grow_map(db);
		if (r < 0)
			return r;
	}
}

/* ---- Values as they are stored ---- */

static MDB_val val_of(struct bytes bytes)
{
	return (MDB_val){ bytes.size, (void *)bytes.data };
}

static struct bytes bytes_of(MDB_val val)
{
	return (struct bytes){ val.mv_data, val.mv_size };
}

int db_raw_get(struct txn *txn, struct bytes key, struct bytes *ret)
{
	MDB_val k = val_of(key), v = { 0 };
	int r = txn->mdb ? result_of(mdb_get(txn->mdb, txn->db->dbi, &k, &v)) : -ENOENT;

	count_row(txn);
	*ret = bytes_of(v);
	return r;
}

int db_raw_scan(struct txn *txn, struct bytes from, row_visitor *visit, void *context)
{
	scoped(close_cursor_at) MDB_cursor *cursor = NULL;
	MDB_val k = val_of(from), v;

	if (!txn->mdb)
		return 0;

	int r = result_of(mdb_cursor_open(txn->mdb, txn->db->dbi, &cursor));
	for (MDB_cursor_op step = MDB_SET_RANGE; r == 0; step = MDB_NEXT) {
		int code = mdb_cursor_get(cursor, &k, &v, step);
		if (code != 0)
			return code == MDB_NOTFOUND ? 0 : result_of(code);
		count_row(txn);
		r = visit(bytes_of(k), bytes_of(v), context);
	}
	return r;
}

int db_raw_before(struct txn *txn, struct bytes end, struct bytes *ret_key, struct bytes *ret)
{
	scoped(close_cursor_at) MDB_cursor *cursor = NULL;
	MDB_val k = val_of(end), v = { 0 };

	int r = txn->mdb ? result_of(mdb_cursor_open(txn->mdb, txn->db->dbi, &cursor)) : -ENOENT;
	if (r < 0)
		return r;

	int code = mdb_cursor_get(cursor, &k, &v, MDB_SET_RANGE);
	if (code == 0 || code == MDB_NOTFOUND)
		code = mdb_cursor_get(cursor, &k, &v, code == 0 ? MDB_PREV : MDB_LAST);
	count_row(txn);
	*ret_key = bytes_of(k);
	*ret = bytes_of(v);
	return result_of(code);
}

int db_raw_add(struct txn *txn, struct bytes key, struct bytes stored, struct bytes *ret_old)
{
	MDB_val k = val_of(key), v = val_of(stored);
	int code = mdb_put(txn->mdb, txn->db->dbi, &k, &v, MDB_NOOVERWRITE);

	count_row(txn);
	*ret_old = bytes_of(v);
	return code == MDB_KEYEXIST ? -EEXIST : result_of(code);
}

int db_raw_put(struct txn *txn, struct bytes key, struct bytes stored)
{
	MDB_val k = val_of(key), v = val_of(stored);

	count_row(txn);
	return result_of(mdb_put(txn->mdb, txn->db->dbi, &k, &v, 0));
}

int db_raw_delete(struct txn *txn, struct bytes key)
{
	MDB_val k = val_of(key);

	count_row(txn);
	return result_of(mdb_del(txn->mdb, txn->db->dbi, &k, NULL));
}
