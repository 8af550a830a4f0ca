/*
 * A path is judged by walking it from the root, one name at a time. The rules that match at each
 * depth override what the walk has found so far, which is how the longest path wins. Two things are
 * tracked apart, so that neither can override the other: whether the path is seen (hide and show),
 * and where a write goes (all the rest). What the lists withhold is decided at the end.
 */
#include "policy/route/route.h"

#include <limits.h>
#include <string.h>

#include "policy/route/ruleset.h"
#include "policy/route/withholding.h"

struct pursuit {
	const struct path_rule *rule;
	uint64_t state;
};

/* The rules that match at one depth. */
struct matches {
	const struct setting *sight; /* the hide or show that wins */
	const struct setting *layer, *write, *workspace, *sibling, *keep;
	const struct setting *protect, *protect_glob, *approved, *store;
};

struct route_walk {
	const struct ruleset *rules;
	const struct branch *branch; /* NULL once the path has left the tree of rules */
	const struct setting *hide;
	enum route open; /* where a write goes unless it is refused, by `opener` */
	const struct setting *opener;
	const struct setting *refusal;	    /* which a longer grant lifts */
	const struct setting *firm_refusal; /* which no grant lifts */
	const struct setting *keep;
	struct withholding lists;
	size_t at; /* the length of the path that has been walked */
	size_t pursuit_count;
	struct pursuit *pursuits; /* the globs that may yet match */
};

static size_t literal_length(const struct setting *rule)
{
	size_t length = strlen(rule->value);

	if (!rule->glob)
		return SIZE_MAX;
	for (const char *at = rule->glob; *at; at++)
		length += !strchr("*?/", *at);
	return length;
}

/* Of two rules for one path: the later source, then the more exact, then the stricter. */
static bool outranks(const struct setting *rule, const struct setting *other)
{
	if (rule->source != other->source)
		return rule->source > other->source;
	if (literal_length(rule) != literal_length(other))
		return literal_length(rule) > literal_length(other);
	return rule->key == KEY_HIDE;
}

static void note_match(struct route_walk *walk, struct matches *found, const struct setting *rule)
{
	withholding_note(&walk->lists, rule, walk->at);
	switch (rule->key) {
	case KEY_HIDE:
	case KEY_SHOW:
	case KEY_SOCKET:
		if (!found->sight || outranks(rule, found->sight))
			found->sight = rule;
		break;
	case KEY_PROTECT:
		*(rule->glob ? &found->protect_glob : &found->protect) = rule;
		break;
	case KEY_WRITE:
		if (rule->passage != PASSAGE_ALL && (!found->sight || outranks(rule, found->sight)))
			found->sight = rule;
		if (!found->write || rule->passage < found->write->passage)
			found->write = rule;
		break;
	case KEY_WORKSPACE:
		found->workspace = rule;
		break;
	case KEY_LAYER:
		found->layer = rule;
		break;
	case KEY_SIBLING:
		found->sibling = rule;
		break;
	case KEY_KEEP:
		found->keep = rule;
		break;
	case KEY_APPROVED:
		found->approved = rule;
		break;
	case KEY_STORE:
		found->store = rule;
		break;
	default:
		break;
	}
}

static void open_to(struct route_walk *walk, enum route route, const struct setting *rule)
{
	walk->open = route;
	walk->opener = rule;
	walk->refusal = NULL;
}

/* A glob does not grant into a stricter tree that lies beneath its start. */
static void drop_granting_globs(struct route_walk *walk)
{
	size_t kept = 0;

	for (size_t i = 0; i < walk->pursuit_count; i++)
		if (walk->pursuits[i].rule->setting->key != KEY_WRITE)
			walk->pursuits[kept++] = walk->pursuits[i];
	walk->pursuit_count = kept;
}

static void enter_workspace(struct route_walk *walk, const struct setting *workspace)
{
	enum policy_mode mode = walk->rules->terms.mode;

	open_to(walk, mode == MODE_DIRECT ? ROUTE_HOST : ROUTE_LAYER, workspace);
	if (mode == MODE_READ_ONLY)
		walk->refusal = walk->rules->mode;
	drop_granting_globs(walk);
}

/* The later wins a tie. That is the stricter, except that a temp directory can be granted. */
static void apply_writes(struct route_walk *walk, const struct matches *found)
{
	if (found->layer) {
		open_to(walk, ROUTE_LAYER, found->layer);
		drop_granting_globs(walk);
	}
	bool held = found->layer && found->layer->source != SOURCE_DEFAULT;
	if (found->write && !held && walk->rules->terms.mode != MODE_READ_ONLY)
		open_to(walk, ROUTE_HOST, found->write);
	if (found->workspace)
		enter_workspace(walk, found->workspace);
	if (found->sibling && walk->refusal == walk->rules->mode)
		open_to(walk, ROUTE_LAYER, found->sibling);
	if (found->keep)
		walk->keep = found->keep;
	if (found->protect) {
		walk->refusal = found->protect;
		drop_granting_globs(walk);
	}
	if (found->protect_glob)
		walk->firm_refusal = found->protect_glob;
	if (found->approved) {
		open_to(walk, walk->open, found->approved);
		walk->firm_refusal = NULL;
	}
}

static void apply_sight(struct route_walk *walk, const struct matches *found)
{
	const struct setting *sight = found->sight;

	/* Only a hide that names the workspace itself covers it. */
	if (found->workspace && (!sight || sight->glob || sight->derived))
		walk->hide = NULL;
	else if (sight)
		walk->hide = sight->key == KEY_HIDE ? sight : NULL;
	if (found->store) {
		walk->hide = found->store;
		walk->branch = NULL;
	}
}

/* Takes in the rules of the branch that the walk has reached. */
static void arrive(struct route_walk *walk, struct matches *found)
{
	const struct path_rule *rules = walk->branch ? walk->branch->rules : NULL;

	for (const struct path_rule *rule = rules; rule; rule = rule->next)
		if (!rule->glob)
			note_match(walk, found, rule->setting);
	apply_writes(walk, found);
	apply_sight(walk, found);

	for (const struct path_rule *rule = rules; rule; rule = rule->next)
		if (rule->glob)
			walk->pursuits[walk->pursuit_count++] =
				(struct pursuit){ rule, glob_start(rule->glob) };
}

static void pursue_globs(struct route_walk *walk, const char *at, size_t length,
			 struct matches *found)
{
	char name[NAME_MAX + 1];
	size_t kept = 0;

	/* No file has a longer name. */
	*(char *)mempcpy(name, at, length < NAME_MAX ? length : NAME_MAX) = '\0';
	for (size_t i = 0; i < walk->pursuit_count; i++) {
		const struct path_rule *rule = walk->pursuits[i].rule;
		uint64_t state = glob_step(rule->glob, walk->pursuits[i].state, name);

		if (glob_matched(rule->glob, state))
			note_match(walk, found, rule->setting);
		if (glob_continues(rule->glob, state))
			walk->pursuits[kept++] = (struct pursuit){ rule, state };
	}
	walk->pursuit_count = kept;
}

static void step(struct route_walk *walk, const char *name, size_t length)
{
	struct matches found = { 0 };

	walk->at += 1 + length;
	if (walk->branch)
		walk->branch = branch_child(walk->branch, name, length);
	if (walk->pursuit_count > 0)
		pursue_globs(walk, name, length, &found);
	arrive(walk, &found);
}

static bool is_hidden(const struct route_walk *walk)
{
	return walk->hide && !(walk->branch && walk->branch->shown_beneath);
}

static struct route_walk walk_path(const struct policy *policy, const char *path,
				   struct pursuit pursuits[static GLOBS_MAX])
{
	const struct ruleset *rules = policy_rules(policy);
	enum policy_mode mode = rules->terms.mode;
	struct route_walk walk = {
		.rules = rules,
		.branch = rules->root,
		.open = mode >= MODE_DIRECT ? ROUTE_HOST : ROUTE_LAYER,
		.opener = rules->mode,
		.refusal = mode == MODE_READ_ONLY || mode == MODE_DIRECT ? rules->mode : NULL,
		.lists.path = path,
		.pursuits = pursuits,
	};

	if (mode == MODE_OFF)
		return walk;

	arrive(&walk, &(struct matches){ 0 });
	for (const char *at = path + 1; *at && !is_hidden(&walk);) {
		const char *end = strchrnul(at, '/');

		if (!walk.branch && walk.pursuit_count == 0)
			break;
		step(&walk, at, (size_t)(end - at));
		at = *end ? end + 1 : end;
	}
	if (strstr(path, "/" POLICY_STAGE_PREFIX))
		apply_sight(&walk, &(struct matches){ .store = rules->store });
	return walk;
}

enum whose {
	THE_HOSTS,
	THE_SESSIONS,
};

static struct verdict judge(const struct policy *policy, const char *path, enum whose file)
{
	struct pursuit pursuits[GLOBS_MAX];
	const struct route_walk walk = walk_path(policy, path, pursuits);
	const struct setting *refusal = walk.firm_refusal ?: walk.refusal;
	struct verdict verdict = { walk.open, walk.open, walk.opener,
				   .passage = walk.opener->passage };

	if (walk.rules->terms.mode == MODE_OFF)
		return verdict;

	const struct setting *withholder = withholding_decide(&walk.lists, &verdict);
	const bool leads_on =
		walk.branch && (walk.branch->shown_beneath || walk.branch->opened_beneath);
	if (is_hidden(&walk))
		return (struct verdict){ ROUTE_HIDDEN, ROUTE_HIDDEN, walk.hide,
					 .kind = verdict.kind };
	if (withholder && !leads_on && file == THE_HOSTS)
		return (struct verdict){ ROUTE_HIDDEN, ROUTE_HIDDEN, withholder,
					 verdict.withheld_length, verdict.kind };

	const struct setting *held = walk.keep ?: walk.hide ?: withholder;
	verdict.withheld_length = 0;
	if (held && walk.open == ROUTE_HOST) {
		verdict.route = verdict.approved = ROUTE_LAYER;
		verdict.rule = held;
	}
	if (refusal) {
		verdict.route = walk.rules->terms.ask ? ROUTE_ASK : ROUTE_READ_ONLY;
		verdict.rule = refusal;
	}
	return verdict;
}

struct verdict policy_judge(const struct policy *policy, const char *path)
{
	return judge(policy, path, THE_HOSTS);
}

struct verdict policy_judge_own(const struct policy *policy, const char *path)
{
	return judge(policy, path, THE_SESSIONS);
}

const char *verdict_rule(const struct verdict *verdict, const char *path, struct buffer *room)
{
	if (verdict->withheld_length == 0 ||
	    buffer_printf(room, "hide %.*s (default)", (int)verdict->withheld_length, path) < 0)
		return verdict->rule->text;
	return room->data;
}

enum route policy_route(const struct policy *policy, const char *path)
{
	return policy_judge(policy, path).route;
}

bool policy_is_uniform_but_for(const struct policy *policy, const char *path,
			       const struct list_entry **ret_entry)
{
	struct pursuit pursuits[GLOBS_MAX];
	const struct route_walk walk = walk_path(policy, path, pursuits);
	const struct list_entry *entry = walk.lists.entry;

	*ret_entry = entry && entry->has_children ? entry : NULL;
	for (size_t i = 0; i < walk.pursuit_count; i++) {
		const enum setting_key key = pursuits[i].rule->setting->key;

		if (key == KEY_HOME || ruleset_is_stricter(walk.rules, key))
			return false;
	}
	if (walk.opener->passage != PASSAGE_ALL || walk.lists.deepest.kind == HOME_WAY ||
	    home_kind_is_settings(walk.lists.deepest.kind))
		return false;
	return !walk.branch || !walk.branch->stricter_beneath;
}

bool policy_is_uniform(const struct policy *policy, const char *path)
{
	const struct list_entry *entry;

	return policy_is_uniform_but_for(policy, path, &entry) && !entry;
}

bool policy_guards_beneath(const struct policy *policy, const char *path)
{
	struct pursuit pursuits[GLOBS_MAX];
	const struct route_walk walk = walk_path(policy, path, pursuits);

	return walk.branch || walk.lists.entry || walk.opener->passage != PASSAGE_ALL;
}

bool policy_checks_opens(const struct policy *policy)
{
	return policy_rules(policy)->checks_opens;
}

const char *route_name(enum route route)
{
	static const char *const names[] = {
		[ROUTE_HOST] = "host",		 [ROUTE_LAYER] = "layer",   [ROUTE_ASK] = "ask",
		[ROUTE_READ_ONLY] = "read-only", [ROUTE_HIDDEN] = "hidden",
	};

	return names[route];
}
