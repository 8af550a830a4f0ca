#include "tools/cli/store/stats.h"

#include "session/control/control.h"
#include "tools/cli/json.h"
#include "tools/cli/output.h"
#include "tools/cli/select.h"

enum {
	COUNT,
	TOTAL,
	MEDIAN,
	TAIL,
	MAXIMUM,
	COLUMN_COUNT
};

static const struct {
	const char *field, *json;
} columns[COLUMN_COUNT] = {
	{ "count", "count" },	 { "total-ns", "total_ns" }, { "median-ns", "median_ns" },
	{ "tail-ns", "p99_ns" }, { "max-ns", "max_ns" },
};

struct row {
	struct field kind;
	uint64_t values[COLUMN_COUNT];
};

static bool next_row(const struct fields *reply, struct row *row)
{
	if (!fields_next(reply, "kind", &row->kind))
		return false;
	for (size_t i = 0; i < COLUMN_COUNT; i++) {
		struct field field = row->kind;

		if (!fields_next(reply, columns[i].field, &field))
			return false;
		row->values[i] = strtoull(field.value, NULL, 10);
	}
	return row->values[COUNT] > 0;
}

static void print_json(const struct session *session, const struct fields *reply)
{
	json_t *object = cli_json_about(session->name), *requests = json_object();

	for (struct row row = { 0 }; next_row(reply, &row);) {
		json_t *values = json_object();

		for (size_t i = 0; i < COLUMN_COUNT; i++)
			json_object_set_new(values, columns[i].json,
					    json_integer((json_int_t)row.values[i]));
		json_object_set_new(requests, row.kind.value, values);
	}
	json_object_set_new(object, "pid", json_integer((json_int_t)fields_number(reply, "pid")));
	json_object_set_new(object, "requests", requests);
	json_object_set_new(object, "lock_waits",
			    json_pack("{sIsIsI}", "count",
				      (json_int_t)fields_number(reply, "lock-waits"), "total_ns",
				      (json_int_t)fields_number(reply, "lock-total-ns"), "max_ns",
				      (json_int_t)fields_number(reply, "lock-max-ns")));
	cli_json_print(object);
}

static double microseconds(uint64_t ns)
{
	return (double)ns / 1000;
}

static void print_table(const struct fields *reply)
{
	cli_print(stdout, "%-13s %10s %10s %10s %10s %10s\n", "REQUEST", "COUNT", "MEAN us",
		  "P50 us", "P99 us", "MAX us");
	for (struct row row = { 0 }; next_row(reply, &row);)
		cli_print(stdout, "%-13s %10ju %10.1f %10.1f %10.1f %10.1f\n", row.kind.value,
			  (uintmax_t)row.values[COUNT],
			  microseconds(row.values[TOTAL] / row.values[COUNT]),
			  microseconds(row.values[MEDIAN]), microseconds(row.values[TAIL]),
			  microseconds(row.values[MAXIMUM]));
	cli_print(stdout, "Waits for the tree's lock: %ju, %.1f us in all, %.1f us at most\n",
		  (uintmax_t)fields_number(reply, "lock-waits"),
		  microseconds(fields_number(reply, "lock-total-ns")),
		  microseconds(fields_number(reply, "lock-max-ns")));
}

static int ask_daemon(struct session *session, struct message *reply, struct error *err)
{
	if (session_is_running(session))
		return session_call(session, "stats", NULL, reply, err);

	err->hint = "'scratchfs start' keeps a session running between commands";
	return error_set(err, ESRCH, "session '%s' is not running, so it has no counts",
			 session->name);
}

static int stats_run(const struct cli_args *args, struct error *err)
{
	scoped_session *session = NULL;
	scoped_message reply = { 0 };

	if (cli_open_session(args, SESSION_READ, &session, err) < 0 ||
	    session_attach(session, SESSION_READ, err) < 0)
		return error_result(err);

	int r = ask_daemon(session, &reply, err);
	session_detach(session);
	if (r < 0)
		return r;
	if (args->json)
		print_json(session, &reply.fields);
	else
		print_table(&reply.fields);
	return STATUS_DONE;
}

const struct cli_command cmd_stats = {
	.name = "stats",
	.summary = "Show a running session's filesystem requests and their times",
	.description =
		"Counts start with the session's daemon. A time runs from reading a request to\n"
		"answering it. The percentiles are rounded up to a power of two nanoseconds.\n",
	.examples =
		"scratchfs start -s slow\nscratchfs run -s slow -- make\nscratchfs stats -s slow\n",
	.run = stats_run,
};
