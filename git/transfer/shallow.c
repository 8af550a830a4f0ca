/*
 * The file `shallow` lists the commits whose parents a repository lacks. The session's cannot be
 * taken at its word: an end that it added may cut off history that the host has (GIT2), and one
 * that it removed may have gone only with a branch that the host keeps (GIT3).
 */
#include "git/transfer/transfer.h"

#define SHALLOW_FILE "shallow"

/* Sorted. */
static int read_ends(struct transfer *transfer, enum version version, struct string_list *ends)
{
	scoped_buffer text = { 0 };
	struct oid oid;

	int r = git_host_read(transfer->replicas[version].fd, SHALLOW_FILE, &text);
	for (size_t at = 0, digits; r == 0 && at < text.size; at += digits + 1) {
		digits = oid_parse(text.data + at, &oid);
		if (digits == 0 || text.data[at + digits] != '\n')
			return transfer_refuse_damaged(transfer, SHALLOW_FILE);
		r = string_list_add(ends, oid_format(&oid).text) ? 0 : -ENOMEM;
	}
	string_list_sort_unique(ends);
	return r == -ENOENT ? 0 : r;
}

/* Leaves out those that are "". With no end there must be no file. */
static int write_ends(struct transfer *transfer, const struct string_list *ends)
{
	const int fd = transfer->replicas[VERSION_HOST].fd;
	scoped_buffer text = { 0 };

	for (size_t i = 0; i < ends->count; i++)
		if (ends->items[i][0] && buffer_printf(&text, "%s\n", ends->items[i]) < 0)
			return -ENOMEM;
	if (text.size > 0)
		return scratch_write(fd, SHALLOW_FILE, text.data, text.size);
	return unlinkat(fd, SHALLOW_FILE, 0) < 0 && errno != ENOENT ? negative_errno() : 0;
}

static int add_unshared(const struct string_list *ends, const struct string_list *others,
			struct string_list *unshared)
{
	for (size_t i = 0; i < ends->count; i++)
		if (!string_list_has_sorted(others, ends->items[i]) &&
		    !string_list_add(unshared, ends->items[i]))
			return -ENOMEM;
	return 0;
}

int shallow_widen(struct transfer *transfer, struct string_list *doubtful)
{
	const struct change *record = repository_find(transfer->repository, SHALLOW_FILE);
	scoped_string_list session = { 0 }, host = { 0 };

	if (!record || record->kind == CHANGE_NONE)
		return 0;
	int r = read_ends(transfer, VERSION_SESSION, &session)
		?: read_ends(transfer, VERSION_HOST, &host)
		?: add_unshared(&session, &host, doubtful)
		?: add_unshared(&host, &session, doubtful);

	for (size_t i = 0; r == 0 && i < session.count; i++)
		r = string_list_add(&host, session.items[i]) ? 0 : -ENOMEM;
	string_list_sort_unique(doubtful);
	string_list_sort_unique(&host);
	return r ?: write_ends(transfer, &host);
}

/* 1 if git can walk from a commit to the ends. */
static int has_ancestors(struct transfer *transfer, const char *commit)
{
	int r = git_run(transfer_git(transfer), &(struct git_io){ .status_max = 128 },
			transfer->err, "rev-list", "--quiet", commit, "--");

	return r < 0 ? r : r == 0;
}

int shallow_narrow(struct transfer *transfer, const struct string_list *doubtful)
{
	scoped_string_list ends = { 0 };

	if (doubtful->count == 0)
		return 0;
	int r = read_ends(transfer, VERSION_HOST, &ends);
	for (size_t i = 0; r >= 0 && i < ends.count; i++) {
		struct oid_text commit;

		if (!string_list_has_sorted(doubtful, ends.items[i]))
			continue;
		oid_text_set(&commit, ends.items[i]);
		ends.items[i][0] = '\0';
		r = write_ends(transfer, &ends) ?: has_ancestors(transfer, commit.text);
		if (r == 0)
			ends.items[i][0] = commit.text[0];
	}
	return r < 0 ? r : write_ends(transfer, &ends);
}
