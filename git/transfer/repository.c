#include "git/transfer/repository.h"

#include "base/path.h"
#include "git/format/host.h"
#include "journal/changes/content.h"
#include "policy/load/resolve.h"

struct index_source {
	const struct repository *repository;
	enum version version;
	const char *prefix;
};

bool record_is_kept_directory(const struct change *record)
{
	return S_ISDIR(record->after.mode) && record->before->node == record->after.node &&
	       record->kind != CHANGE_RENAMED;
}

struct change *repository_find(const struct repository *repository, const char *path)
{
	char whole[2 * PATH_MAX];
	int length = snprintf(whole, sizeof(whole), "%s/%s", repository->path, path);

	return length < (int)sizeof(whole) ? changes_find(repository->list, whole) : NULL;
}

static int read_no_link(maybe_unused void *context, maybe_unused const char *path,
			maybe_unused struct buffer *target)
{
	return 0;
}

int repository_resolve(const char *dir, const char *written, struct buffer *path)
{
	scoped_buffer whole = { 0 };

	return buffer_printf(&whole, "%s/%s", written[0] == '/' ? "" : dir, written)
		       ?: resolve_with(&(struct link_reader){ read_no_link }, whole.data, path);
}

static bool is_shared(const struct repository *repository)
{
	const struct change *root = repository->root;

	if (!record_is_kept_directory(root) || strcmp(root->path, root->host_path) != 0 ||
	    !git_host_is_repository(root->path))
		return false;

	const struct change *head = repository_find(repository, "HEAD");
	return !head || head->after.mode != 0;
}

static bool is_recorded_whole(const struct repository *repository)
{
	return repository_find(repository, "HEAD") && repository_find(repository, "objects") &&
	       repository_find(repository, "refs");
}

/* Says whether there is a repository at `root`. */
static bool recognise(struct repository *repository)
{
	const struct change_list *list = repository->list;
	const struct change *root = repository->root;
	size_t first = root->index + 1;

	/* Git cannot reach a repository by a longer path. */
	if (!root->parent || first == list->count || list->records[first]->parent != root ||
	    strnlen(root->path, PATH_MAX) == PATH_MAX)
		return false;

	if (is_shared(repository))
		repository->host_fd = path_open(AT_FDCWD, root->path, O_PATH | O_DIRECTORY, 0);
	if (repository->host_fd < 0 && !is_recorded_whole(repository))
		return false;

	repository->records = &list->records[first];
	while (first + repository->count < list->count &&
	       repository->records[repository->count]->parent->index >= root->index)
		repository->count++;
	return true;
}

static int visit_record(const struct change_list *list, struct change *record,
			repository_visitor *visit, void *context, struct error *err)
{
	struct repository repository = { list, record->path, record, .host_fd = -1 };

	int r = recognise(&repository) ? visit(&repository, context, err) : 0;
	close_fd_at(&repository.host_fd);
	return r;
}

int repositories_visit(const struct change_list *list, repository_visitor *visit, void *context,
		       struct error *err)
{
	int r = 0;

	for (size_t i = 0; r == 0 && i < list->count; i++)
		r = visit_record(list, list->records[i], visit, context, err);
	return r;
}

int repositories_visit_backwards(const struct change_list *list, repository_visitor *visit,
				 void *context, struct error *err)
{
	int r = 0;

	for (size_t i = list->count; r == 0 && i > 0; i--)
		r = visit_record(list, list->records[i - 1], visit, context, err);
	return r;
}

int repository_at(const struct change_list *list, const char *path, struct repository *ret)
{
	*ret = (struct repository){ list, path, changes_find(list, path), .host_fd = -1 };
	if (ret->root && (recognise(ret) ? ret->host_fd < 0 : !record_is_kept_directory(ret->root)))
		return -ESTALE;
	if (ret->host_fd < 0)
		ret->host_fd = path_open(AT_FDCWD, path, O_PATH | O_DIRECTORY, 0);
	return ret->host_fd < 0 ? ret->host_fd : 0;
}

int repository_read_record(const struct repository *repository, enum version version,
			   const struct change *record, struct buffer *content)
{
	if (version == VERSION_HOST)
		return git_host_read(repository->host_fd, repository_path(repository, record),
				     content);

	const struct change_side *side = version == VERSION_BASE ? record->before : &record->after;
	if (!S_ISREG(side->mode) || (version == VERSION_BASE && record->kind == CHANGE_RENAMED))
		return -ENOENT;
	return content_read(repository->list, side, GIT_FILE_BYTES_MAX, content);
}

static int repository_read(const struct repository *repository, enum version version,
			   const char *path, struct buffer *content)
{
	if (version != VERSION_HOST) {
		const struct change *record = repository_find(repository, path);

		if (record)
			return repository_read_record(repository, version, record, content);
		if (repository_is_pinned(repository))
			return -ENOENT;
	}
	return git_host_read(repository->host_fd, path, content);
}

static int read_index_file(void *context, const char *name, struct buffer *content)
{
	const struct index_source *source = context;
	scoped_buffer path = { 0 };

	if (buffer_printf(&path, "%s%s", source->prefix, name) < 0)
		return -ENOMEM;

	/* A refreshed index stands for the base's, and may come with a shared index of its own. */
	int r = repository_read(source->repository, source->version, path.data, content);
	if (r == -ENOENT && source->version == VERSION_BASE &&
	    git_role_of(name) == GIT_SHARED_INDEX)
		r = repository_read(source->repository, VERSION_SESSION, path.data, content);
	return r;
}

static int repository_load_index(const struct repository *repository, enum version version,
				 const char *prefix, struct index *index)
{
	struct index_source source = { repository, version, prefix };

	return index_load(&(struct git_reader){ read_index_file, &source }, "index", index);
}

bool repository_same_index(const struct repository *repository, const char *prefix, enum version a,
			   enum version b)
{
	scoped_index first = { 0 };
	scoped_index second = { 0 };

	return repository_load_index(repository, a, prefix, &first) == 0 &&
	       repository_load_index(repository, b, prefix, &second) == 0 &&
	       index_same(&first, &second);
}

bool repository_has_changes(const struct repository *repository, enum repository_changes which)
{
	for (size_t i = 0; i < repository->count; i++) {
		const struct change *record = repository->records[i];

		if (record->kind != CHANGE_NONE && (record->selected || which == CHANGES_ANY) &&
		    git_role_is_state(repository_role(repository, record)))
			return true;
	}
	return false;
}
