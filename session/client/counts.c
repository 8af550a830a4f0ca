#include "session/client/counts.h"

#include "session/state/files.h"

static int (*refine_list)(struct change_list *list, struct error *err);

void counts_refine_with(int (*refine)(struct change_list *list, struct error *err))
{
	refine_list = refine;
}

/* Readers write the file in place, so it may be cut short: it counts only with its last field. */
static bool recall(const struct session *session, struct change_counts *ret)
{
	scoped_fields fields = { 0 };

	if (session_read_file(session, COUNTS_FILE, &fields.bytes, &(struct error){ 0 }) < 0 ||
	    !fields_string(&fields, "temp") || (refine_list && !fields_number(&fields, "refined")))
		return false;
	*ret = (struct change_counts){
		.workspace = fields_number(&fields, "workspace"),
		.outside = fields_number(&fields, "outside"),
		.temp = fields_number(&fields, "temp"),
	};
	return true;
}

void counts_remember(const struct layer *layer, const struct change_counts *counts)
{
	scoped_fields fields = { 0 };

	if (session_has_daemon(layer->session))
		return;
	fields_add_decimal(&fields, "refined", refine_list != NULL);
	fields_add_decimal(&fields, "workspace", counts->workspace);
	fields_add_decimal(&fields, "outside", counts->outside);
	fields_add_decimal(&fields, "temp", counts->temp);
	if (!fields.incomplete)
		(void)session_write_file(layer->session, COUNTS_FILE, &fields.bytes,
					 &(struct error){ 0 });
}

static int count(struct session *session, struct change_counts *ret, struct error *err)
{
	scoped_layer *layer = NULL;
	scoped_changes *changes = NULL;

	if (layer_open(session, SESSION_READ, &layer, err) < 0 ||
	    layer_load_changes(layer, &changes, err) < 0 ||
	    (refine_list && refine_list(changes, err) < 0))
		return error_result(err);
	*ret = summary_count(changes);
	counts_remember(layer, ret);
	return 0;
}

int counts_get(struct session *session, struct change_counts *ret, struct error *err)
{
	if (recall(session, ret))
		return 0;

	int r = session_try_attach(session, SESSION_READ, err);
	if (r < 0)
		return r;
	r = count(session, ret, err);
	session_detach(session);
	return r;
}
