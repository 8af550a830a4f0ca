#include "journal/changes/text/merge.h"

#include <git2.h>

#include "journal/changes/text/hunks.h"
#include "journal/changes/text/library.h"

static git_merge_file_input input_of(const struct buffer *text)
{
	return (git_merge_file_input){
		.version = GIT_MERGE_FILE_INPUT_VERSION,
		.ptr = text->data ?: "",
		.size = text->size,
	};
}

int merge_text(const struct buffer *base, const struct buffer *host, const struct buffer *session,
	       struct buffer *merged, struct error *err)
{
	const git_merge_file_options options = {
		.version = GIT_MERGE_FILE_OPTIONS_VERSION,
		.our_label = "host",
		.their_label = "session",
	};
	const git_merge_file_input ancestor = input_of(base), ours = input_of(host),
				   theirs = input_of(session);
	scoped(git_merge_file_result_free) git_merge_file_result result = { 0 };

	if (text_is_binary(base) || text_is_binary(host) || text_is_binary(session))
		return MERGE_BINARY;

	int r = library_start(err);
	if (r < 0)
		return r;
	if (git_merge_file(&result, &ancestor, &ours, &theirs, &options) < 0)
		return library_error(err, "merge");
	if (buffer_add(merged, result.ptr, result.len) < 0)
		return error_no_memory(err);
	return result.automergeable ? MERGE_CLEAN : MERGE_OVERLAPS;
}
