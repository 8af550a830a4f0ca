/*
 * Which of a workspace's conversations are this session's.
 *
 * An agent resumes the latest conversation, so two attempts at a task would take each other's. A
 * session therefore claims the transcripts that it writes to on the host. Others add to those only
 * in their layers, and stop seeing them once they have a conversation of their own.
 *
 * A claim is a symlink in the store, named by the hash of its path. It leads to a file in the
 * session's directory, and so lapses when the session is discarded.
 */
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <xxhash.h>

#include "base/array.h"
#include "base/tree.h"
#include "policy/secrets/transcripts.h"
#include "session/daemon/guard_state.h"
#include "session/state/files.h"

#define CLAIMS_DIR "transcripts"
#define SIGN_PREFIX "conversing-"

enum claimant {
	CLAIMED_BY_NONE,
	CLAIMED_BY_ME,
	CLAIMED_BY_ANOTHER,
};

struct claim {
	char path[sizeof(CLAIMS_DIR "/") + 32];
	char target[sizeof("../" LIVE_DIR "//" SIGN_PREFIX) + SESSION_NAME_MAX + SESSION_ID_LENGTH];
};

static struct claim claim_for(const struct session *session, const char *path, size_t length)
{
	const XXH128_hash_t hash = XXH3_128bits(path, length);
	struct claim claim = { 0 };

	(void)snprintf(claim.path, sizeof(claim.path), CLAIMS_DIR "/%016" PRIx64 "%016" PRIx64,
		       (uint64_t)hash.high64, (uint64_t)hash.low64);
	(void)snprintf(claim.target, sizeof(claim.target), "../" LIVE_DIR "/%s/" SIGN_PREFIX "%s",
		       session->name, session->id);
	return claim;
}

static const char *sign_of(const struct claim *claim)
{
	return strrchr(claim->target, '/') + 1;
}

static enum claimant find_claimant(const struct session *session, const struct claim *claim)
{
	char target[sizeof(claim->target)] = "";

	if (faccessat(session->home_fd, claim->path, F_OK, 0) < 0 ||
	    readlinkat(session->home_fd, claim->path, target, sizeof(target) - 1) < 0)
		return CLAIMED_BY_NONE;
	return strcmp(target, claim->target) == 0 ? CLAIMED_BY_ME : CLAIMED_BY_ANOTHER;
}

/* A project's folder, and its marks, serve all of the workspace's sessions. */
static bool is_conversation(const char *path)
{
	struct stat st;

	return strrchr(path, '/')[1] != '.' && lstat(path, &st) == 0 && S_ISREG(st.st_mode);
}

static bool was_made(const struct guard *guard, const char *path)
{
	const uint64_t hash = XXH3_64bits(path, strlen(path));

	for (size_t i = 0; i < guard->made_count && i < ARRAY_SIZE(guard->made); i++)
		if (guard->made[i] == hash)
			return true;
	return false;
}

static enum transcript_use judge_by_claims(const struct session *session, const char *path,
					   size_t dir_length)
{
	size_t length;
	const enum transcript_home home =
		transcript_find_home(session->workspace, path, dir_length, &length);
	const struct claim folder = claim_for(session, path, length);
	const struct claim file = claim_for(session, path, strlen(path));

	if (home == TRANSCRIPT_ELSEWHERE ||
	    (home == TRANSCRIPT_UNMARKED && find_claimant(session, &folder) != CLAIMED_BY_ME))
		return TRANSCRIPT_FOREIGN;
	if (find_claimant(session, &file) != CLAIMED_BY_ANOTHER || !is_conversation(path))
		return TRANSCRIPT_OWN;
	return faccessat(session->dir_fd, sign_of(&file), F_OK, 0) == 0 ? TRANSCRIPT_FOREIGN
									: TRANSCRIPT_BORROWED;
}

enum transcript_use guard_judge_transcript(void *context, const char *path, size_t dir_length)
{
	const struct guard *guard = context;
	const enum transcript_use use = judge_by_claims(guard->daemon->session, path, dir_length);

	return use == TRANSCRIPT_OWN && was_made(guard, path) ? TRANSCRIPT_MADE : use;
}

void guard_claim_transcript(struct guard *guard, const char *path, size_t dir_length, bool on_host)
{
	const struct session *session = guard->daemon->session;
	const struct claim claim = claim_for(session, path, strlen(path));

	if (!on_host && judge_by_claims(session, path, dir_length) != TRANSCRIPT_BORROWED)
		return;
	if (on_host && access(path, F_OK) < 0)
		guard->made[guard->made_count++ % ARRAY_SIZE(guard->made)] =
			XXH3_64bits(path, strlen(path));
	if (on_host && find_claimant(session, &claim) == CLAIMED_BY_NONE) {
		(void)mkdirat(session->home_fd, CLAIMS_DIR, 0700);
		(void)unlinkat(session->home_fd, claim.path, 0);
		if (symlinkat(claim.target, session->home_fd, claim.path) < 0)
			return;
	}
	(void)mknodat(session->dir_fd, sign_of(&claim), S_IFREG | 0600, 0);
}

struct claim_check {
	struct claim own;
	bool mends, has_found;
};

/* Ids are random, so no other session's target is one byte away from this one's. */
static int check_claim(const struct tree_entry *entry, void *context)
{
	struct claim_check *check = context;
	const char *own = check->own.target;
	char target[sizeof(check->own.target)] = "";
	size_t changed = 0;

	if (readlinkat(entry->dir_fd, entry->name, target, sizeof(target) - 1) < 0)
		return TREE_SKIP;
	for (size_t at = 0; at < sizeof(target); at++)
		changed += target[at] != own[at];
	check->has_found |= changed == 1;
	if (changed == 1 && check->mends &&
	    (unlinkat(entry->dir_fd, entry->name, 0) < 0 ||
	     symlinkat(own, entry->dir_fd, entry->name) < 0))
		return negative_errno();
	return 0;
}

int guard_check_claims(const struct session *session, bool mends)
{
	struct claim_check check = { claim_for(session, "", 0), mends };

	const int r = tree_walk(session->home_fd, CLAIMS_DIR, check_claim, &check);
	return r < 0 && r != -ENOENT ? r : check.has_found;
}
