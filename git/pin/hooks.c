#include "git/pin/pin.h"

const struct overlay_git_hooks overlay_git = {
	.open = pin_open,
	.close = pin_close,
	.before_naming = pin_before_naming,
	.before_writing = pin_before_writing,
	.after_making = pin_after_making,
	.after_removing = pin_after_removing,
	.around_rename = pin_around_rename,
	.is_never_cached = pin_is_index,
	.is_stand_in = pin_is_refreshed_index,
	.give_way = pin_give_way,
	.repository_of = pin_root_of,
	.has_moved_on = pin_has_moved_on,
	.before_restoring = pin_before_restoring,
	.after_amending = pin_after_amending,
};
