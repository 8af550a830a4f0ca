/*
 * All of the session's objects are fetched, and not only those that its refs lead to: a git that
 * is still running there may be about to refer to the rest.
 */
#include "base/io.h"
#include "base/path.h"

#include "git/transfer/transfer.h"
#include "journal/changes/content.h"

/* Faults that old commits of well-known projects have, and that harm nobody. */
#define STRICT_BUT_FOR_HISTORY                                                                     \
	"--strict=zeroPaddedFilemode=ignore,badTimezone=ignore,missingSpaceBeforeDate=ignore,"     \
	"missingEmail=ignore,badEmail=ignore,missingNameBeforeEmail=ignore,zeroPaddedDate=ignore," \
	"missingTaggerEntry=ignore"

struct haul {
	size_t files;
	bool is_promised; /* some came from a promisor remote, and may lack what they refer to */
};

static int copy_object(const struct transfer *transfer, const struct change *record,
		       struct haul *haul)
{
	const struct repository *repository = transfer->repository;
	const char *path = repository_path(repository, record);
	struct fingerprint host;

	/* One that was written again is no change, though the host may have pruned its own. */
	if ((record->kind == CHANGE_NONE && !record->after.stored) ||
	    !S_ISREG(record->after.mode) || git_role_of(path) != GIT_OBJECT)
		return 0;
	int r = git_host_stat(repository->host_fd, path, &host);
	if (r < 0 || host.mode != 0)
		return r;

	haul->files++;
	haul->is_promised |= strcmp(strrchr(path, '.') ?: "", ".promisor") == 0;
	scoped_fd fd = scratch_create(transfer->replicas[VERSION_SESSION].fd, path);
	return fd < 0 ? fd : content_copy_to_file(repository->list, &record->after, fd);
}

static bool is_empty_pack(int fd)
{
	uint32_t header[3]; /* its signature, its version, and how many objects it has */

	return io_read_at(fd, header, sizeof(header), 0) == sizeof(header) && header[2] == 0;
}

static int send_pack(struct transfer *transfer, const struct buffer *names, const struct haul *haul)
{
	const bool is_partial = transfer->shop.is_partial;

	scoped_fd fd = scratch_create(transfer->shop.scratch.fd, "pack");
	if (fd < 0)
		return fd;
	int r = git_run(&transfer->replicas[VERSION_SESSION].git,
			(&(struct git_io){ names, .output_fd = fd }), transfer->err, "pack-objects",
			"-q", "--local", "--stdout", "--delta-base-offset", "--window=0");
	if (r < 0 || is_empty_pack(fd))
		return r;
	if (lseek(fd, 0, SEEK_SET) < 0)
		return negative_errno();
	return git_run(transfer_git(transfer), &(struct git_io){ .input_fd = fd }, transfer->err,
		       "index-pack", "--stdin",
		       is_partial ? "--fsck-objects" : STRICT_BUT_FOR_HISTORY,
		       is_partial && haul->is_promised ? "--promisor" : NULL);
}

int objects_fetch(struct transfer *transfer)
{
	const struct replica *session = &transfer->replicas[VERSION_SESSION];
	scoped_buffer names = { 0 };
	scoped_string_list doubtful = { 0 };
	struct haul haul = { 0 };

	int r = shallow_widen(transfer, &doubtful);
	for (size_t i = 0; r == 0 && i < transfer->repository->count; i++)
		r = copy_object(transfer, transfer->repository->records[i], &haul);
	if (r == 0 && haul.files > 0)
		r = git_run(&session->git, &(struct git_io){ .output = &names }, transfer->err,
			    "cat-file", "--batch-all-objects", "--unordered",
			    "--batch-check=%(objectname)");
	if (r == 0)
		r = replica_borrow_objects(session);
	if (r == 0 && names.size > 0)
		r = send_pack(transfer, &names, &haul);
	return transfer_blame_session(transfer, r ?: shallow_narrow(transfer, &doubtful));
}

int objects_list_tips(const struct transfer *transfer, struct buffer *tips)
{
	struct oid oid;

	for (const struct ref *ref = transfer->refs.first; ref; ref = ref->next)
		if (ref_is_changed(ref) && ref_oid(ref, VERSION_SESSION, &oid) &&
		    buffer_printf(tips, "%s%s\n", ref->value[VERSION_SESSION],
				  ref_is_branch(ref) ? "^{commit}" : "") < 0)
			return -ENOMEM;

	/* A partial clone can stage what it has never fetched. */
	for (size_t i = 0; !transfer->shop.is_partial && i < transfer->checkout_count; i++) {
		const struct checkout *checkout = &transfer->checkouts[i];

		for (size_t j = 0; j < checkout->change_count; j++) {
			const struct entry_change *change = &checkout->changes[j];

			if (change->mode && change->mode != INDEX_MODE_SUBMODULE &&
			    buffer_printf(tips, "%s^{blob}\n", oid_format(&change->oid).text) < 0)
				return -ENOMEM;
		}
	}
	return 0;
}

int objects_verify(struct transfer *transfer)
{
	scoped_buffer tips = { 0 };

	int r = objects_list_tips(transfer, &tips);
	if (r < 0 || tips.size == 0)
		return r;
	r = git_run(transfer_git(transfer), &(struct git_io){ &tips }, transfer->err, "rev-list",
		    transfer->shop.is_partial ? "--missing=allow-promisor" : NULL, "--quiet",
		    transfer->options->purpose == GIT_TO_COMMIT ? "--objects" : NULL, "--stdin",
		    "--not", "--all");
	return transfer_blame_session(transfer, r);
}
