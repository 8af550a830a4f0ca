#include "tools/review/report.h"

#include "base/io.h"
#include "tools/cli/exchange/destination.h"
#include "tools/review/child.h"
#include "tools/review/document.h"

int report_write(const struct session *session, const char *path, bool ignored, struct error *err)
{
	const char *argv[] = { "scratchfs",  "status", "--json",    "--details",
			       "--contents", "-s",     session->id, ignored ? "--ignored" : NULL,
			       NULL };
	scoped_destination destination = NO_DESTINATION;
	scoped_child_result changes = { 0 };
	scoped_document document = { 0 };

	if (child_run_command(argv, "", &changes, err) < 0)
		return error_result(err);
	(void)fputs(changes.messages.data ?: "", stderr);
	if (changes.status != 0)
		return error_set(err, EIO, "'%s' was not written", path);
	if (document_make(changes.out.data, &document, err) < 0 ||
	    destination_open(path, &destination, err) < 0)
		return error_result(err);

	int r = io_write(destination.fd, document.html.data, document.html.size);
	if (r < 0)
		return error_set(err, r, "write '%s': %m", path);
	return destination_finish(&destination, err);
}
