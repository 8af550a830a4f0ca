#include "policy/load/profiles.h"

#include <string.h>

#include "policy/load/inifile.h"
#include "policy/load/resolve.h"

static int read_own(const char *name, struct buffer *text, struct buffer *path, struct error *err)
{
	if (resolve_config("profiles/", path, err) < 0)
		return error_result(err);
	if (buffer_printf(path, "%s.ini", name) < 0)
		return error_no_memory(err);
	return inifile_read(path->data, text, err);
}

int profile_read(const char *name, struct buffer *text, struct buffer *place, struct error *err)
{
	scoped_buffer names = { 0 };
	int r = read_own(name, text, place, err);

	if (r != -ENOENT)
		return r;

	*err = (struct error){ 0 };
	for (const struct shipped_profile *profile = shipped_profiles; profile->name; profile++) {
		if (buffer_printf(&names, "%s%s", names.size ? ", " : "", profile->name) < 0)
			return error_no_memory(err);
		if (strcmp(profile->name, name) != 0)
			continue;
		buffer_truncate(place, 0);
		if (buffer_add_string(text, profile->text) < 0 ||
		    buffer_printf(place, "profile %s", name) < 0)
			return error_no_memory(err);
		return 0;
	}
	return error_set(err, EINVAL, "unknown profile '%s': it is none of %s, and there is no %s",
			 name, names.data, place->data ?: "home directory");
}
