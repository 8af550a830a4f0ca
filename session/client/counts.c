#include "session/client/counts.h"

#include "base/io.h"
#include "base/path.h"
#include "git/transfer/git.h"
#include "session/state/files.h"

/* False too if the daemon has gone: it may have changed the layer first. */
static bool is_at_revision(struct session *session, uint64_t revision)
{
	scoped_message reply = { 0 };
	struct error ignored = { 0 };

	if (session_try_attach(session, SESSION_READ, &ignored) < 0)
		return false;

	int r = session_call(session, "freeze", NULL, &reply, &ignored);
	session_detach(session);
	return r == 0 && fields_number(&reply.fields, "revision") == revision;
}

/* Readers write the file in place, so it may be cut short or mixed. */
bool counts_recall(struct session *session, unsigned parts, struct tally *ret)
{
	scoped_fields fields = { 0 };

	if (session_read_file(session, COUNTS_FILE, &fields.bytes, &(struct error){ 0 }) < 0 ||
	    !fields_string(&fields, "checksum") || !fields_match_checksum(&fields))
		return false;

	const uint64_t revision = fields_number(&fields, "revision");
	*ret = (struct tally){
		.parts = (unsigned)fields_number(&fields, "parts"),
		.counts = { .workspace = fields_number(&fields, "workspace"),
			    .outside = fields_number(&fields, "outside"),
			    .temp = fields_number(&fields, "temp") },
		.lines_added = fields_number(&fields, "added"),
		.lines_removed = fields_number(&fields, "removed"),
	};
	(void)snprintf(ret->summary, sizeof(ret->summary), "%s",
		       fields_string(&fields, "summary") ?: "");
	return (ret->parts & parts) == parts && (!revision || is_at_revision(session, revision));
}

int counts_check(int dir_fd, bool removes)
{
	scoped_fd fd = path_open(dir_fd, COUNTS_FILE, O_RDONLY, 0);
	scoped_fields fields = { 0 };

	if (fd < 0 || io_read_all(fd, PATH_MAX, &fields.bytes) < 0 ||
	    !fields_mend_one_byte(&fields))
		return 0;
	return removes && unlinkat(dir_fd, COUNTS_FILE, 0) < 0 ? negative_errno() : 1;
}

void counts_remember(const struct layer *layer, const struct tally *tally)
{
	scoped_fields fields = { 0 };

	if (session_has_daemon(layer->session))
		fields_add_decimal(&fields, "revision", layer->revision);
	fields_add_decimal(&fields, "parts", tally->parts);
	fields_add_decimal(&fields, "workspace", tally->counts.workspace);
	fields_add_decimal(&fields, "outside", tally->counts.outside);
	fields_add_decimal(&fields, "temp", tally->counts.temp);
	fields_add_decimal(&fields, "added", tally->lines_added);
	fields_add_decimal(&fields, "removed", tally->lines_removed);
	fields_add_string(&fields, "summary", tally->summary);
	fields_add_checksum(&fields);
	if (!fields.incomplete)
		(void)session_write_file(layer->session, COUNTS_FILE, &fields.bytes,
					 &(struct error){ 0 });
}

static int count(const struct layer *layer, const struct counter *counter, struct tally *ret,
		 struct error *err)
{
	scoped_changes *changes = NULL;

	*ret = (struct tally){ counter->parts };
	if (layer_load_changes(layer, &changes, err) < 0 || counter->count(changes, ret, err) < 0)
		return error_result(err);
	ret->counts = summary_count(changes);
	counts_remember(layer, ret);
	return 0;
}

static int leave_out_noise(struct change_list *list, maybe_unused struct tally *tally,
			   struct error *err)
{
	return git_mark_changes(list, err);
}

static const struct counter plain_counter = { 0, leave_out_noise };

int counts_get(struct session *session, const struct counter *counter, struct tally *ret,
	       struct error *err)
{
	scoped_layer *layer = NULL;

	if (!counter)
		counter = &plain_counter;
	if (counts_recall(session, counter->parts, ret))
		return 0;
	if (session_try_attach(session, SESSION_READ, err) < 0)
		return error_result(err);

	int r = layer_open(session, SESSION_READ, &layer, err);
	session_detach(session);
	return r < 0 ? r : count(layer, counter, ret, err);
}

int counts_drop_if_none(struct session *session, struct error *err)
{
	scoped_layer *layer = NULL;
	struct tally tally;

	if (layer_open(session, SESSION_READ, &layer, err) < 0 ||
	    count(layer, &plain_counter, &tally, err) < 0)
		return error_result(err);
	return counts_total(&tally.counts) == 0 ? layer_drop_session(layer, err) : 0;
}
