#include "tools/cli/json.h"

#include <string.h>

#include "base/base64.h"
#include "base/clock.h"
#include "base/escape.h"
#include "base/scope.h"
#include "tools/cli/hints/hints.h"

#define JSON_FORMAT_VERSION 1
#define REPLACEMENT_CHARACTER "\xef\xbf\xbd"
#define UTF8_BYTES_MAX 4

/* An object with a field missing would mislead its reader. */
_Noreturn static void out_of_memory(void)
{
	(void)fputs("scratchfs: out of memory\n", stderr);
	_exit(STATUS_FAILED);
}

static void *allocate(size_t size)
{
	void *memory = malloc(size);

	if (!memory)
		out_of_memory();
	return memory;
}

json_t *cli_json_new(void)
{
	json_set_alloc_funcs(allocate, free);
	return json_pack("{si}", "version", JSON_FORMAT_VERSION);
}

json_t *cli_json_about(const char *session)
{
	json_t *object = cli_json_new();

	json_object_set_new(object, "session", cli_json_text(session));
	return object;
}

/* The length of the character at `text`, or 0 if none starts there. */
static size_t character_length(const char *text)
{
	for (size_t length = 1; length <= UTF8_BYTES_MAX && text[length - 1]; length++)
		if (utf8_is_valid(text, length))
			return length;
	return 0;
}

json_t *cli_json_text(const char *text)
{
	if (!text)
		return json_null();
	if (utf8_is_valid(text, strlen(text)))
		return json_string(text);

	scoped_free char *repaired = allocate(strlen(text) * strlen(REPLACEMENT_CHARACTER) + 1);
	char *end = repaired;

	while (*text) {
		size_t length = character_length(text);

		end = length ? mempcpy(end, text, length) : stpcpy(end, REPLACEMENT_CHARACTER);
		text += length ? length : 1;
	}
	return json_stringn(repaired, (size_t)(end - repaired));
}

void cli_json_set_path(json_t *object, const char *key, const char *path)
{
	scoped_buffer encoded = { 0 };
	char bytes_key[64];

	(void)json_object_set_new(object, key, cli_json_text(path));
	if (!path || utf8_is_valid(path, strlen(path)))
		return;
	(void)snprintf(bytes_key, sizeof(bytes_key), "%s_base64", key);
	if (base64_encode(&encoded, path, strlen(path)) < 0)
		out_of_memory();
	(void)json_object_set_new(object, bytes_key, json_string(encoded.data));
}

int cli_json_get_path(const json_t *object, const char *key, struct buffer *path)
{
	char bytes_key[64];

	(void)snprintf(bytes_key, sizeof(bytes_key), "%s_base64", key);

	const char *text = json_string_value(json_object_get(object, key));
	const char *encoded = json_string_value(json_object_get(object, bytes_key));
	int r = encoded ? base64_decode(path, encoded) : buffer_add_string(path, text ?: "");

	return r == 0 && (path->size == 0 || strlen(path->data) != path->size) ? -EINVAL : r;
}

json_t *cli_json_time(int64_t time_ns)
{
	time_t seconds = timespec_from_ns(time_ns).tv_sec;
	char text[sizeof("2031-04-05T06:07:08Z")];
	struct tm parts;

	if (!gmtime_r(&seconds, &parts) || !strftime(text, sizeof(text), "%FT%TZ", &parts))
		return json_null();
	return json_string(text);
}

void cli_json_set_error(json_t *object, const char *code, const struct error *err)
{
	(void)json_object_set_new(object, "error",
				  json_pack("{ss so so}", "code", code, "message",
					    cli_json_text(err->message), "hint",
					    cli_json_text(cli_error_hint(err))));
}

void cli_json_print(json_t *object)
{
	/* A failed write leaves the stream's error flag, which is checked before exiting. */
	(void)json_dumpf(object, stdout, JSON_ENSURE_ASCII);
	(void)putchar('\n');
	json_decref(object);
}
