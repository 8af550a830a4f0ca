#include "policy/load/setting.h"

#include <ctype.h>
#include <string.h>

#include "base/array.h"
#include "base/buffer.h"
#include "base/glob.h"
#include "base/path.h"
#include "policy/load/value.h"
#include "policy/net/net.h"

struct key {
	const char *name;
	enum setting_effect effect;
	int (*parse)(const char *text, uint64_t *ret, struct error *err); /* NULL for a path */
};

static const struct key keys[KEY_COUNT] = {
	[KEY_MODE] = { "mode", EFFECT_LEVEL, value_mode },
	[KEY_NET] = { "net", EFFECT_LEVEL, value_network },
	[KEY_ASK] = { "ask", EFFECT_LEVEL, value_switch },
	[KEY_ROOT] = { "root", EFFECT_LEVEL, value_switch },
	[KEY_REGISTRIES] = { "registries", EFFECT_LEVEL, value_switch },
	[KEY_SSH_AGENT] = { "ssh-agent", EFFECT_LEVEL, value_switch },
	[KEY_ASK_TIMEOUT] = { "ask-timeout", EFFECT_LEVEL, value_duration_ms },
	[KEY_MEMORY] = { "memory", EFFECT_LEVEL, value_bytes },
	[KEY_PIDS] = { "pids", EFFECT_LEVEL, value_count },
	[KEY_CPUS] = { "cpus", EFFECT_LEVEL, value_thousandths },
	[KEY_DISK] = { "disk", EFFECT_LEVEL, value_bytes },
	[KEY_TIMEOUT] = { "timeout", EFFECT_LEVEL, value_duration_ms },
	[KEY_PROFILE] = { "profile", EFFECT_NONE, value_name },
	[KEY_ALLOW] = { "allow", EFFECT_WIDENS, value_net_rule },
	[KEY_HOST_PORT] = { "host-port", EFFECT_WIDENS, value_port },
	[KEY_PUBLISH] = { "publish", EFFECT_WIDENS, value_publication },
	[KEY_SECRET] = { "secret", EFFECT_WIDENS, value_secret },
	[KEY_DEVICE] = { "device", EFFECT_WIDENS, value_device },
	[KEY_ENV] = { "env", EFFECT_WIDENS, value_variable },
	[KEY_WRITE] = { "write", EFFECT_WIDENS },
	[KEY_SHOW] = { "show", EFFECT_WIDENS },
	[KEY_SOCKET] = { "socket", EFFECT_WIDENS },
	[KEY_APPROVED] = { "approved", EFFECT_INTERNAL },
	[KEY_KEEP] = { "keep", EFFECT_INTERNAL },
	[KEY_PROTECT] = { "protect", EFFECT_TIGHTENS },
	[KEY_HIDE] = { "hide", EFFECT_TIGHTENS },
	[KEY_HOME] = { "home", EFFECT_INTERNAL },
	[KEY_TOOLCHAIN] = { "toolchain", EFFECT_INTERNAL },
	[KEY_WORKSPACE] = { "workspace", EFFECT_INTERNAL },
	[KEY_LAYER] = { "layer", EFFECT_WIDENS },
	[KEY_SIBLING] = { "sibling", EFFECT_INTERNAL },
	[KEY_STORE] = { "store", EFFECT_INTERNAL },
};

const char *setting_key_name(enum setting_key key)
{
	return keys[key].name;
}

const char *passage_name(enum passage passage)
{
	static const char *const names[] = { "write", "login", "transcripts" };

	return names[passage];
}

const char *setting_name(const struct setting *setting)
{
	return setting->key == KEY_WRITE ? passage_name(setting->passage) : keys[setting->key].name;
}

enum setting_effect setting_effect(enum setting_key key)
{
	return keys[key].effect;
}

bool setting_tightens(enum setting_key key)
{
	return keys[key].effect == EFFECT_TIGHTENS || key == KEY_KEEP || key == KEY_STORE;
}

bool setting_opens_network(enum setting_key key)
{
	return key == KEY_ALLOW || key == KEY_HOST_PORT || key == KEY_PUBLISH || key == KEY_SECRET;
}

enum setting_key setting_displaces(enum setting_key key)
{
	switch (key) {
	case KEY_SHOW:
		return KEY_HIDE;
	case KEY_HIDE:
		return KEY_SHOW;
	case KEY_PROTECT:
		return KEY_APPROVED;
	default:
		return KEY_COUNT;
	}
}

bool setting_is_path(enum setting_key key)
{
	return !keys[key].parse;
}

static bool spells(const char *text, const char *name)
{
	for (; *text && *name; text++, name++)
		if ((*text == '_' ? '-' : tolower((unsigned char)*text)) != *name)
			return false;
	return *text == *name;
}

enum setting_key setting_key_find(const char *name)
{
	enum setting_key key = 0;

	while (key < KEY_COUNT && !spells(name, keys[key].name))
		key++;
	return key;
}

bool setting_take_name(struct setting *draft, const char *name)
{
	draft->key = KEY_WRITE;
	for (draft->passage = PASSAGE_TRANSCRIPTS; draft->passage > PASSAGE_ALL; draft->passage--)
		if (spells(name, passage_name(draft->passage)))
			return true;
	draft->key = setting_key_find(name);
	return draft->key != KEY_COUNT;
}

bool setting_equal(const struct setting *a, const struct setting *b)
{
	return a->key == b->key && strcmp(a->value, b->value) == 0 &&
	       strcmp(a->glob ?: "", b->glob ?: "") == 0 &&
	       strcmp(a->role ?: "", b->role ?: "") == 0;
}

static int check_value(const struct setting *draft, uint64_t *ret_number, struct error *err)
{
	if (!setting_is_path(draft->key))
		return keys[draft->key].parse(draft->value, ret_number, err);
	if (draft->value[0] != '/')
		return error_set(err, EINVAL, "'%s' is not an absolute path", draft->value);
	return draft->glob ? glob_check(draft->glob, err) : 0;
}

static const char *put_string(char **cursor, const char *text)
{
	const char *copy = *cursor;

	*cursor = stpcpy(*cursor, text) + 1;
	return copy;
}

/* A setting and its strings are one allocation. */
static struct setting *setting_new(const struct setting *draft)
{
	const char *role = draft->role ?: "";
	scoped_buffer operand = { 0 }, text = { 0 };

	if (buffer_add_string(&operand, draft->value) < 0 ||
	    (draft->glob && path_append(&operand, draft->glob) < 0) ||
	    buffer_printf(&text, "%s %s%s%s (%s)", setting_name(draft), operand.data,
			  *role ? " as ~/" : "", role, draft->origin) < 0)
		return NULL;

	/* Six strings, of which `text` holds the operand, the role and the origin once more. */
	struct setting *setting = malloc(sizeof(*setting) + operand.size + 2 * text.size + 6);
	if (!setting)
		return NULL;

	char *cursor = (char *)(setting + 1);
	*setting = *draft;
	setting->value = put_string(&cursor, draft->value);
	setting->glob = draft->glob ? put_string(&cursor, draft->glob) : NULL;
	setting->origin = put_string(&cursor, draft->origin);
	setting->role = put_string(&cursor, role);
	setting->operand = put_string(&cursor, operand.data);
	setting->text = put_string(&cursor, text.data);
	return setting;
}

int settings_add(struct settings *list, const struct setting *draft, struct error *err)
{
	uint64_t number = 0;

	if (check_value(draft, &number, err) < 0)
		return error_result(err);
	if (list->count >= SETTINGS_MAX) {
		error_because(err, "too_many_settings");
		return error_set(err, E2BIG, "a policy holds at most %d settings", SETTINGS_MAX);
	}
	if (array_reserve(list->items, list->capacity, list->count + 1) < 0)
		return error_no_memory(err);

	struct setting *setting = setting_new(draft);
	if (!setting)
		return error_no_memory(err);
	setting->number = number;

	if (setting_effect(setting->key) == EFFECT_LEVEL)
		settings_remove(list, settings_get(list, setting->key));
	list->items[list->count++] = setting;
	return 0;
}

int settings_copy(struct settings *list, const struct settings *from, struct error *err)
{
	settings_each(from, setting)
		if (!setting->derived && settings_add(list, setting, err) < 0)
			return error_result(err);
	return 0;
}

const struct setting *settings_get(const struct settings *list, enum setting_key key)
{
	for (size_t i = list->count; i > 0; i--)
		if (list->items[i - 1]->key == key)
			return list->items[i - 1];
	return NULL;
}

const struct setting *settings_find(const struct settings *list, const struct setting *like)
{
	settings_each(list, setting)
		if (setting_equal(setting, like))
			return setting;
	return NULL;
}

const struct setting *settings_find_allow(const struct settings *list, const char *text)
{
	struct error ignored = { 0 };
	struct net_rule narrow, wide;

	if (net_rule_parse(text, &narrow, &ignored) < 0)
		return NULL;
	settings_each(list, setting)
		if (setting->key == KEY_ALLOW &&
		    net_rule_parse(setting->value, &wide, &ignored) == 0 &&
		    net_rule_covers(&wide, &narrow))
			return setting;
	return NULL;
}

void settings_remove(struct settings *list, const struct setting *member)
{
	size_t kept = 0;

	for (size_t i = 0; i < list->count; i++) {
		if (list->items[i] == member)
			free(list->items[i]);
		else
			list->items[kept++] = list->items[i];
	}
	list->count = kept;
}

void settings_free(struct settings *list)
{
	for (size_t i = 0; i < list->count; i++)
		free(list->items[i]);
	free(list->items);
	*list = (struct settings){ 0 };
}
