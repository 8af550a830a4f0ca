#include "overlay/store/fsck/content.h"

#include <fcntl.h>

#include "base/error.h"

struct checked_file {
	struct table_link link;
	uint64_t number, length;
	int result;		/* of reading it */
	struct extents damaged; /* as if they were borrowed from it */
};

static uint64_t hash_file(const struct table_link *link)
{
	return table_hash_number(container_of(link, const struct checked_file, link)->number);
}

int content_check_init(struct content_check *check, struct txn *txn, struct packs *packs)
{
	*check = (struct content_check){ txn, packs, .sums.txn = txn };
	return sums_init(&check->sums) ?: table_init(&check->files, hash_file);
}

void content_check_free(struct content_check *check)
{
	for (size_t i = 0; i < check->files.chain_count; i++)
		for (struct table_link *l = check->files.chains[i], *next; l; l = next) {
			struct checked_file *file = container_of(l, struct checked_file, link);

			next = l->next;
			extents_free(&file->damaged);
			free(file);
		}
	table_free(&check->files);
	sums_free(&check->sums);
}

static bool is_damage(int result)
{
	return result == -EBADMSG || result == -ENOENT || result == -EIO;
}

static int find_damaged_chunks(const struct summed_file *file, struct extents *damaged)
{
	for (uint64_t chunk = 0;; chunk++) {
		int r = sums_check(file, &chunk, UINT64_MAX);
		if (!is_damage(r))
			return r;
		r = extents_append(damaged, (struct extent){ chunk, chunk + 1, file->number });
		if (r < 0)
			return r;
	}
}

static int read_file(struct content_check *check, const struct body_row *body,
		     struct checked_file *checked)
{
	struct files *files = check->packs->files;
	struct file_row row = { body->family, checked->number };
	scoped_lent_file open = { 0 };
	struct stat st;

	int r = file_acquire(files, (struct file_id){ FILE_LARGE, row.number }, 0, &open);
	if (r < 0 || fstat(open.fd, &st) < 0)
		return r < 0 ? r : negative_errno();

	checked->length = S_ISREG(st.st_mode) ? (uint64_t)st.st_size : 0;
	if (body->family == 0)
		return 0;
	r = file_row_get(check->txn, &row);
	if (r < 0 || file_exists(files, (struct file_id){ FILE_MARKER, row.number })) /* LARGE3 */
		return r;

	const struct summed_file file = { &check->sums, open.fd, row.number, row.size,
					  row.number == row.family ? body->unsummed : 0 };
	return find_damaged_chunks(&file, &checked->damaged);
}

static int find_file(struct content_check *check, const struct body_row *body, uint64_t number,
		     const struct checked_file **ret)
{
	for (struct table_link *l = table_chain(&check->files, table_hash_number(number)); l;
	     l = l->next) {
		*ret = container_of(l, struct checked_file, link);
		if ((*ret)->number == number)
			return (*ret)->result;
	}

	struct checked_file *file = calloc(1, sizeof(*file));
	if (!file)
		return -ENOMEM;
	file->number = number;
	table_add(&check->files, &file->link);
	*ret = file;
	file->result = read_file(check, body, file);
	return file->result;
}

static int check_run(struct content_check *check, const struct body_row *body, struct extent run)
{
	const uint64_t end =
		run.end < chunks_in(body->size) ? run.end * LARGE_CHUNK_BYTES : body->size;
	const struct checked_file *file;

	int r = find_file(check, body, run.file, &file);
	if (r < 0)
		return r;

	const struct extent sound = extents_run(&file->damaged, 0, run.first);
	return file->length >= end && sound.file == 0 && sound.end >= chunks_in(end) ? 0 : -EBADMSG;
}

static int check_large(struct content_check *check, const struct body_row *body)
{
	scoped_extents extents = { 0 };

	int r = extents_get(check->txn, body, &extents);
	for (uint64_t chunk = 0; r == 0 && chunk < chunks_in(body->size);) {
		const struct extent run = extents_run(&extents, body->file, chunk);

		r = check_run(check, body, run);
		chunk = run.end;
	}
	if (r < 0)
		return r;

	/* A write needs the own file, even if it holds nothing yet. */
	const struct checked_file *own;
	r = find_file(check, body, body->file, &own);
	return r == 0 && own->length < body->size ? -EBADMSG : r;
}

static int check_packed(struct packs *packs, const struct body_row *body)
{
	scoped_free uint8_t *data = malloc(packed_bytes(body->size));
	int r = data ? packs_read(packs, body->place, body->size, data) : -ENOMEM;

	return r == 0 && !checksum_follows(data, body->size, body->id) ? -EBADMSG : r;
}

int content_check_body(struct content_check *check, uint64_t id, bool *damaged)
{
	struct body_row body;

	if (id == 0)
		return 0;

	int r = body_row_get(check->txn, id, &body);
	if (r == 0 && body.file != 0)
		r = check_large(check, &body);
	else if (r == 0 && body.size > 0)
		r = check_packed(check->packs, &body);
	if (!is_damage(r))
		return r;
	*damaged = true;
	return 0;
}
