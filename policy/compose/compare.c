#include "policy/compose/compare.h"

static uint64_t level_of(const struct settings *list, enum setting_key key)
{
	const struct setting *setting = settings_get(list, key);

	if (setting)
		return setting->number;
	return key >= KEY_MEMORY && key <= KEY_TIMEOUT ? SETTING_UNLIMITED : 0;
}

static enum comparison compare_level(uint64_t level, uint64_t other)
{
	if (level == other)
		return COMPARED_SAME;
	return level < other ? COMPARED_STRICTER : COMPARED_WEAKER;
}

/* A hide that is there already may still lose to a show that the new one would beat. */
static bool holds(const struct settings *list, const struct setting *wanted)
{
	settings_each(list, setting)
		if (setting_equal(setting, wanted) && !setting->derived &&
		    (wanted->key != KEY_HIDE || setting->source >= wanted->source))
			return true;
	return false;
}

enum comparison compare_setting(const struct settings *list, const struct setting *setting)
{
	enum setting_effect effect = setting_effect(setting->key);

	if (effect == EFFECT_LEVEL)
		return compare_level(setting->number, level_of(list, setting->key));
	if (effect == EFFECT_NONE || holds(list, setting) ||
	    (setting->key == KEY_ALLOW && settings_find_allow(list, setting->value)))
		return COMPARED_SAME;
	return effect == EFFECT_TIGHTENS ? COMPARED_STRICTER : COMPARED_WEAKER;
}
