/* A stored policy meets a new request, which may tighten it and never weaken it. */
#include <string.h>
#include <sys/stat.h>

#include "policy/compose/compare.h"
#include "policy/compose/enforce.h"
#include "policy/compose/sources.h"
#include "policy/quote.h"

static int add_option(struct buffer *line, const struct setting *setting)
{
	bool is_switch = setting->key == KEY_ASK || setting->key == KEY_ROOT ||
			 setting->key == KEY_SSH_AGENT;

	if (buffer_printf(line, "%s--%s", line->size ? " " : "", setting_key_name(setting->key)) <
	    0)
		return -ENOMEM;
	return is_switch ? 0 : quote_word(line, setting->operand);
}

/* A profile's settings are asked for by naming the profile. */
static int list_weaker(const struct settings *stored, const struct settings *asked,
		       struct buffer *options)
{
	bool by_profile = false;

	settings_each(asked, setting) {
		if (compare_setting(stored, setting) != COMPARED_WEAKER)
			continue;
		if (setting->source == SOURCE_PROFILE)
			by_profile = true;
		else if (add_option(options, setting) < 0)
			return -ENOMEM;
	}
	settings_each(asked, setting)
		if (by_profile && setting->key == KEY_PROFILE && add_option(options, setting) < 0)
			return -ENOMEM;
	return 0;
}

static int describe_difference(struct buffer *text, const struct setting *present,
			       const struct setting *asked)
{
	if (setting_effect(asked->key) == EFFECT_LEVEL && present)
		return buffer_printf(text, "has %s %s, not %s", setting_key_name(asked->key),
				     present->value, asked->text);

	scoped_buffer option = { 0 };
	return add_option(&option, asked)
		       ?: buffer_printf(text, "does not have %s (%s)", option.data, asked->origin);
}

static int refuse_weaker(const struct settings *stored, const struct settings *asked,
			 const struct setting *first, const char *session, struct error *err)
{
	const struct setting *present = settings_get(stored, first->key);
	scoped_buffer options = { 0 }, difference = { 0 };

	if (first->key == KEY_MODE && first->number == MODE_OFF) {
		error_because(err, "resumed_in_mode_off");
		return error_set(err, EPERM,
				 "session '%s' has mode %s, and cannot be resumed in mode off",
				 session, present->value);
	}

	int r = describe_difference(&difference, present, first);
	if (r < 0 || list_weaker(stored, asked, &options) < 0)
		return error_no_memory(err);
	error_because(err, "policy_frozen");
	return error_set(err, EPERM, "session '%s' %s; to widen it, run: scratchfs policy -s %s %s",
			 session, difference.data, session, options.data);
}

static int read_source(const struct settings *stored, enum setting_source source,
		       const struct policy_request *request, struct settings *asked,
		       struct error *err)
{
	scoped_settings said = { 0 };

	if (source_read(source, request, stored, &said, err) < 0)
		return error_result(err);
	(void)source_cancel_rules(&said, asked);
	return settings_copy(asked, &said, err);
}

/* An approval would beat a new protection; and asking for a show again must count as weaker. */
static void drop_displaced(struct settings *list, const struct setting *setting)
{
	struct setting opposite = *setting;

	opposite.key = setting_displaces(setting->key);
	for (const struct setting *found; (found = settings_find(list, &opposite));)
		settings_remove(list, found);
}

/* A narrow rule that is asked for again must outlive the wide one that is cancelled. */
static bool adds_nothing(const struct settings *list, const struct setting *same)
{
	if (same->key == KEY_ALLOW)
		return compare_setting(list, same) == COMPARED_SAME;
	return same->key != KEY_PROFILE || settings_find(list, same);
}

/* A symlink to a socket is asked for along with its target, which may be another by now. */
static bool is_socket_held(const struct settings *frozen, const struct settings *asked,
			   const struct setting *socket)
{
	struct stat st, other_st;

	if (socket->key != KEY_SOCKET || stat(socket->value, &st) < 0)
		return false;
	settings_each(asked, other)
		if (other->key == KEY_SOCKET && settings_find(frozen, other) &&
		    stat(other->value, &other_st) == 0 && st.st_dev == other_st.st_dev &&
		    st.st_ino == other_st.st_ino)
			return true;
	return false;
}

int policy_resume(const struct settings *frozen, const struct policy_request *request,
		  const char *session, struct policy **ret, struct policy_change *ret_change,
		  struct error *err)
{
	scoped_settings asked = { 0 }, list = { 0 }, added = { 0 };
	scoped_policy *policy = NULL;

	if (read_source(frozen, SOURCE_VARIABLE, request, &asked, err) < 0 ||
	    read_source(frozen, SOURCE_FLAG, request, &asked, err) < 0 ||
	    settings_copy(&list, frozen, err) < 0)
		return error_result(err);

	/* Where "net none" was said before, the rules came with it or later, and so stand. */
	*ret_change = (struct policy_change){
		.tightened = !source_closes_network(frozen) && source_cancel_rules(&asked, &list),
	};
	settings_each(&asked, setting) {
		enum comparison comparison = compare_setting(frozen, setting);

		if (is_socket_held(frozen, &asked, setting))
			continue;
		if (comparison == COMPARED_WEAKER)
			return refuse_weaker(frozen, &asked, setting, session, err);
		if (comparison == COMPARED_SAME && adds_nothing(&list, setting))
			continue;
		if (setting->key == KEY_TIMEOUT) {
			ret_change->timeout_ms = setting->number;
			continue;
		}
		drop_displaced(&list, setting);
		if (settings_add(&list, setting, err) < 0 || settings_add(&added, setting, err) < 0)
			return error_result(err);
		ret_change->tightened |= comparison == COMPARED_STRICTER;
	}
	if (!ret_change->tightened)
		return policy_compile(&list, ret, err);
	if (policy_build(&list, &policy, err) < 0 || enforce_check(policy, &added, err) < 0)
		return error_result(err);
	*ret = take_ptr(policy);
	return 0;
}
