#include "journal/commit/plan/plan.h"

#include <string.h>
#include <sys/mman.h>

#include "base/array.h"

int plan_new(const struct change_list *changes, enum plan_scope scope, struct plan **ret,
	     struct error *err)
{
	scoped_plan *plan = calloc(1, sizeof(*plan));

	if (!plan)
		return error_no_memory(err);
	plan->changes = changes;
	plan->steps = calloc(changes->count + 1, sizeof(struct step));
	plan->by_record = calloc(changes->count + 1, sizeof(struct step *));
	if (!plan->steps || !plan->by_record)
		return error_no_memory(err);

	const size_t size = (changes->count + 1) * sizeof(struct step_detail);
	void *details =
		mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (details == MAP_FAILED)
		return error_no_memory(err);
	(void)madvise(details, size, MADV_NOHUGEPAGE);
	plan->details = details;
	plan->details_bytes = size;

	for (size_t i = 0; i < changes->count; i++) {
		const struct change *change = changes->records[i];

		if (scope == PLAN_SELECTED && !change->selected) {
			if (change->from && path_map_add(&plan->staying, &change->from) < 0)
				return error_no_memory(err);
			continue;
		}
		plan->by_record[i] = &plan->steps[plan->step_count];
		*plan->by_record[i] = (struct step){ change, &plan->details[plan->step_count] };
		plan->step_count++;
	}
	*ret = take_ptr(plan);
	return 0;
}

void plan_recall(struct plan *plan, int session_fd, int64_t created_ns)
{
	/* File times come from a clock that may be a tick behind. */
	plan->session_began_ns = created_ns - NS_PER_SECOND;
	spans_load(session_fd, &plan->spans);
}

void plan_free(struct plan *plan)
{
	if (!plan)
		return;
	for (size_t i = 0; i < plan->step_count; i++) {
		free(plan->details[i].redirect);
		free(plan->details[i].conflict_path);
		free(plan->details[i].user);
		free(plan->details[i].content.data);
		free(plan->details[i].unmerged.data);
	}
	if (plan->details)
		(void)munmap(plan->details, plan->details_bytes);
	for (size_t i = 0; i < plan->file_count; i++) {
		free(plan->files[i].path);
		if (plan->files[i].is_mapped)
			(void)munmap(plan->files[i].content.data, plan->files[i].content.size);
		else
			buffer_free(&plan->files[i].content);
	}
	string_list_free(&plan->locks);
	for (size_t i = 0; i < plan->repository_count; i++)
		free(plan->repositories[i].path);
	free(plan->repositories);
	free(plan->files);
	free(plan->label);
	path_map_free(&plan->staying);
	spans_free(&plan->spans);
	free(plan->by_record);
	free(plan->steps);
	free(plan);
}

struct step *plan_step_of(const struct plan *plan, const struct change *change)
{
	return change ? plan->by_record[change->index] : NULL;
}

size_t plan_count_settled(const struct plan *plan)
{
	size_t count = 0;

	for (size_t i = 0; i < plan->step_count; i++)
		count += step_is_settled(&plan->steps[i]);
	return count;
}

int plan_replace_content(struct step *step, enum step_content kind, const void *data, size_t size)
{
	struct buffer content = { 0 };

	if (size > 0 && buffer_add(&content, data, size) < 0)
		return -ENOMEM;
	buffer_free(&step->detail->content);
	step->detail->content = content;
	step->content_kind = kind;
	return 0;
}

void plan_trust(struct step *step, const struct fingerprint *host)
{
	step->detail->host = *host;
	step->detail->source = step->change->after.base;
	step->host_edited = !fingerprint_equal(host, &step->change->before->base);
	step->checked = true;
}

int plan_redirect(struct step *step, const char *path, const struct fingerprint *host)
{
	char *copy = strdup(path);

	if (!copy)
		return -ENOMEM;
	free(step->detail->redirect);
	step->detail->redirect = copy;
	plan_trust(step, host);
	return 0;
}

static struct plan_file *add_file(struct plan *plan, const char *path,
				  const struct fingerprint *host, int order)
{
	if (array_reserve(plan->files, plan->file_capacity, plan->file_count + 1) < 0)
		return NULL;

	struct plan_file *file = &plan->files[plan->file_count];
	*file = (struct plan_file){ .path = strdup(path), .host = *host, .order = order };
	if (!file->path)
		return NULL;
	plan->file_count++;
	return file;
}

int plan_add_file(struct plan *plan, const char *path, const void *data, size_t size,
		  const struct fingerprint *host, int order)
{
	struct plan_file *file = add_file(plan, path, host, order);

	if (!file)
		return -ENOMEM;
	return size > 0 ? buffer_add(&file->content, data, size) : 0;
}

int plan_add_copy(struct plan *plan, const char *path, int fd, const struct fingerprint *host,
		  int order)
{
	struct plan_file *file = add_file(plan, path, host, order);
	const off_t size = file ? lseek(fd, 0, SEEK_END) : -1;

	if (size <= 0)
		return size < 0 ? negative_errno() : 0;

	char *data = mmap(NULL, (size_t)size, PROT_READ, MAP_SHARED, fd, 0);
	if (data == MAP_FAILED)
		return negative_errno();
	file->content = (struct buffer){ data, (size_t)size };
	file->is_mapped = true;
	return 0;
}

int plan_remove_file(struct plan *plan, const char *path, const struct fingerprint *host, int order)
{
	struct plan_file *file = add_file(plan, path, host, order);

	if (!file)
		return -ENOMEM;
	file->removed = true;
	return 0;
}

int plan_add_lock(struct plan *plan, const char *path)
{
	return string_list_add(&plan->locks, path) ? 0 : -ENOMEM;
}

int plan_add_repository(struct plan *plan, const char *path, const struct git_stamp *planned)
{
	if (array_reserve(plan->repositories, plan->repository_capacity,
			  plan->repository_count + 1) < 0)
		return -ENOMEM;

	char *copy = strdup(path);
	if (!copy)
		return -ENOMEM;
	plan->repositories[plan->repository_count++] = (struct plan_repository){ copy, *planned };
	return 0;
}
