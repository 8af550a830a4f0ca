/* The executable that does the work of `scratchfs review`. */
#include <signal.h>
#include <sys/stat.h>

#include "base/number.h"
#include "tools/cli/dispatch.h"
#include "tools/cli/json.h"
#include "tools/cli/output.h"
#include "tools/cli/review/command.h"
#include "tools/cli/select.h"
#include "tools/review/child.h"
#include "tools/review/report.h"
#include "tools/review/site.h"

/* A browser leaves port 80 out of its Host and Origin, and refuses many others below this. */
#define PORT_MIN 1024

static void print_json(const struct session *session, const char *key, const char *value)
{
	json_t *object = cli_json_about(session->name);

	cli_json_set_path(object, "workspace", session->workspace);
	cli_json_set_path(object, key, value);
	cli_json_print(object);
}

static int write_report(const struct cli_args *args, const struct session *session,
			const char *path, struct error *err)
{
	const struct review_options *options = args->options;

	if (report_write(session, path, options->ignored, err) < 0)
		return error_result(err);
	if (args->json)
		print_json(session, "output", path);
	else
		cli_say("%s: wrote %s", session->name, path);
	return STATUS_DONE;
}

/* Only for a terminal: a ticket that nobody spends must not lie in a log. */
static void print_next_link(struct review_site *site)
{
	struct site_link link;
	struct error err = { 0 };

	if (site_make_link(site, TICKET_PRINTED, &link, &err) < 0) {
		cli_print_error(&err);
		return;
	}
	cli_say("that link is spent; for another tab, open this one");
	puts(link.text);
}

static int print_link(const struct cli_args *args, const struct session *session,
		      struct review_site *site, struct error *err)
{
	struct site_link link;
	struct stat st;

	if (site_make_link(site, TICKET_PRINTED, &link, err) < 0)
		return error_result(err);
	if (fstat(STDOUT_FILENO, &st) == 0 && S_ISREG(st.st_mode))
		cli_warn("the link goes to a file, where a session may read it before you use it");
	if (args->json) {
		print_json(session, "url", link.text);
	} else {
		cli_say("%s: the review page is at this link, which works once; Ctrl-C ends it",
			session->name);
		puts(link.text);
	}
	return fflush(stdout) == 0 ? 0 : error_set(err, errno, "print the link: %m");
}

static void open_browser(struct review_site *site)
{
	struct site_link link;
	struct error err = { 0 };

	if (site_make_link(site, TICKET_LAUNCHED, &link, &err) < 0 ||
	    child_start_browser(link.text, &err) < 0)
		cli_note("no browser was opened: %s", err.message);
}

static int serve(const struct cli_args *args, const struct session *session, uint16_t port,
		 struct error *err)
{
	const struct review_options *options = args->options;
	const struct site_options site_options = {
		.session = session,
		.port = port,
		.on_link_spent = !args->json && isatty(STDOUT_FILENO) ? print_next_link : NULL,
	};
	scoped_review_site *site = NULL;
	sigset_t endings;
	int ending;

	(void)sigemptyset(&endings);
	(void)sigaddset(&endings, SIGINT);
	(void)sigaddset(&endings, SIGTERM);
	(void)pthread_sigmask(SIG_BLOCK, &endings, NULL);
	if (site_start(&site_options, &site, err) < 0 || print_link(args, session, site, err) < 0)
		return error_result(err);
	if (!options->no_open)
		open_browser(site);

	/* A second signal does not wait for the calls that are under way. */
	(void)sigwait(&endings, &ending);
	(void)pthread_sigmask(SIG_UNBLOCK, &endings, NULL);
	return STATUS_DONE;
}

static int parse_port(const char *text, uint16_t *ret, struct error *err)
{
	uint64_t port;

	if (!number_parse(text, UINT16_MAX, &port) || port < PORT_MIN)
		return cli_usage_error(err, "--port takes a number from %d to %d, not '%s'",
				       PORT_MIN, UINT16_MAX, text);
	*ret = (uint16_t)port;
	return 0;
}

static int review_run(const struct cli_args *args, struct error *err)
{
	const struct review_options *options = args->options;
	scoped_session *session = NULL;
	uint16_t port = 0;

	if (options->port && options->output)
		return cli_usage_error(err, "--port and --output cannot be used together");
	if (options->ignored && !options->output)
		return cli_usage_error(err, "--ignored needs --output");
	if ((options->port && parse_port(options->port, &port, err) < 0) ||
	    cli_open_session(args, SESSION_READ, &session, err) < 0)
		return error_result(err);
	return options->output ? write_report(args, session, options->output, err)
			       : serve(args, session, port, err);
}

int main(int argc, char **argv)
{
	struct cli_command command = cmd_review;
	const struct cli_command *const commands[] = { &command, NULL };
	const struct cli_group groups[] = { { commands }, { 0 } };

	command.run = review_run;
	return cli_main(groups, argc, argv);
}
