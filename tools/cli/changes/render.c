#include "tools/cli/changes/render.h"

#include <inttypes.h>
#include <string.h>

#include "base/escape.h"
#include "tools/cli/json.h"
#include "tools/cli/output.h"

/* Content lines start with a mark, so none can pass for a heading. */
static enum cli_colour colour_of(const char *line, size_t size, bool *in_heading)
{
	if (size > strlen("diff ") && memcmp(line, "diff ", strlen("diff ")) == 0)
		*in_heading = true;
	if (line[0] == '@') {
		*in_heading = false;
		return COLOUR_CYAN;
	}
	if (*in_heading)
		return COLOUR_BOLD;
	return line[0] == '+' ? COLOUR_GREEN : line[0] == '-' ? COLOUR_RED : COLOUR_RESET;
}

int render_patch(const char *data, size_t size)
{
	scoped_buffer safe = { 0 };
	bool in_heading = false;

	if (size > 0 && !cli_is_terminal(stdout)) {
		(void)fwrite(data, 1, size, stdout);
		return 0;
	}
	for (size_t at = 0, length; at < size; at += length + 1) {
		const char *line = data + at, *newline = memchr(line, '\n', size - at);

		length = newline ? (size_t)(newline - line) : size - at;
		buffer_truncate(&safe, 0);
		if (escape_content(&safe, line, length) < 0)
			return -ENOMEM;

		enum cli_colour colour = colour_of(line, length, &in_heading);
		if (colour == COLOUR_RESET)
			puts(safe.data);
		else
			printf("%s%s%s\n", cli_colour(stdout, colour), safe.data,
			       cli_colour(stdout, COLOUR_RESET));
	}
	return 0;
}

json_t *render_json_report(const struct review *review)
{
	const struct session *session = review->layer->session;
	json_t *report = cli_json_about(session->name);

	cli_json_set_path(report, "workspace", session->workspace);
	json_object_set_new(report, "revision",
			    json_sprintf("%" PRIu64, review->list->source.revision));
	return report;
}

static json_t *describe_risks(unsigned risks)
{
	json_t *names = json_array();

	for (unsigned bit = 0; bit < RISK_COUNT; bit++)
		if (risks & (1U << bit))
			json_array_append_new(names, json_string(risk_name(1U << bit)));
	return names;
}

json_t *render_json_change(const struct change *change)
{
	json_t *object = json_object();

	cli_json_set_path(object, "path", change->path);
	json_object_set_new(object, "change", json_string(change_kind_name(change->kind)));
	if (change->from)
		cli_json_set_path(object, "from", change->from);
	json_object_set_new(object, "type", json_string(change_type_name(change_mode(change))));
	json_object_set_new(object, "in_workspace", json_boolean(change->place == PLACE_WORKSPACE));
	json_object_set_new(object, "ignored", json_boolean(change->ignored_length > 0));
	json_object_set_new(object, "conflict", json_boolean(change->conflict));
	if (change->conflict)
		json_object_set_new(object, "conflict_reason", json_string(change->conflict));
	json_object_set_new(object, "risks", describe_risks(change->risks));
	if (change->held) {
		json_object_set_new(object, "outcome", json_string("held"));
		json_object_set_new(object, "held_reason", json_string(held_name(change->held)));
		json_object_set_new(object, "held_description",
				    json_string(held_description(change->held)));
	}
	return object;
}
