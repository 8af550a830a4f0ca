#include "tools/cli/changes/details.h"

#include <inttypes.h>

#include "tools/cli/changes/contents.h"

static json_t *describe_fold(const struct fold *fold)
{
	static const char *const kinds[FOLD_KINDS] = {
		[FOLD_IGNORED] = "ignored", [FOLD_DISOWNED] = "disowned", [FOLD_GIT] = "git",
		[FOLD_OUTSIDE] = "outside", [FOLD_TEMP] = "temp",
	};
	int depth = 0;

	for (size_t i = 0; i < fold->length; i++)
		depth += fold->path[i] == '/';
	return json_pack("{ss si}", "kind", kinds[fold->kind], "depth", depth);
}

static json_t *describe_attributes(const struct change *change)
{
	const struct change_side *before = change->before, *after = &change->after;
	json_t *notes = json_array();

	if (change->kind == CHANGE_TYPE)
		json_array_append_new(notes,
				      json_sprintf("%s to %s", change_type_name(before->mode),
						   change_type_name(after->mode)));
	if (change->differs & DIFFERS_MODE)
		json_array_append_new(notes, json_sprintf("mode %o to %o", before->mode & ALLPERMS,
							  after->mode & ALLPERMS));
	else if (change->kind == CHANGE_ADDED && S_ISREG(after->mode) && (after->mode & S_IXUSR))
		json_array_append_new(notes, json_sprintf("mode %o", after->mode & ALLPERMS));
	if (change->differs & DIFFERS_OWNER)
		json_array_append_new(notes, json_sprintf("owner %u:%u to %u:%u", before->uid,
							  before->gid, after->uid, after->gid));
	if (change->differs & DIFFERS_XATTRS)
		json_array_append_new(notes, json_string("extended attributes"));
	if (change->differs & DIFFERS_LINKS)
		json_array_append_new(notes, json_string("hard link"));
	return notes;
}

/* Text that stays the same as long as both sides do, so that a tick can outlast a refresh. */
static json_t *describe_version(const struct change *change)
{
	const struct change_side *before = change->before, *after = &change->after;

	return json_sprintf("%" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64, before->revision,
			    before->body, after->node, after->revision);
}

/* A file that cannot be read has no counts. Its contents will say why. */
static void add_line_counts(json_t *object, const struct change_list *list,
			    const struct patch_file *file)
{
	struct patch_stat stat;

	if (patch_measure(list, file, CONTENTS_SIDE_BYTES_MAX, &stat, &(struct error){ 0 }) < 0)
		return;
	json_object_set_new(object, "additions", json_integer((json_int_t)stat.additions));
	json_object_set_new(object, "deletions", json_integer((json_int_t)stat.deletions));
}

void details_add(json_t *object, const struct change_list *list, const struct change *change)
{
	const struct patch_file file = patch_file_of(change);
	const struct fold fold = fold_of(list, change);

	json_object_set_new(object, "notes", describe_attributes(change));
	json_object_set_new(object, "stamp", describe_version(change));
	if (fold.kind != FOLD_NONE)
		json_object_set_new(object, "fold", describe_fold(&fold));
	if (file.same_content || !(file.old_path || file.new_path))
		return;

	json_object_set_new(object, "bytes",
			    json_integer((json_int_t)file.old.size + (json_int_t)file.new.size));
	if (fold.kind == FOLD_NONE)
		add_line_counts(object, list, &file);
}

json_t *details_of_risks(void)
{
	json_t *risks = json_object();

	for (unsigned risk = 1; risk < 1U << RISK_COUNT; risk <<= 1)
		json_object_set_new(risks, risk_name(risk),
				    json_pack("{ss sb}", "description", risk_description(risk),
					      "guarded", (risk & RISKS_GUARDED) != 0));
	return risks;
}
