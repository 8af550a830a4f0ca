/*
 * An agent keeps the user's answers among its settings, which stay in the layer. Trust in a folder
 * would also let that folder's hooks run on the host, so the answers are never written there. They
 * are kept in the store, and put into the layer of the workspace's next session.
 */
#include <inttypes.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <xxhash.h>

#include "base/codec.h"
#include "base/io.h"
#include "base/path.h"
#include "base/replace.h"
#include "base/text.h"
#include "base/tree.h"
#include "overlay/ops/ops.h"
#include "policy/secrets/agents.h"
#include "session/daemon/guard_state.h"

#define ANSWERS_DIR "answers"

/* One of an agent's files, as the session has it. */
struct session_file {
	struct overlay *overlay;
	struct node *dir, *node; /* the second is NULL if it does not exist */
	const char *name;
	struct buffer text;
};

static void file_close(struct session_file *file)
{
	if (file->node)
		overlay_forget(file->overlay, file->node, 1);
	if (file->dir)
		overlay_forget(file->overlay, file->dir, 1);
	buffer_free(&file->text);
}

static int file_read(struct session_file *file)
{
	char chunk[16384];
	ssize_t count;

	while ((count = overlay_read(file->overlay, file->node, chunk, sizeof(chunk),
				     file->text.size)) > 0)
		if (file->text.size > AGENT_FILE_BYTES_MAX ||
		    buffer_add(&file->text, chunk, (size_t)count) < 0)
			return -EFBIG;
	return (int)count;
}

/* Follows no symlink. */
static int file_open(struct session_file *file, const char *path)
{
	scoped_free char *names = strdup(path + 1);
	struct lookup_result found = { overlay_root(file->overlay), .st.st_mode = S_IFDIR };

	if (!names || buffer_add_string(&file->text, "") < 0)
		return -ENOMEM;
	file->name = strrchr(path, '/') + 1;
	for (char *rest = names; rest;) {
		if (!found.node || !S_ISDIR(found.st.st_mode))
			return -ENOENT;
		if (file->dir)
			overlay_forget(file->overlay, file->dir, 1);
		file->dir = found.node;
		file->node = NULL;

		int r = overlay_lookup(file->overlay, file->dir, strsep(&rest, "/"), &found);
		if (r < 0)
			return r;
		file->node = found.node;
	}
	if (!file->node)
		return 0;
	return S_ISREG(found.st.st_mode) ? file_read(file) : -EINVAL;
}

static int file_replace(struct session_file *file, const struct buffer *text)
{
	const struct maker maker = { getuid(), getgid() };
	const struct stat size = { .st_size = (off_t)text->size };
	struct lookup_result found;

	if (!file->node) {
		int r = overlay_make(file->overlay, file->dir, file->name, S_IFREG | 0600, NULL,
				     &maker, &found);
		if (r < 0)
			return r;
		file->node = found.node;
	}
	return overlay_write(file->overlay, file->node, text->data, text->size, 0, 0)
		       ?: overlay_setattr(file->overlay, file->node, SET_SIZE, &size, &found);
}

struct memo {
	char name[sizeof("0123456789abcdef-") + NAME_MAX];
	struct buffer text;
};

static void memo_free(struct memo *memo)
{
	buffer_free(&memo->text);
}

/* Leaves the text empty if there is none, or if it is damaged, which is -EBADMSG. */
static int memo_load(int dir_fd, const char *name, struct buffer *text)
{
	scoped_fd fd = dir_fd < 0 ? dir_fd : path_open(dir_fd, name, O_RDONLY, 0);

	int r = fd < 0 ? fd : io_read_all(fd, AGENT_FILE_BYTES_MAX, text);
	if (r == 0 && (text->size <= sizeof(uint64_t) ||
		       !checksum_follows(text->data, text->size - sizeof(uint64_t), 0)))
		r = -EBADMSG;
	if (r == 0)
		buffer_truncate(text, text->size - sizeof(uint64_t));
	else
		buffer_free(text);
	return r;
}

static void memo_read(const struct session *session, const struct agent_file *kind,
		      struct memo *memo)
{
	(void)snprintf(memo->name, sizeof(memo->name), "%016" PRIx64 "-%s",
		       (uint64_t)XXH3_64bits(session->workspace, strlen(session->workspace)),
		       kind->agent);

	scoped_fd dir_fd = path_open(session->home_fd, ANSWERS_DIR, O_PATH | O_DIRECTORY, 0);
	(void)memo_load(dir_fd, memo->name, &memo->text);
}

static void recall(struct daemon *daemon, const struct agent_file *kind, const char *path)
{
	scoped(file_close) struct session_file file = { daemon->overlay };
	scoped(memo_free) struct memo memo = { 0 };
	scoped_buffer text = { 0 };

	memo_read(daemon->session, kind, &memo);
	if (memo.text.size > 0 && policy_judge_own(daemon->policy, path).route == ROUTE_LAYER &&
	    file_open(&file, path) == 0 &&
	    agent_add_answers(kind, daemon->session->workspace, file.text.data, memo.text.data,
			      &text) > 0)
		(void)file_replace(&file, &text);
}

static void remember(struct daemon *daemon, const struct agent_file *kind, const char *path)
{
	const struct session *session = daemon->session;
	scoped(file_close) struct session_file file = { daemon->overlay };
	scoped(memo_free) struct memo memo = { 0 };
	scoped_buffer answers = { 0 };

	memo_read(session, kind, &memo);
	if (policy_route(daemon->policy, path) == ROUTE_HIDDEN || file_open(&file, path) < 0 ||
	    agent_find_answers(kind, session->workspace, file.text.data, &answers) < 0 ||
	    answers.size == 0 || strcmp(answers.data, memo.text.data ?: "") == 0 ||
	    buffer_add(&answers, &(uint64_t){ 0 }, sizeof(uint64_t)) < 0)
		return;
	checksum_append(answers.data, answers.size - sizeof(uint64_t), 0);
	(void)mkdirat(session->home_fd, ANSWERS_DIR, 0700);

	scoped_fd dir_fd = path_open(session->home_fd, ANSWERS_DIR, O_RDONLY | O_DIRECTORY, 0);
	if (dir_fd >= 0)
		(void)replace_file(dir_fd, memo.name, answers.data, answers.size);
}

static void visit_files(struct daemon *daemon,
			void (*visit)(struct daemon *, const struct agent_file *, const char *path))
{
	settings_each(policy_settings(daemon->policy), setting) {
		const struct agent_file *kind = agent_file_of_answers(setting);

		if (kind)
			visit(daemon, kind, setting->value);
	}
}

void guard_recall_answers(struct daemon *daemon)
{
	visit_files(daemon, recall);
}

void guard_remember_answers(struct daemon *daemon)
{
	visit_files(daemon, remember);
}

struct memo_check {
	bool removes, has_found;
};

static int check_memo(const struct tree_entry *entry, void *context)
{
	struct memo_check *check = context;
	scoped_buffer text = { 0 };

	if (ends_with(entry->name, ".new") ||
	    memo_load(entry->dir_fd, entry->name, &text) != -EBADMSG)
		return TREE_SKIP;
	check->has_found = true;
	return check->removes && unlinkat(entry->dir_fd, entry->name, 0) < 0 ? negative_errno() : 0;
}

int guard_check_answers(const struct session *session, bool removes)
{
	struct memo_check check = { removes };

	const int r = tree_walk(session->home_fd, ANSWERS_DIR, check_memo, &check);
	return r < 0 && r != -ENOENT ? r : check.has_found;
}
