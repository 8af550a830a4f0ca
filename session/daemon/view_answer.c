#include "session/daemon/view_answer.h"

#include <string.h>
#include <sys/param.h>

#include "base/array.h"
#include "base/codec.h"
#include "base/path.h"
#include "git/base/base.h"
#include "overlay/hooks.h"
#include "overlay/ops/ops.h"
#include "policy/audit/audit.h"
#include "policy/policy.h"
#include "session/daemon/base.h"

/* The overlay is locked while it lists, so the session gets its turn between batches. */
#define BATCH_NAMES 256

static void code_stat(struct codec *codec, struct stat *st)
{
	struct timespec *const times[] = { &st->st_atim, &st->st_mtim, &st->st_ctim };

	codec_field(codec, st->st_ino);
	codec_field(codec, st->st_mode);
	codec_field(codec, st->st_nlink);
	codec_field(codec, st->st_size);
	codec_field(codec, st->st_blocks);
	for (size_t i = 0; i < ARRAY_SIZE(times); i++) {
		codec_field(codec, times[i]->tv_sec);
		codec_field(codec, times[i]->tv_nsec);
	}
}

static void add_stat(struct fields *reply, struct stat st)
{
	scoped_buffer bytes = { 0 };
	struct codec codec = codec_writer(&bytes);

	code_stat(&codec, &st);
	reply->incomplete |= codec_end(&codec) < 0;
	fields_add_bytes(reply, "stat", bytes.data, bytes.size);
}

bool view_next_stat(const struct fields *reply, struct field *field, struct stat *ret)
{
	if (!fields_next(reply, "stat", field))
		return false;

	struct codec codec = codec_reader(field->value, field->size);
	*ret = (struct stat){ 0 };
	code_stat(&codec, ret);
	return codec_end(&codec) == 0;
}

static int answer_stat(struct overlay *overlay, const struct lookup_result *file,
		       struct fields *reply)
{
	scoped_buffer target = { 0 };

	add_stat(reply, file->st);
	if (!S_ISLNK(file->st.st_mode))
		return 0;

	int r = overlay_readlink(overlay, file->node, &target);
	fields_add_string(reply, "target", target.data);
	return r;
}

struct batch_of_names {
	struct fields *reply;
	uint64_t position;
	struct node *nodes[BATCH_NAMES];
	size_t count;
	bool full;
};

static bool add_name(void *context, const char *name, const struct lookup_result *entry,
		     uint64_t next)
{
	struct batch_of_names *batch = context;

	if (batch->full)
		return false;
	batch->position = next;
	if (entry->node) {
		fields_add_string(batch->reply, "name", name);
		add_stat(batch->reply, entry->st);
		batch->nodes[batch->count++] = entry->node;
		batch->full = batch->count == BATCH_NAMES;
	}
	return true;
}

static int answer_list(struct overlay *overlay, const struct lookup_result *dir,
		       struct fields *reply)
{
	if (!S_ISDIR(dir->st.st_mode))
		return -ENOTDIR;

	for (uint64_t position = 0;;) {
		struct batch_of_names batch = { reply, position };

		int r = overlay_list(overlay, dir->node, position,
				     &(struct lister){ add_name, &batch, BATCH_NAMES });
		for (size_t i = 0; i < batch.count; i++)
			overlay_forget(overlay, batch.nodes[i], 1);
		if (r < 0 || batch.position == position)
			return r;
		position = batch.position;
	}
}

static int answer_read(struct overlay *overlay, const struct lookup_result *file,
		       const struct fields *question, struct fields *reply)
{
	size_t size = MIN(fields_number(question, "size"), VIEW_READ_BYTES_MAX);
	uint64_t offset = fields_number(question, "offset");

	if (file->st.st_ino != fields_number(question, "ino") || !S_ISREG(file->st.st_mode))
		return -ESTALE;
	if (offset > INT64_MAX - size)
		return -EINVAL;

	scoped_free char *data = malloc(size + 1);
	ssize_t count = data ? overlay_read(overlay, file->node, data, size, offset) : -ENOMEM;
	if (count < 0)
		return (int)count;
	fields_add_bytes(reply, "data", data, (size_t)count);
	return 0;
}

static int answer_about(struct overlay *overlay, const struct lookup_result *file,
			const struct fields *question, struct fields *reply)
{
	const char *kind = fields_string(question, "question") ?: "";

	if (strcmp(kind, "stat") == 0)
		return answer_stat(overlay, file, reply);
	if (strcmp(kind, "list") == 0)
		return answer_list(overlay, file, reply);
	if (strcmp(kind, "read") == 0)
		return answer_read(overlay, file, question, reply);
	return -EOPNOTSUPP;
}

/* The overlay relies on its caller to look only into directories, and only for plain names. */
static int find(struct overlay *overlay, const char *path, struct lookup_result *ret)
{
	scoped_free char *names = strdup(path);
	char *rest = NULL;

	int r = names ? overlay_getattr(overlay, overlay_root(overlay), ret) : -ENOMEM;
	for (const char *name; r == 0 && (name = strtok_r(rest ? NULL : names, "/", &rest));) {
		struct node *dir = ret->node;

		if (!S_ISDIR(ret->st.st_mode))
			r = -ENOTDIR;
		else
			r = path_is_name(name) ? overlay_lookup(overlay, dir, name, ret) : -ENOENT;
		overlay_forget(overlay, dir, 1);
		if (r == 0 && !ret->node)
			r = -ENOENT;
	}
	return r;
}

int view_answer(struct overlay *overlay, const struct fields *question, struct fields *reply,
		struct error *err)
{
	const char *path = fields_string(question, "path");
	struct lookup_result file;

	if (!path)
		return error_set(err, EPROTO, "the request 'view' names no path");

	overlay_set_caller(CALLER_READER); /* VIEW2 */
	int r = find(overlay, path, &file);
	if (r == 0) {
		r = answer_about(overlay, &file, question, reply);
		overlay_forget(overlay, file.node, 1);
	}
	overlay_set_caller(CALLER_SESSION);

	if (r == -ESTALE)
		return error_set(err, r, "'%s' was replaced while it was being read", path);
	if (r < 0)
		return error_set(err, r, "read '%s' in the session: %m", path);
	return reply->incomplete ? error_no_memory(err) : 0;
}

static int handle_view(const struct daemon_call *call, struct error *err)
{
	const struct fields *question = &call->request->fields;
	struct overlay *overlay = call->daemon->overlay;

	if (git_base_catch_up_to_read(overlay, err) < 0)
		return error_result(err);
	if (strcmp(fields_string(question, "question") ?: "", "substitutes") == 0)
		return base_add_substitutes(overlay, &call->reply->fields, err);
	return view_answer(overlay, question, &call->reply->fields, err);
}

static void note_refusal(void *context, maybe_unused enum overlay_access access, const char *path)
{
	const struct daemon *daemon = context;

	audit_record(daemon->audit,
		     &(struct audit_event){ AUDIT_REFUSAL, path, "read",
					    policy_judge(daemon->policy, path).rule->text });
}

/* Where there is a sandbox, the guard logs refusals. */
static int prepare(struct daemon *daemon, maybe_unused void **ret_state,
		   maybe_unused struct error *err)
{
	if (!daemon->sandbox && daemon->audit)
		overlay_set_hooks(daemon->overlay, &(struct overlay_hooks){ .refused = note_refusal,
									    .context = daemon });
	return 0;
}

const struct daemon_service view_service = {
	.without_sandbox = true,
	.prepare = prepare,
	.requests = (const struct daemon_request[]){ { "view", handle_view }, { 0 } },
};
