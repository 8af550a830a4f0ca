#include "overlay/store/store.h"

int store_fail(struct error *err, int code, const char *action)
{
	if (code == -EBADMSG) {
		error_format(err, code, "%s: the session's store is damaged", action);
		error_because(err, "layer_damaged");
		return error_result(err);
	}
	if (code == -ENOSPC || code == -EDQUOT)
		error_because(err, "store_disk_full");
	return error_set(err, code, "%s: %m", action);
}
