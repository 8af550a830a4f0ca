#include "git/state/record.h"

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
	codec_field(&codec, record->holds);
	codec_field(&codec, record->keeps_pin);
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

/* Returns 1, or 0 if the layer has no such file. */
static int read_file(struct store *store, uint64_t revision, const char *name, struct buffer *bytes)
{
	const char *const names[] = { BASE_PARENT, BASE_DIRECTORY, name };
	struct entry_row entry = { .child = ROOT_NODE_ID };
	scoped_body *body = NULL;
	struct node_row node;

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		int r = store_get_entry(store, revision, entry.child, names[i], &entry);
		if (r < 0 || entry.child == 0)
			return r == -ENOENT ? 0 : r;
	}

	int r = store_get_node(store, revision, entry.child, &node)
			?: body_open(store, node.body, &body);
	return r ?: body_read_all(body, GIT_FILE_BYTES_MAX, bytes) ?: 1;
}

int base_record_read(struct store *store, uint64_t revision, struct base_record *ret)
{
	scoped_buffer bytes = { 0 };

	int r = read_file(store, revision, "record", &bytes);
	return r <= 0 ? r : base_record_decode(&bytes, ret) ?: 1;
}

int base_discards_read(struct store *store, uint64_t revision, struct buffer *paths)
{
	int r = read_file(store, revision, "discards", paths);

	return r < 0 ? r : 0;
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

uint64_t git_head_stamp(const char *workspace, const char *branch)
{
	scoped_buffer own = { 0 }, common = { 0 };

	if (git_workspace_git_dir(workspace, &own) <= 0 ||
	    git_workspace_repository(workspace, &common) <= 0)
		return 0;

	uint64_t stamp = stamp_file(0, &own, "HEAD");
	stamp = stamp_file(stamp, &own, "logs/HEAD");
	stamp = stamp_file(stamp, &own, "reftable/tables.list");
	stamp = stamp_file(stamp, &common, "reftable/tables.list");
	stamp = stamp_file(stamp, &common, "packed-refs");
	return branch[0] ? stamp_file(stamp, &common, branch) : stamp;
}

/* The stamp is older than the commit, so a move that comes between them is looked at again. */
int git_head_read(const char *workspace, struct git_head *ret)
{
	const struct git git = { workspace };
	scoped_buffer line = { 0 };
	struct error err = { 0 };

	*ret = (struct git_head){ 0 };

	const uint64_t before = git_head_stamp(workspace, "");
	if (before == 0 || git_ask(&git, &line, &err, "symbolic-ref", "-q", "HEAD") < 0)
		return 0;
	(void)snprintf(ret->branch, sizeof(ret->branch), "%s", line.data);
	ret->stamp = git_head_stamp(workspace, ret->branch);
	if (git_ask(&git, &line, &err, "rev-parse", "-q", "--verify", "HEAD") < 0)
		return 0;
	oid_text_set(&ret->commit, line.data);
	if (git_head_stamp(workspace, "") != before)
		ret->stamp = 0;
	return 1;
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
