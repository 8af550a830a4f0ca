#include "session/api/history/check.h"

#include <inttypes.h>
#include <string.h>

#include "journal/commit/publish/commit_lock.h"
#include "journal/commit/publish/commits.h"
#include "journal/commit/publish/journal.h"
#include "journal/commit/publish/repositories.h"
#include "journal/commit/publish/undo_data.h"
#include "session/api/history/history.h"

static bool needs_journal(const struct history_entry *entry)
{
	return history_entry_is_published(entry) ||
	       (entry->action == HISTORY_DISCARD && !entry->whole_session);
}

static int check_entry(int home_fd, const struct history_entry *entry, struct error *err)
{
	scoped_buffer repositories = { 0 };
	scoped_script script = { 0 };
	scoped_fd fd = -1;

	if (entry->action == HISTORY_DAMAGED)
		return error_set(err, EBADMSG, "its description is damaged");
	if (history_open_entry(home_fd, entry->id, &fd, err) < 0)
		return error_result(err);

	struct journal journal = { fd };
	if (journal_read(&journal, &script, err) < 0)
		return error_result(err);
	if (needs_journal(entry) && journal.state != JOURNAL_SETTLED)
		return error_set(err, EBADMSG, "its journal is missing");
	if (history_entry_is_published(entry) && !script.is_kept &&
	    repositories_load(fd, &repositories, err) < 0)
		return error_result(err);
	return undo_data_check(fd, &script, err);
}

static int set_aside(int home_fd, uint64_t id, struct buffer *kept, struct error *err)
{
	const struct kept_name name = commits_kept_name();
	scoped_free char *home = NULL;
	scoped_fd commits_fd = -1;

	int r = commits_make(home_fd, COMMITS_DIR, &commits_fd);
	if (r < 0)
		return error_set(err, r, "make a directory in the store: %m");
	if (session_home_path(&home, err) < 0 ||
	    history_withdraw(home_fd, id, commits_fd, name.text, err) < 0)
		return error_result(err);
	return buffer_printf(kept, "%s/" COMMITS_DIR "/%s", home, name.text) < 0
		       ? error_no_memory(err)
		       : 0;
}

int api_check_history(const char *workspace, bool repair, history_problem_visitor *visit,
		      void *context, struct error *err)
{
	scoped_history history = { 0 };
	scoped_fd home_fd = -1, lock_fd = -1;

	int r = api_history(&(struct history_request){ workspace }, &history, err);
	if (r < 0 || history.count == 0)
		return r;
	if (session_open_home(&home_fd, err) < 0 || commit_lock_take(home_fd, &lock_fd, err) < 0)
		return error_result(err);

	for (const struct history_entry *entry = history.entries;
	     entry < history.entries + history.count; entry++) {
		struct error problem = { 0 };
		scoped_buffer kept = { 0 };

		r = check_entry(home_fd, entry, &problem);
		if (r == 0 || r == -ENOENT) /* undone since it was listed */
			continue;
		error_prefix(&problem, "entry %" PRIu64 " of the history", entry->id);
		if (r != -EBADMSG) {
			*err = problem;
			return r;
		}
		if (repair && set_aside(home_fd, entry->id, &kept, err) < 0)
			return error_result(err);
		r = visit(context, problem.message, kept.data);
		if (r < 0)
			return error_set(err, r, "report a problem: %m");
	}
	return 0;
}
