#include "policy/secrets/real.h"

#include "base/io.h"
#include "base/path.h"
#include "policy/load/resolve.h"
#include "policy/secrets/agents.h"
#include "policy/secrets/screen.h"
#include "policy/secrets/transcripts.h"

int real_screen(const struct policy *policy, enum home_kind syntax, int fd, struct buffer *text)
{
	const size_t limit = syntax == HOME_AGENT ? AGENT_FILE_BYTES_MAX : SCREEN_BYTES_MAX;
	scoped_buffer screened = { 0 };

	int r = lseek(fd, 0, SEEK_SET) < 0 ? negative_errno() : io_read_all(fd, limit, text);
	if (r == 0)
		r = screen_text(policy, syntax, text, &screened);
	if (r <= 0 && r != -EFBIG)
		return r;
	buffer_free(text);
	*text = screened;
	screened = (struct buffer){ 0 };
	return 1;
}

int real_read_screened(const struct policy *policy, const char *path, struct stat *ret_st,
		       struct buffer *text)
{
	const struct verdict verdict = policy_judge(policy, path);
	scoped_fd found_fd = verdict.screened ? path_open_stat(AT_FDCWD, path, ret_st) : -ENOENT;

	if (found_fd < 0 || !S_ISREG(ret_st->st_mode))
		return 0;

	scoped_fd fd = open(path_of_fd(found_fd).text, O_RDONLY | O_CLOEXEC);
	return fd < 0 ? 0 : real_screen(policy, verdict.kind, fd, text);
}

bool real_is_others_transcript(const struct policy *policy, const struct verdict *verdict,
			       const char *path)
{
	size_t length = verdict->transcripts_length;

	return length > 0 && path[length] &&
	       transcript_find_home(policy_terms(policy)->workspace, path, length, &length) !=
		       TRANSCRIPT_HERE;
}

bool real_is_kept_out(const struct policy *policy, const char *path)
{
	const struct verdict verdict = policy_judge(policy, path);
	scoped_buffer text = { 0 };
	struct stat st;

	if (verdict.route != ROUTE_HIDDEN && !verdict.screened)
		return real_is_others_transcript(policy, &verdict, path) && access(path, F_OK) == 0;

	scoped_fd found_fd = path_open_stat(AT_FDCWD, path, &st);
	if (found_fd < 0)
		return !path_leads_nowhere(found_fd);
	if (!verdict.screened || !S_ISREG(st.st_mode))
		return !verdict.screened;

	scoped_fd fd = open(path_of_fd(found_fd).text, O_RDONLY | O_CLOEXEC);
	return fd < 0 || real_screen(policy, verdict.kind, fd, &text) != 0;
}

bool policy_bars_commit(const struct policy *policy, const char *path, bool has_base)
{
	if (policy_judge_own(policy, path).route >= ROUTE_READ_ONLY)
		return true;
	return !has_base && real_is_kept_out(policy, path);
}

bool policy_bars_import(const struct policy *policy, const char *path)
{
	return policy_judge(policy, path).kind == HOME_SECRET ||
	       policy_bars_commit(policy, path, false);
}

static int read_visible_link(void *policy, const char *path, struct buffer *target)
{
	if (policy_route(policy, path) == ROUTE_HIDDEN)
		return policy_judge_own(policy, path).route == ROUTE_HIDDEN ? -EACCES : 0;
	return resolve_read_host_link(NULL, path, target);
}

int real_resolve(const struct policy *policy, const char *path, struct buffer *resolved)
{
	int r = resolve_with(&(struct link_reader){ read_visible_link, (void *)policy }, path,
			     resolved);

	return r == -EACCES ? 0 : r;
}
