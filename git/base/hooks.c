#include "git/base/internal.h"
#include "git/ignore/stored.h"

const struct overlay_git_hooks overlay_git = {
	.open = pin_open,
	.close = base_close,
	.before_naming = base_before_naming,
	.before_writing = base_before_writing,
	.before_touching = objects_keep,
	.after_making = pin_after_making,
	.after_removing = base_after_removing,
	.around_rename = base_around_rename,
	.is_never_cached = pin_is_index,
	.is_stand_in = pin_is_refreshed_index,
	.give_way = pin_give_way,
	.adjust_probe = base_files_adjust_probe,
	.adjust_listing = base_files_adjust_listing,
	.locate = base_files_locate,
	.stores_file = git_stores_file,
	.after_host_events = base_after_host_events,
	.repository_of = pin_root_of,
	.has_moved_on = pin_has_moved_on,
	.was_only_refreshed = pin_was_only_refreshed,
	.before_restoring = pin_before_restoring,
	.after_amending = pin_after_amending,
	.after_item = base_after_item,
	.after_amendment = base_after_amendment,
};
