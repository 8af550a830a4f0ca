/* But for inspect_objects(), all of this runs in the child, whose exit frees what it holds. */
#include "git/transfer/inspect.h"

#include <errno.h>
#include <git2.h>
#include <git2/sys/odb_backend.h>

#include "base/array.h"
#include "git/transfer/confine.h"
#include "git/transfer/hash.h"
#include "journal/changes/text/library.h"

/* Counting is for a status line. Verifying hashes about 100 MiB a second. */
#define COUNT_CPU_SECONDS 20
#define VERIFY_CPU_SECONDS 1800

/* libgit2 reads an object into memory whole, so of a larger one only the header is read. */
#define OBJECT_BYTES_MAX ((size_t)128 << 20)

/* How far back from the host's branch a session's is looked for, which bounds the time it takes. */
#define REWIND_COMMITS_MAX 1000

struct seen {
	git_oid oid;
	size_t walk; /* the last that came by */
	bool shallow;
	UT_hash_handle hh;
};

struct inspector {
	const struct inquiry *inquiry;
	struct findings *findings;
	git_odb *host, *session;
	git_repository *repository; /* the session's objects, with no configuration or refs */
	git_repository *host_repository;
	struct seen *seen;
	size_t walk;
	size_t stop_count; /* of the host's objects that this walk has come to */
	git_oid stop;	   /* the last of them */
	const struct seen **pending;
	size_t pending_count, pending_capacity;
};

/* Keeps the first verdict, and returns false. */
static bool fail(struct inspector *inspector, enum verdict verdict, const git_oid *oid)
{
	if (inspector->findings->verdict == VERDICT_SOUND) {
		inspector->findings->verdict = verdict;
		if (oid)
			memcpy(inspector->findings->culprit, oid->id, OID_SHA1_BYTES);
	}
	return false;
}

static git_oid to_libgit2(const struct oid *oid)
{
	git_oid converted;

	git_oid_fromraw(&converted, oid->bytes);
	return converted;
}

static struct seen *note(struct inspector *inspector, const git_oid *oid)
{
	struct seen *seen;

	HASH_FIND(hh, inspector->seen, oid, sizeof(*oid), seen);
	if (seen)
		return seen;

	seen = calloc(1, sizeof(*seen));
	if (!seen)
		return NULL;
	seen->oid = *oid;
	HASH_ADD(hh, inspector->seen, oid, sizeof(*oid), seen);
	if (seen->hh.tbl)
		return seen;
	free(seen);
	return NULL;
}

static bool host_has(const struct inspector *inspector, const git_oid *oid)
{
	return git_odb_exists_ext(inspector->host, oid, GIT_ODB_LOOKUP_NO_REFRESH) == 1;
}

static void start_walk(struct inspector *inspector)
{
	inspector->walk++;
	inspector->pending_count = 0;
	inspector->stop_count = 0;
}

/* Queues an object, unless this walk has come by it or the host has it. */
static bool reach(struct inspector *inspector, const git_oid *oid)
{
	struct seen *seen = note(inspector, oid);

	if (!seen || array_reserve(inspector->pending, inspector->pending_capacity,
				   inspector->pending_count + 1) < 0)
		return fail(inspector, VERDICT_FAILED, NULL);
	if (seen->walk == inspector->walk)
		return true;
	seen->walk = inspector->walk;
	if (host_has(inspector, oid)) {
		inspector->stop = *oid;
		inspector->stop_count++;
	} else {
		inspector->pending[inspector->pending_count++] = seen;
	}
	return true;
}

static bool reach_parents(struct inspector *inspector, const struct seen *seen,
			  const git_commit *commit)
{
	for (unsigned i = 0; !seen->shallow && i < git_commit_parentcount(commit); i++)
		if (!reach(inspector, git_commit_parent_id(commit, i)))
			return false;
	return true;
}

static bool reach_entries(struct inspector *inspector, const git_tree *tree)
{
	for (size_t i = 0; i < git_tree_entrycount(tree); i++) {
		const git_tree_entry *entry = git_tree_entry_byindex(tree, i);

		if (git_tree_entry_filemode(entry) != GIT_FILEMODE_COMMIT &&
		    !reach(inspector, git_tree_entry_id(entry)))
			return false;
	}
	return true;
}

/* Whether the walk met the host's history nowhere, or only at a commit that comes before `oid`. */
static bool stopped_short_of(const struct inspector *inspector, git_oid oid)
{
	for (unsigned i = 0; inspector->stop_count == 1 && i < REWIND_COMMITS_MAX; i++) {
		git_commit *commit;

		if (git_commit_lookup(&commit, inspector->host_repository, &oid) < 0)
			return false;

		const git_oid *parent = git_commit_parent_id(commit, 0);
		oid = parent ? *parent : (git_oid){ 0 };
		git_commit_free(commit);
		if (git_oid_equal(&oid, &inspector->stop))
			return true;
	}
	return inspector->stop_count == 0;
}

static void trace_history(struct inspector *inspector, const struct tip *tip,
			  struct tip_findings *found)
{
	git_oid start = to_libgit2(&tip->oid), ancestor = to_libgit2(&tip->ancestor);

	start_walk(inspector);
	for (reach(inspector, &start); inspector->pending_count > 0;) {
		const struct seen *seen = inspector->pending[--inspector->pending_count];
		git_commit *commit;

		if (git_commit_lookup(&commit, inspector->repository, &seen->oid) < 0)
			continue;
		found->commits++;
		reach_parents(inspector, seen, commit);
		git_commit_free(commit);
	}

	const struct seen *seen = tip->ancestor.size ? note(inspector, &ancestor) : NULL;
	found->descends = seen && seen->walk == inspector->walk;
	found->rewinds = seen && !found->descends && stopped_short_of(inspector, ancestor);
}

/* Queues all that the object refers to. */
static bool follow(struct inspector *inspector, const struct seen *seen)
{
	git_object_t type;
	git_object *object;
	size_t size;

	/* The host is asked again, for it may have repacked a moment ago. */
	if (git_odb_read_header(&size, &type, inspector->session, &seen->oid) < 0)
		return inspector->inquiry->partial ||
		       git_odb_exists(inspector->host, &seen->oid) == 1 ||
		       fail(inspector, VERDICT_MISSING, &seen->oid);
	if (type == GIT_OBJECT_BLOB)
		return true;
	if (git_object_lookup(&object, inspector->repository, &seen->oid, type) < 0)
		return fail(inspector, VERDICT_DAMAGED, &seen->oid);

	bool reached;
	if (type == GIT_OBJECT_COMMIT)
		reached = reach(inspector, git_commit_tree_id((git_commit *)object)) &&
			  reach_parents(inspector, seen, (git_commit *)object);
	else if (type == GIT_OBJECT_TREE)
		reached = reach_entries(inspector, (git_tree *)object);
	else
		reached = reach(inspector, git_tag_target_id((git_tag *)object));
	git_object_free(object);
	return reached;
}

static bool check_branch(struct inspector *inspector, const git_oid *oid)
{
	git_odb *odb = host_has(inspector, oid) ? inspector->host : inspector->session;
	git_object_t type;
	size_t size;

	if (git_odb_read_header(&size, &type, odb, oid) < 0)
		return fail(inspector, VERDICT_MISSING, oid);
	return type == GIT_OBJECT_COMMIT || fail(inspector, VERDICT_NO_COMMIT, oid);
}

/* Whether all is there that the tips of the kinds from `first` to `last` need. */
static bool check_complete(struct inspector *inspector, enum tip_kind first, enum tip_kind last)
{
	for (size_t i = 0; i < inspector->inquiry->tip_count; i++) {
		const struct tip *tip = &inspector->inquiry->tips[i];
		git_oid oid = to_libgit2(&tip->oid);

		if (tip->kind < first || tip->kind > last)
			continue;
		if ((tip->kind == TIP_BRANCH && !check_branch(inspector, &oid)) ||
		    !reach(inspector, &oid))
			return false;
		while (inspector->pending_count > 0)
			if (!follow(inspector, inspector->pending[--inspector->pending_count]))
				return false;
	}
	return true;
}

/* Looking an object up parses it, and checks that it hashes to its name. */
static int verify_object(const git_oid *oid, void *context)
{
	struct inspector *inspector = context;
	git_object *object = NULL;
	git_object_t type;
	size_t size;

	inspector->findings->has_new_objects |= !host_has(inspector, oid);
	if (git_odb_read_header(&size, &type, inspector->session, oid) < 0 ||
	    (size <= OBJECT_BYTES_MAX &&
	     git_object_lookup(&object, inspector->repository, oid, type) < 0)) {
		fail(inspector, VERDICT_DAMAGED, oid);
		return -1;
	}
	git_object_free(object);
	return 0;
}

static void verify(struct inspector *inspector)
{
	if (git_odb_foreach(inspector->session, verify_object, inspector) != 0) {
		fail(inspector, VERDICT_FAILED, NULL);
		return;
	}
	start_walk(inspector);
	if (!check_complete(inspector, TIP_BRANCH, TIP_STAGED))
		return;
	inspector->findings->logs_complete = check_complete(inspector, TIP_LOGGED, TIP_LOGGED);
	inspector->findings->verdict = VERDICT_SOUND;
}

static bool note_shallow_commits(struct inspector *inspector)
{
	const struct buffer *text = inspector->inquiry->shallow;
	struct oid oid;

	for (size_t at = 0; at < text->size; at += strcspn(text->data + at, "\n") + 1) {
		if (oid_parse(text->data + at, &oid) == 0)
			return false;

		git_oid converted = to_libgit2(&oid);
		struct seen *seen = note(inspector, &converted);
		if (!seen)
			return false;
		seen->shallow = true;
	}
	return true;
}

/* The session's backends are named one by one, so that no info/alternates is looked for. */
static bool open_objects(struct inspector *inspector)
{
	git_odb_backend *loose, *packs;

	return git_odb_open(&inspector->host, inspector->inquiry->host_objects) == 0 &&
	       git_repository_wrap_odb(&inspector->host_repository, inspector->host) == 0 &&
	       git_odb_new(&inspector->session) == 0 &&
	       git_odb_backend_loose(&loose, ".", -1, 0, 0, 0) == 0 &&
	       git_odb_add_backend(inspector->session, loose, 1) == 0 &&
	       git_odb_backend_pack(&packs, ".") == 0 &&
	       git_odb_add_backend(inspector->session, packs, 2) == 0 &&
	       git_repository_wrap_odb(&inspector->repository, inspector->session) == 0;
}

static void inspect(const void *input, void *result)
{
	const struct inquiry *inquiry = input;
	struct inspector inspector = { .inquiry = inquiry, .findings = result };

	if (!open_objects(&inspector) || !note_shallow_commits(&inspector)) {
		fail(&inspector, VERDICT_FAILED, NULL);
		return;
	}
	for (size_t i = 0; i < inquiry->tip_count; i++)
		if (inquiry->tips[i].kind == TIP_BRANCH || inquiry->tips[i].ancestor.size > 0)
			trace_history(&inspector, &inquiry->tips[i], &inspector.findings->tips[i]);
	if (inquiry->verify && inspector.findings->verdict == VERDICT_SOUND)
		verify(&inspector);
}

int inspect_objects(const struct inquiry *inquiry, struct findings **ret)
{
	size_t size = sizeof(struct findings) + inquiry->tip_count * sizeof(struct tip_findings);
	scoped_free struct findings *findings = calloc(1, size);
	if (!findings || library_start(&(struct error){ 0 }) < 0)
		return -ENOMEM;

	int r = confine_run(&(struct confined_job){
		.run = inspect,
		.input = inquiry,
		.result = findings,
		.result_size = size,
		.dir_fd = inquiry->objects_fd,
		.cpu_seconds = inquiry->verify ? VERIFY_CPU_SECONDS : COUNT_CPU_SECONDS,
	});
	if (r < 0)
		return r;
	*ret = take_ptr(findings);
	return 0;
}
