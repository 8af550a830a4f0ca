#include "session/api/history/gc.h"

#include <fnmatch.h>
#include <inttypes.h>

#include "policy/load/value.h"
#include "tools/cli/history/commands.h"
#include "tools/cli/json.h"
#include "tools/cli/output.h"
#include "tools/cli/select.h"

struct gc_options {
	bool dry_run;
	const char *age;
};

static const struct {
	const char *key, *one, *several;
} kinds[] = {
	[GC_SNAPSHOTS] = { "snapshots", "automatic snapshot", "automatic snapshots" },
	[GC_UNDO] = { "undo", "commit's undo data", "commits' undo data" },
	[GC_DISCARDED_PATHS] = { "discarded_paths", "set of discarded paths",
				 "sets of discarded paths" },
	[GC_DISCARDED_SESSION] = { "discarded_session", "discarded session", "discarded sessions" },
	[GC_SPENT_SESSION] = { "spent_session", "spent session", "spent sessions" },
	[GC_ORPHANED_BYTES] = { "orphaned_bytes", "orphaned byte", "orphaned bytes" },
	[GC_UNFINISHED_SESSIONS] = { "unfinished_sessions", "half-made or half-deleted session",
				     "half-made or half-deleted sessions" },
	[GC_ORPHANED_MEMORY] = { "orphaned_memory", "orphaned layer in memory",
				 "orphaned layers in memory" },
	[GC_MOUNT] = { "mount", "stale mount", "stale mounts" },
};

static void print_json(const struct gc_result *result, bool dry_run)
{
	json_t *object = cli_json_new(), *freed = json_array(), *skipped = json_array();

	for (const struct gc_freed *item = result->freed;
	     item < result->freed + result->freed_count; item++)
		json_array_append_new(freed,
				      json_pack("{ss ss? sI}", "kind", kinds[item->kind].key,
						"session", item->session[0] ? item->session : NULL,
						"count", (json_int_t)item->count));
	for (size_t i = 0; i < result->skipped_count; i++)
		json_array_append_new(skipped,
				      json_pack("{ss so}", "session", result->skipped[i].session,
						"problem",
						cli_json_text(result->skipped[i].problem.message)));
	json_object_set_new(object, "dry_run", json_boolean(dry_run));
	json_object_set_new(object, "freed", freed);
	json_object_set_new(object, "skipped", skipped);
	cli_json_print(object);
}

static void print_text(const struct gc_result *result, bool dry_run, bool quiet)
{
	for (size_t i = 0; !quiet && i < result->freed_count; i++) {
		const struct gc_freed *item = &result->freed[i];

		printf("%s%s%s %" PRIu64 " %s\n", item->session, item->session[0] ? ": " : "",
		       dry_run ? "would free" : "freed", item->count,
		       item->count == 1 ? kinds[item->kind].one : kinds[item->kind].several);
	}
	for (size_t i = 0; i < result->skipped_count; i++)
		cli_warn("skipped '%s': %s", result->skipped[i].session,
			 result->skipped[i].problem.message);
	if (result->freed_count == 0)
		cli_note("nothing to free");
}

static int parse_age(const char *age, uint64_t *ret_ms, struct error *err)
{
	if (fnmatch("+(0)?([smhd])", age, FNM_EXTMATCH) == 0)
		return 0;

	int r = value_duration_ms(age, ret_ms, err);
	if (r == -ERANGE)
		return cli_usage_error(err, "--older-than: '%s' is out of range; 0 frees all", age);
	if (r == 0)
		return 0;
	error_prefix(err, "--older-than");
	return cli_fail(err, STATUS_USAGE, "usage");
}

static int gc_main(const struct cli_args *args, struct error *err)
{
	const struct gc_options *options = args->options;
	struct gc_request request = { cli_session_filter(args), .dry_run = options->dry_run };
	scoped_gc_result result = { 0 };

	if (parse_age(options->age ?: GC_DEFAULT_AGE, &request.age_ms, err) < 0 ||
	    cli_require_outside(err) < 0 || api_gc(&request, &result, err) < 0)
		return error_result(err);
	cli_print_recovered(&result.recovered);
	if (result.unrecovered.code)
		cli_warn("%s", result.unrecovered.message);
	if (args->json)
		print_json(&result, options->dry_run);
	else
		print_text(&result, options->dry_run, args->quiet);

	for (size_t i = 0; i < result.skipped_count; i++)
		if (result.skipped[i].problem.code != EBUSY)
			return STATUS_FAILED;
	return STATUS_DONE;
}

const struct cli_command cmd_gc = {
	.name = "gc",
	.summary = "Free old automatic snapshots, undo data, discards and orphans",
	.description = "It covers every workspace, or the session that -s names. It never removes\n"
		       "changes that wait for a commit, or a session or snapshot that you named.\n",
	.examples = "scratchfs gc -n\n"
		    "scratchfs gc -s upgrade --older-than 0\n",
	.flags =
		(const struct cli_flag[]){
			{ "dry-run", 'n', CLI_BOOL, offsetof(struct gc_options, dry_run), NULL,
			  "Only say what would be freed" },
			{ "older-than", 0, CLI_STRING, offsetof(struct gc_options, age), "DURATION",
			  "What counts as old (default " GC_DEFAULT_AGE "; 0 for all)" },
			{ 0 },
		},
	.options_size = sizeof(struct gc_options),
	.run = gc_main,
};
