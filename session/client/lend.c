#include "session/client/lend.h"

#include <ctype.h>
#include <string.h>
#include <sys/stat.h>

#include "base/text.h"
#include "policy/load/resolve.h"
#include "policy/secrets/environment.h"
#include "sandbox/net/secrets.h"
#include "session/client/client.h"
#include "session/daemon/machine.h"
#include "session/daemon/net.h"

#define AGENT_VARIABLE "SSH_AUTH_SOCK"

static int copy_all(struct string_list *list, char *const *strings)
{
	string_list_free(list);
	for (; *strings; strings++)
		if (!string_list_add(list, *strings))
			return -ENOMEM;
	return 0;
}

static char **find_variable(const struct string_list *variables, const char *name)
{
	const size_t length = strlen(name);

	for (size_t i = 0; i < variables->count; i++)
		if (strncmp(variables->items[i], name, length) == 0 &&
		    variables->items[i][length] == '=')
			return &variables->items[i];
	return NULL;
}

static int set_variable(struct string_list *variables, const char *name, const char *value)
{
	char **known = find_variable(variables, name);
	scoped_buffer text = { 0 };

	if (buffer_printf(&text, "%s=%s", name, value) < 0)
		return -ENOMEM;
	if (!known)
		return string_list_add(variables, text.data) ? 0 : -ENOMEM;
	free(*known);
	*known = take_ptr(text.data);
	return 0;
}

static int replace_in(char **word, const char *value, const char *placeholder)
{
	scoped_buffer text = { 0 };
	const char *rest = *word;

	for (const char *found; (found = strstr(rest, value)); rest = found + strlen(value))
		if (buffer_printf(&text, "%.*s%s", (int)(found - rest), rest, placeholder) < 0)
			return -ENOMEM;
	if (rest == *word)
		return 0;
	if (buffer_add_string(&text, rest) < 0)
		return -ENOMEM;
	free(*word);
	*word = take_ptr(text.data);
	return 0;
}

/* Leaves the arguments alone if the command is given the value anyway. */
static int hide_in_arguments(struct lent_secrets *loan, const struct net_secret *secret,
			     const char *value)
{
	char **variable = find_variable(&loan->variables, secret->name);

	if (strlen(value) < SECRET_DISTINCT_BYTES ||
	    (variable && strstr(*variable + strlen(secret->name), value)))
		return 0;
	for (size_t i = 0; i < loan->arguments.count; i++)
		if (replace_in(&loan->arguments.items[i], value, secret->placeholder) < 0)
			return -ENOMEM;
	return 0;
}

/* A key that was read from a file often brings a line's end along. Leaves "" if there is none. */
static int read_value(const struct policy *policy, const struct net_secret *secret,
		      struct buffer *value, struct error *err)
{
	scoped_buffer raw = { 0 };

	if (policy_secret_value(policy, secret, &raw, err) < 0)
		return error_result(err);
	while (raw.size > 0 && isspace((unsigned char)raw.data[raw.size - 1]))
		buffer_truncate(&raw, raw.size - 1);

	const char *text = raw.data ?: "";
	text += byte_order_mark_length(text);
	text += strspn(text, " \t\r\n");
	if (strlen(text) > SECRET_BYTES_MAX)
		return error_set(err, E2BIG, "the secret $%s has more than %d bytes", secret->name,
				 SECRET_BYTES_MAX);
	for (const char *at = text; *at; at++) {
		if (!iscntrl((unsigned char)*at))
			continue;
		error_because(err, "secret_not_for_header");
		return error_set(err, EINVAL,
				 "the secret $%s has a line break or a control character",
				 secret->name);
	}
	return buffer_add_string(value, text) < 0 ? error_no_memory(err) : 0;
}

static int add_name(struct string_list *names, const char *name, struct error *err)
{
	return string_list_has(names, name) || string_list_add(names, name) ? 0
									    : error_no_memory(err);
}

static int offer(const struct policy *policy, const struct net_secret *secret,
		 struct fields *request, struct error *err)
{
	const struct net_rule rule = net_target_rule(&secret->target);
	scoped_buffer value = { 0 };
	scoped_buffer text = { 0 };

	if (read_value(policy, secret, &value, err) < 0)
		return error_result(err);
	if (value.size == 0)
		return 0;
	if (buffer_printf(&text, "%s@%s", secret->name, net_rule_format(&rule).text) < 0)
		return error_no_memory(err);
	fields_add_string(request, "secret", text.data);
	fields_add_string(request, "value", value.data);
	return 0;
}

/* Profiles name keys that most of their users do not have. */
static bool was_asked_for(const struct policy *policy, const char *name)
{
	settings_each(policy_settings(policy), setting)
		if (setting->key == KEY_SECRET && setting->source == SOURCE_FLAG &&
		    starts_with(setting->value, name) && setting->value[strlen(name)] == '@')
			return true;
	return false;
}

static int lend_secrets(struct session *session, const struct policy *policy,
			struct lent_secrets *loan, struct error *err)
{
	const struct net_policy *net = &policy_terms(policy)->net;
	scoped_message request = { 0 };
	scoped_message reply = { 0 };

	for (size_t i = 0; i < net->secret_count; i++)
		if (offer(policy, &net->secrets[i], &request.fields, err) < 0)
			return error_result(err);
	if (session_call(session, "secrets", &request, &reply, err) < 0)
		return error_result(err);

	for (struct field name = { 0 }; fields_next(&reply.fields, "name", &name);)
		if (add_name(&loan->secrets, name.value, err) < 0)
			return error_result(err);
	for (size_t i = 0; i < net->secret_count; i++) {
		const char *name = net->secrets[i].name;

		if (!string_list_has(&loan->secrets, name) && was_asked_for(policy, name) &&
		    add_name(&loan->unset, name, err) < 0)
			return error_result(err);
	}
	return 0;
}

static int lend_agent(struct session *session, struct lent_secrets *loan, struct error *err)
{
	const char *given = getenv(AGENT_VARIABLE);
	scoped_message request = { 0 };
	scoped_buffer path = { 0 };
	struct stat st;

	if (!given || stat(given, &st) < 0 || !S_ISSOCK(st.st_mode))
		return add_name(&loan->unset, AGENT_VARIABLE, err);
	if (resolve_absolute(given, NULL, &path, err) < 0)
		return error_result(err);
	fields_add_string(&request.fields, "path", path.data);
	return session_call(session, "ssh-agent", &request, NULL, err);
}

int session_lend(struct session *session, const struct policy *policy, struct lent_secrets *loan,
		 struct error *err)
{
	const struct policy_terms *terms = policy_terms(policy);

	if (terms->net.secret_count > 0 && lend_secrets(session, policy, loan, err) < 0)
		return error_result(err);
	return terms->ssh_agent ? lend_agent(session, loan, err) : 0;
}

static int apply_secret(struct lent_secrets *loan, const struct policy *policy,
			const struct net_secret *secret, struct error *err)
{
	scoped_buffer value = { 0 };

	if (!string_list_has(&loan->secrets, secret->name) ||
	    strcmp(secret->name, NET_FOLDER_NAME) == 0)
		return 0;
	if (read_value(policy, secret, &value, err) < 0)
		return error_result(err);
	if (!find_variable(&loan->variables, secret->name) &&
	    set_variable(&loan->variables, secret->name, secret->placeholder) < 0)
		return error_no_memory(err);
	return hide_in_arguments(loan, secret, value.data ?: "") < 0 ? error_no_memory(err) : 0;
}

static int apply_trust(struct string_list *variables)
{
	for (const struct trust_variable *trust = trust_variables; trust->name; trust++)
		if ((trust->needed || find_variable(variables, trust->name)) &&
		    set_variable(variables, trust->name, NET_CERTIFICATES) < 0)
			return -ENOMEM;
	return 0;
}

int loan_apply(struct lent_secrets *loan, const struct policy *policy, struct command *command,
	       struct error *err)
{
	const struct policy_terms *terms = policy_terms(policy);

	if (loan->secrets.count == 0 && !terms->ssh_agent)
		return 0;
	if (copy_all(&loan->arguments, command->argv) < 0 ||
	    copy_all(&loan->variables, command->envp) < 0)
		return error_no_memory(err);
	for (size_t i = 0; i < terms->net.secret_count; i++)
		if (apply_secret(loan, policy, &terms->net.secrets[i], err) < 0)
			return error_result(err);

	if ((loan->secrets.count > 0 && apply_trust(&loan->variables) < 0) ||
	    (terms->ssh_agent &&
	     set_variable(&loan->variables, AGENT_VARIABLE, MACHINE_SSH_AGENT) < 0) ||
	    string_list_terminate(&loan->arguments) < 0 ||
	    string_list_terminate(&loan->variables) < 0)
		return error_no_memory(err);
	command->argv = loan->arguments.items;
	command->envp = loan->variables.items;
	return 0;
}

void lent_secrets_free(struct lent_secrets *loan)
{
	string_list_free(&loan->secrets);
	string_list_free(&loan->unset);
	string_list_free(&loan->arguments);
	string_list_free(&loan->variables);
}
