#include "tools/cli/store/stats.h"

#include "session/api/store/stats.h"
#include "tools/cli/json.h"
#include "tools/cli/output.h"
#include "tools/cli/select.h"

static void print_json(const struct session *session, const struct stats_result *result)
{
	json_t *object = cli_json_about(session->name), *requests = json_object();

	for (size_t i = 0; i < result->count; i++) {
		const struct request_stats *row = &result->requests[i];

		json_object_set_new(requests, row->kind,
				    json_pack("{sIsIsIsIsI}", "count", (json_int_t)row->count,
					      "total_ns", (json_int_t)row->total_ns, "median_ns",
					      (json_int_t)row->median_ns, "p99_ns",
					      (json_int_t)row->p99_ns, "max_ns",
					      (json_int_t)row->max_ns));
	}
	json_object_set_new(object, "pid", json_integer((json_int_t)result->pid));
	json_object_set_new(object, "requests", requests);
	json_object_set_new(object, "lock_waits",
			    json_pack("{sIsIsI}", "count", (json_int_t)result->lock_waits,
				      "total_ns", (json_int_t)result->lock_total_ns, "max_ns",
				      (json_int_t)result->lock_max_ns));
	cli_json_print(object);
}

static double microseconds(uint64_t ns)
{
	return (double)ns / 1000;
}

static void print_table(const struct stats_result *result)
{
	cli_print(stdout, "%-13s %10s %10s %10s %10s %10s\n", "REQUEST", "COUNT", "MEAN us",
		  "P50 us", "P99 us", "MAX us");
	for (size_t i = 0; i < result->count; i++) {
		const struct request_stats *row = &result->requests[i];

		cli_print(stdout, "%-13s %10ju %10.1f %10.1f %10.1f %10.1f\n", row->kind,
			  (uintmax_t)row->count, microseconds(row->total_ns / row->count),
			  microseconds(row->median_ns), microseconds(row->p99_ns),
			  microseconds(row->max_ns));
	}
	cli_print(stdout, "Waits for the tree's lock: %ju, %.1f us in all, %.1f us at most\n",
		  (uintmax_t)result->lock_waits, microseconds(result->lock_total_ns),
		  microseconds(result->lock_max_ns));
}

static int stats_run(const struct cli_args *args, struct error *err)
{
	scoped_session *session = NULL;
	scoped_stats_result result = { 0 };

	if (cli_open_session(args, SESSION_READ, &session, err) < 0 ||
	    api_stats(session, &result, err) < 0)
		return error_result(err);
	if (args->json)
		print_json(session, &result);
	else
		print_table(&result);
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
