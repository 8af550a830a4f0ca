/* The package managers' files as a session sees them: the second half of registries.h. */
#include <string.h>

#include "policy/load/resolve.h"
#include "policy/secrets/managers.h"
#include "policy/secrets/registries.h"
#include "policy/secrets/secret.h"

/* A heading is none: without it, its settings would join the table before. */
static bool names_credential(const char *key, size_t length)
{
	return (key[0] != '[' && secret_is_name(key, length)) || strncmp(key, "//", 2) == 0 ||
	       manager_has_word("username keyfile client-cert", key, length);
}

/* These only tell cargo where to look for its credentials. */
static bool names_provider(const char *key, size_t length)
{
	return manager_has_word(
		"credential-provider global-credential-providers cargo:token cargo:libsecret", key,
		length);
}

/* Adds the line unless it holds a credential. Returns 1 if it was added. */
static int add_clean_line(const char *line, struct buffer *out)
{
	scoped_buffer stripped = { 0 }, redacted = { 0 };
	size_t length;
	const char *key = manager_key_of(line, &length);

	if (secret_strip_urls(&stripped, line) < 0 || secret_redact(&redacted, line) < 0)
		return -ENOMEM;
	if (!names_provider(key, length) &&
	    (strcmp(stripped.data, redacted.data) != 0 || names_credential(key, length)))
		return 0;
	return buffer_printf(out, "%s\n", stripped.data) ?: 1;
}

int registries_sanitize(const char *text, struct buffer *out)
{
	scoped_free char *copy = strdup(text);
	size_t dropped_indent = SIZE_MAX;

	if (!copy)
		return -ENOMEM;
	for (char *rest = copy; rest;) {
		const char *line = strsep(&rest, LINE_ENDS);
		size_t indent = strspn(line, BLANKS);

		/* What is indented under a credential is the rest of it. */
		if (manager_is_comment(line) || indent > dropped_indent)
			continue;

		int r = add_clean_line(line, out);
		if (r < 0)
			return r;
		dropped_indent = r ? SIZE_MAX : indent;
	}
	return buffer_add_string(out, "");
}

struct presenting {
	const struct policy *policy;
	registries_visitor *visit;
	void *context;
	bool wanted;
};

static int present_file(void *context, const char *path, const struct buffer *content,
			struct error *err)
{
	const struct presenting *presenting = context;
	scoped_buffer place = { 0 }, clean = { 0 };

	if (resolve_path(path, RESOLVE_PARENT, &place) < 0 ||
	    registries_sanitize(content->data, &clean) < 0)
		return error_no_memory(err);

	struct verdict verdict = policy_judge(presenting->policy, place.data);
	bool is_hidden_by_default = verdict.route == ROUTE_HIDDEN &&
				    verdict.rule->key == KEY_HIDE &&
				    verdict.rule->source == SOURCE_DEFAULT;
	return presenting->visit(presenting->context, place.data,
				 presenting->wanted && is_hidden_by_default ? &clean : NULL, err);
}

static int present_files(struct presenting presenting, struct error *err)
{
	for (const struct manager *manager = managers; manager->name; manager++)
		if (manager_visit_files(manager, policy_terms(presenting.policy)->workspace,
					present_file, &presenting, err) < 0)
			return error_result(err);
	return 0;
}

int registries_visit_files(const struct policy *policy, registries_visitor *visit, void *context,
			   struct error *err)
{
	const struct setting *wanted = settings_get(policy_settings(policy), KEY_REGISTRIES);

	if (!wanted)
		return 0;
	return present_files((struct presenting){ policy, visit, context, wanted->number }, err);
}

/* Whether any line, a comment included, would be changed or dropped. 1, 0 or -ENOMEM. */
static int holds_credential(const char *text)
{
	scoped_free char *copy = strdup(text);

	if (!copy)
		return -ENOMEM;
	for (char *rest = copy; rest;) {
		const char *line = strsep(&rest, LINE_ENDS);
		scoped_buffer clean = { 0 };

		int r = add_clean_line(line, &clean);
		if (r < 0)
			return r;
		if (clean.size != strlen(line) + 1)
			return 1;
	}
	return 0;
}

struct sifting {
	registries_visitor *visit;
	void *context;
};

static int sift_file(void *context, const char *path, const struct buffer *content,
		     struct error *err)
{
	const struct sifting *sifting = context;
	scoped_buffer place = { 0 };

	int r = holds_credential(content->data);
	if (r == 0)
		return 0;
	if (r < 0 || resolve_path(path, RESOLVE_PARENT, &place) < 0)
		return error_no_memory(err);
	return sifting->visit(sifting->context, place.data, content, err);
}

int registries_visit_secret_files(const char *workspace, registries_visitor *visit, void *context,
				  struct error *err)
{
	struct sifting sifting = { visit, context };

	for (const struct manager *manager = managers; manager->name; manager++)
		if (manager->is_often_harmless &&
		    manager_visit_files(manager, workspace, sift_file, &sifting, err) < 0)
			return error_result(err);
	return 0;
}

struct search {
	const char *path;
	bool found;
};

static int compare_file(void *context, const char *path, const struct buffer *content,
			maybe_unused struct error *err)
{
	struct search *search = context;

	search->found |= content && strcmp(path, search->path) == 0;
	return 0;
}

int registries_presents(const struct policy *policy, const char *path, struct error *err)
{
	struct search search = { path };

	return registries_visit_files(policy, compare_file, &search, err) ?: search.found;
}

int registries_would_present(const struct policy *policy, const char *path, struct error *err)
{
	struct search search = { path };

	return present_files((struct presenting){ policy, compare_file, &search, true }, err)
		       ?: search.found;
}
