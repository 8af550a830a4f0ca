#include "session/api/run/cat.h"

#include <sys/param.h>

#include "policy/load/resolve.h"
#include "policy/policy.h"
#include "session/client/view.h"

/* To the session a hidden path is just absent, but the user is owed the reason. */
static int explain_absence(const struct session *session, const char *path, struct error *err)
{
	scoped_policy *policy = NULL;

	if (session_load_policy(session, &policy, &(struct error){ 0 }) < 0)
		return error_result(err);

	scoped_buffer rule = { 0 };
	struct verdict verdict = policy_judge(policy, path);
	if (verdict.route != ROUTE_HIDDEN)
		return error_result(err);
	return error_set(err, EACCES, "'%s' is hidden from session '%s' by the rule: %s", path,
			 session->name, verdict_rule(&verdict, path, &rule));
}

static int find_file(const struct session *session, struct view *view, const char *path,
		     struct stat *ret, struct error *err)
{
	if (resolve_is_kernel_path(path)) {
		error_because(err, "kernel_path");
		return error_set(err, EINVAL, "'%s' is in the session's own /proc, /dev or /sys",
				 path);
	}

	int r = view_stat(view, path, ret, err);
	if (r < 0)
		return r == -ENOENT ? explain_absence(session, path, err) : r;
	if (!S_ISREG(ret->st_mode))
		return error_set(err, EINVAL, "'%s' is not a regular file in the session", path);
	return 0;
}

static int copy_out(struct view *view, const char *path, uint64_t ino,
		    const struct cat_request *request, uint64_t *offset, struct error *err)
{
	const uint64_t end = request->limit ? *offset + request->limit : UINT64_MAX;

	for (bool more = true; more;) {
		const struct view_range range = { ino, *offset,
						  MIN(end - *offset, VIEW_READ_BYTES_MAX) };
		scoped_buffer data = { 0 };

		if (view_read(view, path, &range, &data, err) < 0)
			return error_result(err);

		const bool is_cut = data.size == range.size;
		more = is_cut && *offset + data.size < end;
		if (is_cut)
			buffer_truncate(&data,
					sink_whole_characters(data.data, data.size) ?: data.size);
		if (data.size > 0 &&
		    request->output.write(request->output.context, data.data, data.size, err) < 0)
			return error_result(err);
		*offset += data.size;
	}
	return 0;
}

int api_cat(struct session *session, const struct cat_request *request, struct cat_result *result,
	    struct error *err)
{
	scoped_buffer absolute = { 0 }, path = { 0 };
	scoped_view *view = NULL;
	struct stat st;

	if (resolve_absolute(request->path, NULL, &absolute, err) < 0 ||
	    view_open(session, VIEW_WAITS, &view, err) < 0 ||
	    view_resolve(view, absolute.data, &path, err) < 0 ||
	    find_file(session, view, path.data, &st, err) < 0)
		return error_result(err);
	*result = (struct cat_result){ (uint64_t)st.st_size, request->offset };
	return copy_out(view, path.data, st.st_ino, request, &result->end, err);
}
