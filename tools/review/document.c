#include "tools/review/document.h"

#include <string.h>

#include "base/base64.h"
#include "tools/cli/json.h"
#include "tools/review/assets.h"
#include "tools/review/prism.h"
#include "tools/review/secret.h"

#define WORKER "worker.js"

static const char *asset_text(const char *name)
{
	const struct asset *asset = assets;

	while (strcmp(asset->name, name) != 0)
		asset++;
	return asset->text;
}

/* With Trusted Types, the browser itself refuses any string that would be parsed as markup. */
static int add_policy(struct buffer *policy, const struct secret *nonce, bool connects)
{
	return buffer_printf(policy,
			     "default-src 'none'; script-src 'nonce-%s'; style-src 'nonce-%s'; "
			     "img-src data:; worker-src blob:; connect-src %s; base-uri 'none'; "
			     "form-action 'none'; require-trusted-types-for 'script'; "
			     "trusted-types highlighter",
			     nonce->text, nonce->text, connects ? "'self'" : "'none'");
}

/* The modules import each other by name, and the map leads each name to its text. */
static int add_import_map(struct buffer *html, const struct secret *nonce)
{
	const char *separator = "";

	if (buffer_printf(html, "<script type=\"importmap\" nonce=\"%s\">{\"imports\": {",
			  nonce->text) < 0)
		return -ENOMEM;
	for (const struct asset *asset = assets; asset->name; asset++) {
		if (!strstr(asset->name, ".js") || strcmp(asset->name, WORKER) == 0)
			continue;
		if (buffer_printf(html, "%s\n\"%s\": \"data:text/javascript;base64,", separator,
				  asset->name) < 0 ||
		    base64_encode(html, asset->text, strlen(asset->text)) < 0 ||
		    buffer_add_string(html, "\"") < 0)
			return -ENOMEM;
		separator = ",";
	}
	return buffer_add_string(html, "}}</script>\n");
}

/* In JSON a '<' can only be in a string, where an escape means the same. */
static int add_data(struct buffer *html, const char *id, const char *json)
{
	if (buffer_printf(html, "<script type=\"application/json\" id=\"%s\">", id) < 0)
		return -ENOMEM;
	for (const char *bracket; (bracket = strchr(json, '<')); json = bracket + 1)
		if (buffer_add(html, json, (size_t)(bracket - json)) < 0 ||
		    buffer_add_string(html, "\\u003c") < 0)
			return -ENOMEM;
	return buffer_add_string(html, json) ?: buffer_add_string(html, "</script>\n");
}

/* Without Prism the page does without colours. */
static int add_highlighter(struct buffer *html)
{
	scoped_buffer source = { 0 };

	if (buffer_add_string(&source, asset_text(WORKER)) < 0)
		return -ENOMEM;

	int r = prism_read(&source);
	if (r < 0)
		return r == -ENOMEM ? r : 0;

	json_auto_t *string = cli_json_text(source.data);
	scoped_free char *json = json_dumps(string, JSON_ENCODE_ANY | JSON_ENSURE_ASCII);
	return json ? add_data(html, "highlighter", json) : -ENOMEM;
}

static int add_head(struct document *document, const struct secret *nonce)
{
	return buffer_printf(
		&document->html,
		"<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
		"<meta http-equiv=\"Content-Security-Policy\" content=\"%s\">\n"
		"<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
		"<title>scratchfs review</title>\n<link rel=\"icon\" href=\"data:,\">\n"
		"<style nonce=\"%s\">\n%s%s%s</style>\n",
		document->policy.data, nonce->text, asset_text("theme.css"),
		asset_text("layout.css"), asset_text("diff.css"));
}

static int add_body(struct buffer *html, const struct secret *nonce)
{
	return buffer_printf(
		html,
		"<script type=\"module\" nonce=\"%s\">import \"main.js\";</script>\n"
		"<body><noscript>This page needs JavaScript.</noscript></body>\n</html>\n",
		nonce->text);
}

int document_make(const char *report, struct document *document, struct error *err)
{
	struct buffer *html = &document->html;
	struct secret nonce;

	if (secret_make(&nonce, err) < 0)
		return error_result(err);
	if (add_policy(&document->policy, &nonce, !report) < 0 || add_head(document, &nonce) < 0 ||
	    add_import_map(html, &nonce) < 0 || add_highlighter(html) < 0 ||
	    (report && add_data(html, "report", report) < 0) || add_body(html, &nonce) < 0)
		return error_no_memory(err);
	return 0;
}

void document_free(struct document *document)
{
	buffer_free(&document->html);
	buffer_free(&document->policy);
}
