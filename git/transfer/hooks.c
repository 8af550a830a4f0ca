#include "git/config/carried.h"
#include "git/config/risks.h"
#include "git/format/host.h"
#include "git/format/stamp.h"
#include "git/ignore/attributes.h"
#include "git/ignore/rules.h"
#include "git/state/versions.h"
#include "git/transfer/repository.h"

static bool is_context(enum git_role role)
{
	return role == GIT_HEAD || role == GIT_REF || role == GIT_PACKED_REFS ||
	       role == GIT_SHARED_INDEX || role == GIT_REFTABLE;
}

static int find_parts_of(const struct repository *repository, void *context,
			 maybe_unused struct error *err)
{
	uint8_t *parts = context;
	bool changed = false;

	for (size_t i = 0; i < repository->count; i++) {
		const struct change *record = repository->records[i];

		if (git_role_is_state(repository_role(repository, record))) {
			parts[record->index] |= GIT_PART_STATE;
			changed |= change_is_chosen(record);
		}
	}
	for (size_t i = 0; changed && i < repository->count; i++) {
		const struct change *record = repository->records[i];

		if (record->selected && S_ISREG(record->after.mode) &&
		    is_context(repository_role(repository, record)))
			parts[record->index] |= GIT_PART_CONTEXT;
	}
	return 0;
}

static int find_parts(const struct change_list *list, uint8_t *parts, struct error *err)
{
	return repositories_visit(list, find_parts_of, parts, err);
}

static bool is_ignored(const struct change_list *list, const char *path, uint32_t mode)
{
	return !list->ignore_rules || ignore_rules_ignore(list->ignore_rules, path, mode);
}

static bool is_disowned(const struct change_list *list, const char *path,
			const struct change_side *side)
{
	return !list->session_rules ||
	       (ignore_rules_match(list->session_rules, path, side->mode) != 0 &&
		!ignore_rules_track(list->ignore_rules, side->origin ?: path));
}

static bool is_mergeable(maybe_unused const struct change_list *list, const char *path)
{
	return attributes_allow_merge(path);
}

const struct journal_git_hooks journal_git = {
	.outside_repository = git_outside_repository,
	.assess_risks = git_risks_assess,
	.carries_settings = git_carries_settings,
	.is_ignored = is_ignored,
	.is_disowned = is_disowned,
	.free_ignore_rules = ignore_rules_free,
	.is_mergeable = is_mergeable,
	.visit_versions = git_visit_versions,
	.find_parts = find_parts,
	.take_stamp = git_stamp_take,
	.take_first_format_stamp = git_stamp_take_first_format,
	.is_named_by_content = git_is_named_by_content,
};
