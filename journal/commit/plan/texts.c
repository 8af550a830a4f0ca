/* The three versions of a step's file, for a merge. */
#include "journal/changes/content.h"
#include "journal/changes/git_hooks.h"
#include "journal/changes/text/hunks.h"
#include "journal/commit/plan/checker.h"

static void move_buffer(struct buffer *to, struct buffer *from)
{
	buffer_free(to);
	*to = *from;
	*from = (struct buffer){ 0 };
}

static int read_session(const struct change_list *changes, const struct step *step,
			struct buffer *text)
{
	const struct buffer *chosen =
		step->detail->unmerged.data ? &step->detail->unmerged : &step->detail->content;

	if (step->content_kind != CONTENT_PARTIAL)
		return content_read(changes, &step->change->after, BASE_KEPT_BYTES_MAX, text);
	return buffer_add(text, chosen->data ?: "", chosen->size);
}

struct recollection {
	const struct texts *texts;
	struct buffer best;
	size_t distance; /* in lines, from the session's text */
	struct error *err;
};

/* Later versions may have the same size, and hold the very edit that is to be kept. */
static int consider_version(const struct buffer *version, void *context)
{
	struct recollection *recollection = context;
	const struct texts *texts = recollection->texts;
	scoped_hunks hunks = { 0 };
	size_t distance = 0;

	if (buffer_equal(version, &texts->base) || buffer_equal(version, &texts->host))
		return 0;
	if (hunks_compute(version, &texts->session, &hunks, recollection->err) < 0)
		return error_result(recollection->err);
	for (size_t i = 0; i < hunks.edit_count; i++)
		distance += hunks.edits[i].old_count + hunks.edits[i].new_count;
	if (distance >= recollection->distance)
		return 0;
	recollection->distance = distance;
	buffer_truncate(&recollection->best, 0);
	return buffer_add(&recollection->best, version->data, version->size);
}

/* Of what the session read, the layer has only the size. Git may have the bytes. */
static int recall_read_base(const struct change_list *changes, const char *host_path,
			    struct texts *texts, struct error *err)
{
	struct recollection recollection = { texts, .distance = SIZE_MAX, err };
	struct fingerprint read;

	if (store_get_read(changes->source.store, host_path, &read) < 0 ||
	    read.size > BASE_KEPT_BYTES_MAX || text_is_binary(&texts->session))
		return 0;

	int r = journal_git.visit_versions(host_path, read.size, consider_version, &recollection);
	move_buffer(&texts->base, &recollection.best);
	if (r < 0)
		return error_set(err, r, "look for earlier versions of '%s': %m", host_path);
	return recollection.distance != SIZE_MAX;
}

int texts_read(const struct change_list *changes, const struct step *step,
	       const struct change_side *host, enum merge_base base, struct texts *texts,
	       struct error *err)
{
	const struct change *change = step->change;

	if (!S_ISREG(change->after.mode) || !S_ISREG(host->mode) ||
	    !journal_git.is_mergeable(changes, host->origin))
		return 0;

	int r = content_read(changes, host, BASE_KEPT_BYTES_MAX, &texts->host)
			?: read_session(changes, step, &texts->session);
	if (r == 0 && base != WITHOUT_BASE)
		r = content_read(changes, change->before, BASE_KEPT_BYTES_MAX, &texts->base);
	if (r == -EFBIG || r == -ESTALE || r == -EACCES)
		return 0;
	if (r < 0)
		return error_set(err, r, "read '%s': %m", change->path);
	return base == WITH_READ_BASE ? recall_read_base(changes, host->origin, texts, err) : 1;
}

void texts_free(struct texts *texts)
{
	buffer_free(&texts->base);
	buffer_free(&texts->host);
	buffer_free(&texts->session);
}

void step_take_merge(struct step *step, struct texts *texts, struct buffer *merged)
{
	if (step->content_kind == CONTENT_PARTIAL)
		move_buffer(&step->detail->unmerged, &texts->session);
	else
		step->content_kind = CONTENT_MERGED;
	move_buffer(&step->detail->content, merged);
	step->host_edited = true;
}
