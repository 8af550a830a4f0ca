#include "git/state/record.h"

#include <inttypes.h>

#include "base/codec.h"
#include "git/format/host.h"
#include "overlay/store/body.h"

#define RECORD_VERSION 1

static void code_text(struct codec *codec, char *text, size_t size)
{
	struct bytes bytes = { (const uint8_t *)text, strlen(text) };

	codec_view(codec, &bytes);
	if (bytes.size >= size)
		codec_fail(codec, -EBADMSG);
	else if (!codec->output && bytes.size > 0)
		memcpy(text, bytes.data, bytes.size);
}

static int code_record(struct codec codec, struct base_record *record)
{
	if (codec_number(&codec, RECORD_VERSION) != RECORD_VERSION)
		return -EBADMSG;
	code_text(&codec, record->head.commit.text, sizeof(record->head.commit.text));
	code_text(&codec, record->head.branch, sizeof(record->head.branch));
	codec_field(&codec, record->head.stamp);
	code_text(&codec, record->tree, sizeof(record->tree));
	code_text(&codec, record->repository, sizeof(record->repository));
	codec_field(&codec, record->holds);
	codec_field(&codec, record->keeps_pin);
	codec_field(&codec, record->is_joined);
	codec_field(&codec, record->untracked_follow);
	codec_field(&codec, record->captured_ns);
	return codec_end(&codec);
}

int base_record_encode(const struct base_record *record, struct buffer *bytes)
{
	struct base_record copy = *record;

	return code_record(codec_writer(bytes), &copy);
}

int base_record_decode(const struct buffer *bytes, struct base_record *ret)
{
	*ret = (struct base_record){ 0 };
	return code_record(codec_reader(bytes->data, bytes->size), ret);
}

struct base_name base_name_of(const char *tree)
{
	struct base_name name;

	(void)snprintf(name.text, sizeof(name.text), "%016" PRIx64,
		       checksum(tree, strlen(tree), 0));
	return name;
}

/* Steps from a directory's id to that of its child. */
static int descend(struct store *store, uint64_t revision, uint64_t *id, const char *name)
{
	struct entry_row entry;

	int r = store_get_entry(store, revision, *id, name, &entry);
	if (r < 0)
		return r;
	*id = entry.child;
	return entry.child ? 0 : -ENOENT;
}

static int find_bases(struct store *store, uint64_t revision, uint64_t *ret)
{
	*ret = ROOT_NODE_ID;
	return descend(store, revision, ret, BASE_PARENT)
		       ?: descend(store, revision, ret, BASE_DIRECTORY);
}

int base_directory_find(struct store *store, uint64_t revision, const char *tree, uint64_t *ret)
{
	return find_bases(store, revision, ret)
		       ?: descend(store, revision, ret, base_name_of(tree).text);
}

static int read_file(struct store *store, uint64_t revision, uint64_t id, const char *name,
		     struct buffer *bytes)
{
	scoped_body *body = NULL;
	struct node_row node;

	int r = descend(store, revision, &id, name) ?: store_get_node(store, revision, id, &node);
	if (r < 0)
		return r;
	return body_open(store, node.body, &body) ?: body_read_all(body, GIT_FILE_BYTES_MAX, bytes);
}

static int read_record(struct store *store, uint64_t revision, uint64_t id, struct base_record *ret)
{
	scoped_buffer bytes = { 0 };

	return read_file(store, revision, id, "record", &bytes) ?: base_record_decode(&bytes, ret);
}

static int gather_id(const struct entry_row *entry, void *ids)
{
	return buffer_add(ids, &entry->child, sizeof(entry->child));
}

int base_trees_read(struct store *store, uint64_t revision, struct string_list *trees)
{
	scoped_buffer ids = { 0 };
	uint64_t id;

	int r = find_bases(store, revision, &id)
			?: store_list_entries(store, revision, id, gather_id, &ids);
	if (r < 0)
		return r == -ENOENT ? 0 : r;
	for (size_t at = 0; at < ids.size; at += sizeof(id)) {
		struct base_record record;

		memcpy(&id, ids.data + at, sizeof(id));
		r = read_record(store, revision, id, &record);
		if (r < 0 && r != -ENOENT)
			return r;
		if (r == 0 && !string_list_add(trees, record.tree))
			return -ENOMEM;
	}
	string_list_sort_unique(trees);
	return 0;
}

int base_record_read(struct store *store, uint64_t revision, const char *tree,
		     struct base_record *ret)
{
	uint64_t id;

	int r = base_directory_find(store, revision, tree, &id)
			?: read_record(store, revision, id, ret);
	if (r < 0)
		return r == -ENOENT ? 0 : r;
	return 1;
}

int base_discards_read(struct store *store, uint64_t revision, const char *tree,
		       struct buffer *paths)
{
	uint64_t id;

	int r = base_directory_find(store, revision, tree, &id)
			?: read_file(store, revision, id, "discards", paths);
	return r == -ENOENT ? 0 : r;
}

static uint64_t stamp_file(uint64_t stamp, const struct buffer *dir, const char *name)
{
	char path[2 * PATH_MAX];
	struct stat st = { 0 };

	(void)snprintf(path, sizeof(path), "%s/%s", dir->data, name);
	(void)stat(path, &st);

	const int64_t facts[] = { (int64_t)st.st_ino, st.st_size, timespec_to_ns(st.st_ctim) };
	return checksum(facts, sizeof(facts), stamp);
}

uint64_t git_head_stamp(const char *tree, const char *branch)
{
	scoped_buffer own = { 0 }, common = { 0 };

	if (git_workspace_git_dir(tree, &own) <= 0 || git_workspace_repository(tree, &common) <= 0)
		return 0;

	uint64_t stamp = stamp_file(0, &own, "HEAD");
	stamp = stamp_file(stamp, &own, "logs/HEAD");
	stamp = stamp_file(stamp, &own, "reftable/tables.list");
	stamp = stamp_file(stamp, &common, "reftable/tables.list");
	stamp = stamp_file(stamp, &common, "packed-refs");
	return branch[0] ? stamp_file(stamp, &common, branch) : stamp;
}

/* The stamp is older than the commit, so a move that comes between them is looked at again. */
int git_head_read(const char *tree, struct git_head *ret)
{
	const struct git git = { tree };
	scoped_buffer line = { 0 };
	struct error err = { 0 };

	*ret = (struct git_head){ 0 };

	const uint64_t before = git_head_stamp(tree, "");
	if (before == 0 || git_ask(&git, &line, &err, "symbolic-ref", "-q", "HEAD") < 0)
		return 0;
	(void)snprintf(ret->branch, sizeof(ret->branch), "%s", line.data);
	ret->stamp = git_head_stamp(tree, ret->branch);
	if (git_ask(&git, &line, &err, "rev-parse", "-q", "--verify", "HEAD") < 0)
		return 0;
	oid_text_set(&ret->commit, line.data);
	if (git_head_stamp(tree, "") != before)
		ret->stamp = 0;
	return 1;
}

int base_record_check(const struct base_record *record, struct error *err)
{
	const struct git_head *head = &record->head;

	if (!head->commit.text[0] || git_head_stamp(record->tree, "") == 0 ||
	    git_head_stamp(record->tree, head->branch) == head->stamp ||
	    git_run(&(struct git){ record->tree }, &(struct git_io){ .status_max = 1 },
		    &(struct error){ 0 }, "cat-file", "-e", head->commit.text) != 1)
		return 0;
	error_because(err, "base_pruned");
	return error_set(err, ECANCELED,
			 "the session's work in '%s' starts from %.*s, which the host has pruned",
			 record->tree, BASE_SHOWN_DIGITS, head->commit.text);
}

/* A commit that the repository no longer has is in no history. */
int git_contains(const struct git *git, const char *commit, const char *ancestor, struct error *err)
{
	if (!ancestor[0] || strcmp(commit, ancestor) == 0)
		return 1;
	if (!commit[0])
		return 0;

	int r = git_run(git, &(struct git_io){ .status_max = 128 }, err, "merge-base",
			"--is-ancestor", ancestor, commit);
	return r < 0 ? r : r == 0;
}
