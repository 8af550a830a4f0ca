#include "session/api/policy/context.h"

#include "base/escape.h"
#include "policy/compose/grants.h"
#include "policy/load/value.h"

/* A prompt has little room: longer lists end with a count. */
#define CONTEXT_LISTED_MAX 12

struct sentence {
	FILE *stream;
	const char *lead;
	size_t count;
};

static void list_item(struct sentence *listing, const char *item)
{
	if (++listing->count > CONTEXT_LISTED_MAX)
		return;
	fputs(listing->count == 1 ? listing->lead : ", ", listing->stream);
	escape_print(listing->stream, item);
}

static void list_end(const struct sentence *listing)
{
	if (listing->count > CONTEXT_LISTED_MAX)
		fprintf(listing->stream, " and %zu more", listing->count - CONTEXT_LISTED_MAX);
	if (listing->count > 0)
		fputs(".\n", listing->stream);
}

static void list_settings(FILE *stream, const struct policy *policy, enum setting_key key,
			  const char *lead)
{
	const struct settings *list = policy_settings(policy);
	struct sentence listing = { stream, lead };

	settings_each(list, setting)
		if (setting->key == key && setting->source != SOURCE_DEFAULT && !setting->derived &&
		    (setting->source != SOURCE_PROFILE || key != KEY_SHOW))
			list_item(&listing, setting->operand);
	list_end(&listing);
}

static int describe_files(FILE *stream, const struct policy *policy, struct error *err)
{
	static const char *const modes[] = {
		[MODE_READ_ONLY] = "Files are read-only. Only temp directories can be written.",
		[MODE_SCRATCH] = "Writes anywhere go to a disposable layer, and reach the real "
				 "filesystem only when the user commits them.",
		[MODE_DIRECT] =
			"Writes to the workspace are real and immediate. Temp directories are "
			"disposable, and all else is read-only.",
		[MODE_OFF] = "Nothing is isolated.",
	};
	struct sentence granted = { stream, "Written straight to the real filesystem: " };
	scoped_free struct grant *grants = NULL;
	size_t count;

	if (policy_grants(policy, &grants, &count, err) < 0)
		return error_result(err);
	fprintf(stream, "%s\n", modes[policy_terms(policy)->mode]);
	for (size_t i = 0; i < count; i++)
		if (grants[i].kind != GRANT_INERT)
			list_item(&granted, grants[i].path);
	list_end(&granted);
	list_settings(stream, policy, KEY_LAYER, "Always disposable: ");
	list_settings(stream, policy, KEY_PROTECT, "Read-only: ");
	fputs("The user's credentials, such as SSH keys and cloud logins, are hidden.\n", stream);
	list_settings(stream, policy, KEY_HIDE, "Also hidden: ");
	list_settings(stream, policy, KEY_SHOW, "Visible all the same: ");
	return 0;
}

static void describe_network(FILE *stream, const struct policy *policy)
{
	static const char *const modes[] = {
		[NET_NONE] = "The network is closed, but for this sandbox's own loopback.",
		[NET_PUBLIC] = "The public internet is open on ports 80 and 443.",
		[NET_HOST] = "The network is the host's, without limits.",
	};

	fprintf(stream, "%s\n", modes[policy_terms(policy)->net.mode]);
	list_settings(stream, policy, KEY_ALLOW, "Allowed hosts: ");
	list_settings(stream, policy, KEY_HOST_PORT, "The host's ports on loopback: ");
	list_settings(stream, policy, KEY_SECRET, "Placeholders that work in request headers: ");
	list_settings(stream, policy, KEY_PUBLISH, "Ports that the host can reach: ");
}

static void describe_limits(FILE *stream, const struct policy *policy)
{
	struct sentence limits = { stream, "Limits: " };

	for (enum setting_key key = KEY_MEMORY; key <= KEY_TIMEOUT; key++) {
		const struct setting *limit = settings_get(policy_settings(policy), key);

		if (limit && limit->number != SETTING_UNLIMITED) {
			list_item(&limits, setting_key_name(key));
			fprintf(stream, " %s", limit->value);
		}
	}
	list_end(&limits);
}

static int describe(FILE *stream, const struct policy *policy, struct error *err)
{
	const struct policy_terms *terms = policy_terms(policy);

	fprintf(stream, "You are in a scratchfs sandbox in %s mode. The workspace is ",
		mode_name(terms->mode));
	escape_print(stream, terms->workspace);
	fputs(".\n", stream);
	if (describe_files(stream, policy, err) < 0)
		return error_result(err);
	describe_network(stream, policy);
	describe_limits(stream, policy);
	if (terms->root)
		fputs("You are root here, so packages install without sudo.\n", stream);
	if (terms->ask)
		fputs("A write or connection that is not allowed waits for the user's answer.\n",
		      stream);
	fputs("Only the user can change these rules, from outside. To see which one applies, run: "
	      "scratchfs check read|write|connect TARGET\n",
	      stream);
	return 0;
}

int api_context(const struct policy *policy, char **ret_text, struct error *err)
{
	scoped_free char *text = NULL;
	size_t size;
	FILE *stream = open_memstream(&text, &size);

	if (!stream)
		return error_no_memory(err);

	int r = describe(stream, policy, err);
	if (fclose(stream) != 0)
		return error_no_memory(err);
	if (r == 0)
		*ret_text = take_ptr(text);
	return r;
}
