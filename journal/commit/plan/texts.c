/* The three versions of a step's file, for a merge. */
#include "journal/changes/content.h"
#include "journal/changes/git_hooks.h"
#include "journal/commit/plan/checker.h"

static int read_session(const struct change_list *changes, const struct step *step,
			struct buffer *text)
{
	const struct buffer *chosen = step->unmerged.data ? &step->unmerged : &step->content;

	if (step->content_kind != CONTENT_PARTIAL)
		return content_read(changes, &step->change->after, BASE_KEPT_BYTES_MAX, text);
	return buffer_add(text, chosen->data ?: "", chosen->size);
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
	if (r == 0 && base == WITH_BASE)
		r = content_read(changes, change->before, BASE_KEPT_BYTES_MAX, &texts->base);
	if (r == -EFBIG || r == -ESTALE || r == -EACCES)
		return 0;
	return r < 0 ? error_set(err, r, "read '%s': %m", change->path) : 1;
}

void texts_free(struct texts *texts)
{
	buffer_free(&texts->base);
	buffer_free(&texts->host);
	buffer_free(&texts->session);
}

static void move_buffer(struct buffer *to, struct buffer *from)
{
	buffer_free(to);
	*to = *from;
	*from = (struct buffer){ 0 };
}

void step_take_merge(struct step *step, struct texts *texts, struct buffer *merged)
{
	if (step->content_kind == CONTENT_PARTIAL)
		move_buffer(&step->unmerged, &texts->session);
	else
		step->content_kind = CONTENT_MERGED;
	move_buffer(&step->content, merged);
	step->host_edited = true;
}
