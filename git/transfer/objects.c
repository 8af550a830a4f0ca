/* Objects only ever join the host's (G2), once they are known to be sound and complete (G3). */
#include "base/path.h"
#include "base/tree.h"
#include "git/config/config.h"
#include "git/format/host.h"
#include "git/transfer/transfer.h"
#include "journal/changes/content.h"

#define OBJECTS "objects/"
#define PACKS "objects/pack/"

/* For counting commits, a loose object that is larger than this is taken to be none. */
#define LOOSE_COMMIT_BYTES_MAX ((uint64_t)64 << 10)

struct traits {
	bool other_hash, partial;
};

static bool has_suffix(const char *path, const char *suffix)
{
	return strcmp(strrchr(path, '.') ?: "", suffix) == 0;
}

/* The step of a file that the session has in objects/, or NULL. */
static struct step *object_step(const struct transfer *transfer, const struct change *record)
{
	return S_ISREG(record->after.mode) ? transfer_step(transfer, record, GIT_OBJECT) : NULL;
}

static int note_trait(const char *key, const char *value, void *context)
{
	struct traits *traits = context;

	if (strcmp(key, "extensions.objectformat") == 0)
		traits->other_hash = strcasecmp(value, "sha1") != 0;
	if (strcmp(key, "extensions.partialclone") == 0 ||
	    (has_suffix(key, ".promisor") && strcmp(value, "false") != 0))
		traits->partial = true;
	return 0;
}

/* From the host's configuration, which the session cannot bend. */
static int read_traits(const struct transfer *transfer, struct traits *traits)
{
	scoped_buffer config = { 0 };

	int r = repository_read(transfer->repository, VERSION_HOST, "config", &config);
	if (r == 0)
		r = git_config_parse(&config, note_trait, traits);
	return r == -ENOENT || r == -EBADMSG ? 0 : r;
}

static int copy_object(const struct transfer *transfer, const struct change *record, int dir_fd)
{
	const char *whole = repository_path(transfer->repository, record);
	const char *path = whole + strlen(OBJECTS), *slash = strchr(path, '/');
	struct fingerprint host;

	if (!slash || strchr(slash + 1, '/'))
		return -EBADMSG;
	if (transfer->options->purpose == GIT_TO_SHOW &&
	    record->after.size > LOOSE_COMMIT_BYTES_MAX &&
	    strncmp(whole, PACKS, strlen(PACKS)) != 0)
		return 0;

	int r = git_host_stat(transfer->repository->host_fd, whole, &host);
	if (r < 0 || host.mode != 0)
		return r;

	scoped_free char *directory = strndup(path, (size_t)(slash - path));
	if (!directory || (mkdirat(dir_fd, directory, 0700) < 0 && errno != EEXIST))
		return negative_errno();
	scoped_fd fd = path_open(dir_fd, path, O_WRONLY | O_CREAT | O_EXCL, 0600);
	return fd < 0 ? fd : content_copy_to_file(transfer->repository->list, &record->after, fd);
}

/* libgit2 needs files, and the layer has none. */
static int inspect_copies(struct transfer *transfer, const char *scratch, struct inquiry *inquiry,
			  struct findings **ret)
{
	const struct repository *repository = transfer->repository;

	if (mkdirat(transfer->options->scratch_fd, scratch, 0700) < 0)
		return negative_errno();
	scoped_fd fd = path_open(transfer->options->scratch_fd, scratch, O_PATH | O_DIRECTORY, 0);
	if (fd < 0)
		return fd;

	for (size_t i = 0; i < repository->count; i++) {
		const struct change *record = repository->records[i];
		int r = object_step(transfer, record) ? copy_object(transfer, record, fd) : 0;

		if (r == -EBADMSG)
			return transfer_refuse_damaged(transfer,
						       repository_path(repository, record));
		if (r < 0)
			return r;
	}
	inquiry->objects_fd = fd;
	return inspect_objects(inquiry, ret);
}

static int inspect(struct transfer *transfer, const struct traits *traits, struct findings **ret)
{
	scoped_buffer host_objects = { 0 };
	scoped_buffer shallow = { 0 };
	char scratch[sizeof("git-2147483647")];

	int r = repository_read(transfer->repository, VERSION_SESSION, "shallow", &shallow);
	if (r == 0 || r == -ENOENT)
		r = transfer_locate(transfer, "objects", &host_objects);
	if (r < 0)
		return r;

	struct inquiry inquiry = {
		.host_objects = host_objects.data,
		.shallow = &shallow,
		.partial = traits->partial,
		.verify = transfer->options->purpose == GIT_TO_COMMIT,
		.tips = transfer->tips,
		.tip_count = transfer->tip_count,
	};
	(void)snprintf(scratch, sizeof(scratch), "git-%d", getpid());
	r = tree_remove(transfer->options->scratch_fd, scratch); /* left by a crash */
	if (r < 0)
		return r;
	r = inspect_copies(transfer, scratch, &inquiry, ret);
	(void)tree_remove(transfer->options->scratch_fd, scratch);
	return r;
}

static int judge(struct transfer *transfer, const struct findings *findings)
{
	struct oid culprit = oid_from_bytes(findings->culprit, sizeof(findings->culprit));
	const char *advice = "run 'git fsck' inside the session, or commit only the files with "
			     "--exclude .git";
	const char *fault;

	switch (findings->verdict) {
	case VERDICT_SOUND:
		transfer->logs_complete = findings->logs_complete;
		transfer->has_new_objects = findings->has_new_objects;
		return 0;
	case VERDICT_MISSING:
		fault = "is on neither side";
		advice = "if the session came from another clone, fetch what it started from; or "
			 "commit only the files with --exclude .git";
		break;
	case VERDICT_DAMAGED:
		fault = "is damaged";
		break;
	case VERDICT_NO_COMMIT:
		fault = "is on a branch, and is no commit";
		break;
	default:
		return transfer_refuse_damaged(transfer, "objects");
	}
	return transfer_refuse(transfer, advice, "'%s' would be left broken: object %s %s",
			       transfer->repository->root->path, oid_format(&culprit).text, fault);
}

static bool has_objects(const struct transfer *transfer)
{
	for (size_t i = 0; i < transfer->repository->count; i++)
		if (object_step(transfer, transfer->repository->records[i]))
			return true;
	return false;
}

/* libgit2 would judge a longer name by its first 20 bytes. */
static int refuse_other_hashes(struct transfer *transfer)
{
	struct oid oid;

	for (const struct ref *ref = transfer->refs.table; ref; ref = ref->hh.next)
		if (ref_is_changed(ref) && ref_oid(ref, VERSION_SESSION, &oid) &&
		    oid.size != OID_SHA1_BYTES)
			return transfer_refuse_damaged(transfer, ref->name);
	return 0;
}

int objects_inspect(struct transfer *transfer)
{
	bool committing = transfer->options->purpose == GIT_TO_COMMIT;
	scoped_free struct findings *findings = NULL;
	struct traits traits = { 0 };

	if (transfer->tip_count == 0 && !(committing && has_objects(transfer)))
		return 0;
	int r = read_traits(transfer, &traits);
	if (r < 0 || traits.other_hash)
		return r;

	r = refuse_other_hashes(transfer) ?: inspect(transfer, &traits, &findings);
	if (!committing && (r == -ECHILD || r == -ENOSPC || r == -EDQUOT))
		return 0; /* a listing does without the counts */
	if (r == -ECHILD)
		return transfer_refuse_damaged(transfer, "objects");
	if (r != 0)
		return r;

	branches_take_findings(transfer, findings);
	return committing ? judge(transfer, findings) : 0;
}

static int publish_object(struct transfer *transfer, struct step *step)
{
	const struct change *record = step->change;
	int order = has_suffix(record->path, ".idx") ? ORDER_PACK_INDEXES : ORDER_OBJECTS;
	struct fingerprint host;

	int provided = transfer_provide_directory(transfer, record->parent, ORDER_OBJECTS);
	if (provided < 0)
		return provided;
	int r = git_host_stat(transfer->repository->host_fd,
			      repository_path(transfer->repository, record), &host);
	if (r < 0 || host.mode != 0)
		return r;
	if (provided && record->kind == CHANGE_ADDED)
		return transfer_apply(transfer, step, order);

	/* `git gc` on the host has removed the directory, or the object that this one replaced. */
	step->fate = FATE_APPLY;
	step->order = order;
	return plan_redirect(step, record->path, &host);
}

int objects_publish(struct transfer *transfer)
{
	const struct repository *repository = transfer->repository;
	int r = 0;

	for (size_t i = 0; r >= 0 && i < repository->count; i++) {
		const struct change *record = repository->records[i];
		struct step *step = object_step(transfer, record);

		if (step && transfer->has_new_objects)
			r = publish_object(transfer, step);
		else if (S_ISDIR(record->after.mode) &&
			 repository_role(repository, record) == GIT_OBJECT)
			r = transfer_provide_directory(transfer, record, ORDER_OBJECTS);
	}
	return r < 0 ? r : 0;
}
