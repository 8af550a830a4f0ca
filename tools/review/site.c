#include "tools/review/site.h"

#include <microhttpd.h>
#include <netinet/in.h>
#include <string.h>

#include "base/array.h"
#include "base/text.h"
#include "tools/review/call.h"
#include "tools/review/document.h"

#define SCHEME "http://"
#define BEARER "Bearer "

/* Room to choose some hundred thousand changes. */
#define BODY_BYTES_MAX ((size_t)64 << 20)

/* A browser opens six. */
#define CONNECTIONS_MAX 64
#define IDLE_SECONDS 30

struct review_site {
	struct site_options options;
	struct MHD_Daemon *daemon;
	json_t *commands;
	struct gate gate;
	struct document document;
	struct secret key;
	char origin[sizeof(SCHEME "127.0.0.1:65535")];
};

enum site_route {
	ROUTE_REFUSED,
	ROUTE_PAGE,
	ROUTE_ENTER,
	ROUTE_CALL,
};

/* ---- Answering ---- */

static enum MHD_Result respond(const struct review_site *site, struct MHD_Connection *connection,
			       unsigned status, const char *type, const char *body)
{
	const char *const headers[][2] = {
		{ "Content-Type", type },
		{ "Content-Security-Policy", site->document.policy.data },
		{ "Content-Security-Policy", "frame-ancestors 'none'" },
		{ "Cache-Control", "no-store" },
		{ "Cross-Origin-Opener-Policy", "same-origin" },
		{ "Cross-Origin-Resource-Policy", "same-origin" },
		{ "Referrer-Policy", "same-origin" },
		{ "X-Content-Type-Options", "nosniff" },
	};
	struct MHD_Response *response =
		MHD_create_response_from_buffer(strlen(body), (void *)body, MHD_RESPMEM_MUST_COPY);
	enum MHD_Result result = MHD_YES;

	if (!response)
		return MHD_NO;
	for (size_t i = 0; result == MHD_YES && i < ARRAY_SIZE(headers); i++)
		result = MHD_add_response_header(response, headers[i][0], headers[i][1]);
	if (result == MHD_YES)
		result = MHD_queue_response(connection, status, response);
	MHD_destroy_response(response);
	return result;
}

static enum MHD_Result respond_text(const struct review_site *site,
				    struct MHD_Connection *connection, unsigned status,
				    const char *text)
{
	return respond(site, connection, status, "text/plain; charset=utf-8", text);
}

static enum MHD_Result refuse(const struct review_site *site, struct MHD_Connection *connection)
{
	return respond_text(site, connection, MHD_HTTP_FORBIDDEN,
			    "Open the link that 'scratchfs review' printed.\n");
}

static const char *header(struct MHD_Connection *connection, const char *name)
{
	return MHD_lookup_connection_value(connection, MHD_HEADER_KIND, name) ?: "";
}

static const char *bearer_of(struct MHD_Connection *connection)
{
	const char *value = header(connection, MHD_HTTP_HEADER_AUTHORIZATION);

	return starts_with(value, BEARER) ? value + strlen(BEARER) : "";
}

static enum MHD_Result answer_enter(struct review_site *site, struct MHD_Connection *connection)
{
	const int fd =
		MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
	const int kind = gate_redeem(&site->gate, bearer_of(connection), fd);
	char body[128];

	if (kind < 0)
		return refuse(site, connection);
	if (kind == TICKET_PRINTED && site->options.on_link_spent)
		site->options.on_link_spent(site);
	(void)snprintf(body, sizeof(body), "{\"token\": \"%s\", \"session\": \"%s\"}\n",
		       site->gate.token.text, site->options.session->id);
	return respond(site, connection, MHD_HTTP_OK, "application/json", body);
}

static enum MHD_Result answer_call(const struct review_site *site,
				   struct MHD_Connection *connection, const struct buffer *body)
{
	scoped_buffer answer = { 0 };
	struct error err = { 0 };

	int r = call_run(site->commands, site->options.session->workspace, body, &answer, &err);
	if (r == 0)
		return respond(site, connection, MHD_HTTP_OK, "application/jsonl", answer.data);
	return respond_text(site, connection,
			    r == -EINVAL ? MHD_HTTP_BAD_REQUEST : MHD_HTTP_INTERNAL_SERVER_ERROR,
			    err.message);
}

/* ---- Receiving ---- */

static enum site_route judge(const struct review_site *site, struct MHD_Connection *connection,
			     const char *method, const char *url)
{
	const char *origin = header(connection, MHD_HTTP_HEADER_ORIGIN);
	const bool from_page = strcmp(origin, site->origin) == 0;

	if (strcmp(header(connection, MHD_HTTP_HEADER_HOST), site->origin + strlen(SCHEME)) != 0 ||
	    (*origin && !from_page) || url[0] != '/')
		return ROUTE_REFUSED;
	if (strcmp(method, MHD_HTTP_METHOD_GET) == 0 && secret_matches(&site->key, url + 1, "/"))
		return ROUTE_PAGE;
	if (strcmp(method, MHD_HTTP_METHOD_POST) != 0 || !from_page)
		return ROUTE_REFUSED;
	if (secret_matches(&site->key, url + 1, "/enter"))
		return ROUTE_ENTER;
	if (secret_matches(&site->key, url + 1, "/call") &&
	    secret_matches(&site->gate.token, bearer_of(connection), ""))
		return ROUTE_CALL;
	return ROUTE_REFUSED;
}

/* Only a call has a body, and so only a holder of the token makes the server keep one. */
static enum MHD_Result begin(struct review_site *site, struct MHD_Connection *connection,
			     enum site_route route, void **ret_body)
{
	const char *length = header(connection, MHD_HTTP_HEADER_CONTENT_LENGTH);

	if (route == ROUTE_PAGE)
		return respond(site, connection, MHD_HTTP_OK, "text/html; charset=utf-8",
			       site->document.html.data);
	if (route == ROUTE_ENTER)
		return answer_enter(site, connection);
	if (route != ROUTE_CALL)
		return refuse(site, connection);
	if (strtoull(length, NULL, 10) > BODY_BYTES_MAX)
		return respond_text(site, connection, MHD_HTTP_CONTENT_TOO_LARGE,
				    "That is too much for one call; use the command line.\n");
	*ret_body = calloc(1, sizeof(struct buffer));
	return *ret_body ? MHD_YES : MHD_NO;
}

/* The library calls it with the headers, with each piece of the body, and at the body's end. */
static enum MHD_Result on_request(void *context, struct MHD_Connection *connection, const char *url,
				  const char *method, maybe_unused const char *version,
				  const char *piece, size_t *piece_size, void **state)
{
	struct review_site *site = context;
	struct buffer *body = *state;

	if (!body)
		return begin(site, connection, judge(site, connection, method, url), state);
	if (*piece_size == 0)
		return answer_call(site, connection, body);
	if (*piece_size > BODY_BYTES_MAX - body->size || buffer_add(body, piece, *piece_size) < 0)
		return MHD_NO;
	*piece_size = 0;
	return MHD_YES;
}

static void on_request_end(maybe_unused void *context,
			   maybe_unused struct MHD_Connection *connection, void **state,
			   maybe_unused enum MHD_RequestTerminationCode why)
{
	if (*state)
		buffer_free(*state);
	free(take_ptr(*state));
}

/* ---- Starting and stopping ---- */

static int listen_on_loopback(struct review_site *site, struct error *err)
{
	struct sockaddr_in address = {
		.sin_family = AF_INET,
		.sin_port = htons(site->options.port),
		.sin_addr.s_addr = htonl(INADDR_LOOPBACK),
	};
	socklen_t size = sizeof(address);
	scoped_fd fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) < 0 ||
	    bind(fd, (struct sockaddr *)&address, size) < 0 || listen(fd, CONNECTIONS_MAX) < 0 ||
	    getsockname(fd, (struct sockaddr *)&address, &size) < 0) {
		if (site->options.port)
			error_because(err, "review_port_taken");
		return error_set(err, errno, "listen on 127.0.0.1:%u: %m", site->options.port);
	}
	(void)snprintf(site->origin, sizeof(site->origin), SCHEME "127.0.0.1:%u",
		       ntohs(address.sin_port));
	return take_fd(&fd);
}

int site_start(const struct site_options *options, struct review_site **ret, struct error *err)
{
	scoped_review_site *site = calloc(1, sizeof(*site));

	if (!site)
		return error_no_memory(err);
	site->options = *options;
	if (gate_init(&site->gate, err) < 0 || secret_make(&site->key, err) < 0 ||
	    call_load_commands(&site->commands, err) < 0 ||
	    document_make(NULL, &site->document, err) < 0)
		return error_result(err);

	const int fd = listen_on_loopback(site, err);
	if (fd < 0)
		return fd;

	/* A call waits for its command, and so has a thread of its own. */
	site->daemon = MHD_start_daemon(
		MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC, 0, NULL,
		NULL, on_request, site, MHD_OPTION_LISTEN_SOCKET, fd, MHD_OPTION_CONNECTION_LIMIT,
		CONNECTIONS_MAX, MHD_OPTION_CONNECTION_TIMEOUT, IDLE_SECONDS,
		MHD_OPTION_NOTIFY_COMPLETED, on_request_end, NULL, MHD_OPTION_END);
	if (!site->daemon)
		return error_set(err, errno ?: EIO, "start serving on %s: %m", site->origin);
	*ret = take_ptr(site);
	return 0;
}

/* A browser sends no fragment anywhere, and the page takes it out of the address bar. */
int site_make_link(struct review_site *site, enum ticket_kind kind, struct site_link *ret,
		   struct error *err)
{
	struct secret ticket;

	if (gate_issue(&site->gate, kind, &ticket, err) < 0)
		return error_result(err);
	(void)snprintf(ret->text, sizeof(ret->text), "%s/%s/#%s", site->origin, site->key.text,
		       ticket.text);
	return 0;
}

void site_stop(struct review_site *site)
{
	if (!site)
		return;
	if (site->daemon)
		MHD_stop_daemon(site->daemon);
	document_free(&site->document);
	json_decref(site->commands);
	free(site);
}
