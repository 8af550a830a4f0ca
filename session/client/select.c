/* The workspace, and the session of it that a command means when it names none. */
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "base/path.h"
#include "journal/commit/publish/commits.h"
#include "journal/commit/publish/history.h"
#include "policy/policy.h"
#include "session/client/client.h"
#include "session/client/counts.h"

/* How many sessions a refusal names. */
#define SESSIONS_NAMED_MAX 10

bool session_is_inside(void)
{
	return access(POLICY_INSIDE_PATH, F_OK) == 0;
}

int session_require_outside(struct error *err)
{
	if (!session_is_inside())
		return 0;
	error_because(err, "inside_session");
	return error_set(err, EPERM, "this cannot be done from inside a session");
}

/* A repository has a .git with a HEAD, or a .git file that points to one. */
static bool is_git_top(struct buffer *path)
{
	size_t size = path->size;
	struct stat st;

	bool found = path_append(path, ".git") == 0 && stat(path->data, &st) == 0 &&
		     (S_ISREG(st.st_mode) ||
		      (path_append(path, "HEAD") == 0 && lstat(path->data, &st) == 0));
	buffer_truncate(path, size);
	return found;
}

/* Cuts the canonical `dir` down to the git top level at or above it, if there is one. */
static int cut_to_git_top(char *dir, struct error *err)
{
	scoped_buffer path = { 0 };

	if (buffer_add_string(&path, dir) < 0)
		return error_no_memory(err);
	while (!is_git_top(&path)) {
		size_t slash = (size_t)(strrchr(path.data, '/') - path.data);

		if (path.size == 1)
			return 0;
		buffer_truncate(&path, slash ? slash : 1);
	}
	dir[path.size] = '\0';
	return 0;
}

int session_find_workspace(const char *dir, char **ret, struct error *err)
{
	scoped_free char *path = dir ? realpath(dir, NULL) : getcwd(NULL, 0);
	struct stat st;

	if (!path && !dir)
		return error_set(err, errno, "find the current directory: %m");
	if (!path || (dir && stat(path, &st) < 0))
		return error_set(err, errno, "use '%s' as the workspace: %m", dir);
	if (dir && !S_ISDIR(st.st_mode))
		return error_set(err, ENOTDIR, "use '%s' as the workspace: %m", dir);
	if (!dir && cut_to_git_top(path, err) < 0)
		return error_result(err);
	*ret = take_ptr(path);
	return 0;
}

/* One that cannot be examined may have work, so it is never passed over for another. */
static bool is_pending(struct session *session)
{
	struct tally tally;
	struct session_state state;
	struct error ignored = { 0 };

	return session_get_state(session, &state, &ignored) < 0 || state.running ||
	       counts_get(session, NULL, &tally, &ignored) < 0 || tally.counts.workspace > 0;
}

/* A session gets its "commits" directory when it first writes to the host. */
bool session_is_spent(struct session *session)
{
	return !session->named && !session->discarded_ns &&
	       faccessat(session->dir_fd, COMMITS_DIR, F_OK, 0) == 0 && !is_pending(session);
}

void session_list_keep_pending(struct session_list *list, const struct session *other_than)
{
	size_t kept = 0;

	for (size_t i = 0; i < list->count; i++) {
		if (!(other_than && session_matches(list->items[i], other_than->id)) &&
		    is_pending(list->items[i]))
			list->items[kept++] = list->items[i];
		else
			session_close(list->items[i]);
	}
	list->count = kept;
}

int session_list_describe(const struct session_list *list, struct buffer *text)
{
	int r = 0;

	for (size_t i = 0; r == 0 && i < list->count && i < SESSIONS_NAMED_MAX; i++)
		r = buffer_printf(text, "%s%s", i ? ", " : "", list->items[i]->name);
	if (r == 0 && list->count > SESSIONS_NAMED_MAX)
		r = buffer_printf(text, " and %zu more", list->count - SESSIONS_NAMED_MAX);
	return r;
}

static int refuse_several(const struct session_list *list, struct error *err)
{
	scoped_buffer names = { 0 };

	if (session_list_describe(list, &names) < 0)
		return error_no_memory(err);
	return error_set(err, ENOTUNIQ, "this workspace has several sessions; choose with -s: %s",
			 names.data);
}

/*
 * For sessions of which none is pending. One that has been committed is spent, and stays only if
 * no other has been run in or committed since.
 */
static void pass_over_spent(struct session_list *list)
{
	const struct session *latest = NULL;
	scoped_history history = { 0 };
	int64_t latest_ns = 0;
	size_t kept = 0;

	if (list->count > 0)
		(void)history_load(list->items[0]->home_fd, &history, &(struct error){ 0 });
	for (size_t i = 0; i < list->count; i++) {
		const struct session *session = list->items[i];
		const int64_t committed_ns = history_last_commit_ns(&history, session->id);

		if (!latest || MAX(session->used_ns, committed_ns) > latest_ns) {
			latest = session;
			latest_ns = MAX(session->used_ns, committed_ns);
		}
	}
	for (size_t i = 0; i < list->count; i++) {
		if (list->items[i] == latest ||
		    history_last_commit_ns(&history, list->items[i]->id) == 0)
			list->items[kept++] = list->items[i];
		else
			session_close(list->items[i]);
	}
	list->count = kept;
}

/* The only session; or else the pending ones; or else, as a guess, those that are not spent. */
static int list_candidates(const char *workspace, struct session_list *list, bool *ret_guessed,
			   struct error *err)
{
	*ret_guessed = false;

	int r = session_list(SESSIONS_LIVE, workspace, list, err);
	if (r < 0 || list->count <= 1)
		return r;

	session_list_keep_pending(list, NULL);
	*ret_guessed = list->count != 1;
	if (list->count > 0)
		return 0;
	session_list_free(list);
	r = session_list(SESSIONS_LIVE, workspace, list, err);
	pass_over_spent(list);
	return r;
}

int session_select(const char *workspace, enum session_access access, struct session **ret,
		   bool *ret_guessed, struct error *err)
{
	scoped_session_list list = { 0 };

	int r = list_candidates(workspace, &list, ret_guessed, err);
	if (r < 0)
		return r;
	if (list.count == 0) {
		error_because(err, "no_session_here");
		return error_set(err, ENOENT, "there is no session in '%s'", workspace);
	}
	if (list.count > 1 && access == SESSION_WRITE)
		return refuse_several(&list, err);

	*ret = take_ptr(list.items[0]);
	return 0;
}
