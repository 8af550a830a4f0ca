#include "tools/cli/policy/news.h"

#include "tools/cli/policy/advice.h"

/* A program that walks the home directory must not drown its own output. The rest is summed up. */
#define TOLD_MAX 20

static void drop_listed(json_t *refusals, const json_t *list)
{
	for (size_t i = json_array_size(refusals); i-- > 0;) {
		bool listed = false;

		for (size_t k = 0; !listed && k < json_array_size(list); k++)
			listed = json_equal(json_array_get(list, k), json_array_get(refusals, i));
		if (listed)
			json_array_remove(refusals, i);
	}
}

static bool is_due(struct command_news *calls)
{
	struct news *news = (struct news *)calls;
	const uint64_t end = cli_refusals_mark(news->session);

	if (end != news->mark &&
	    json_array_size(news->told) + json_array_size(news->due) < TOLD_MAX) {
		json_auto_t *found = cli_refusals_since(news->session, news->mark);

		cli_refusals_drop_harmless(found, COMMAND_UNDECIDED);
		drop_listed(found, news->told);
		drop_listed(found, news->due);
		json_array_extend(news->due, found);
	}
	news->mark = end;
	return json_array_size(news->due) > 0;
}

static void tell(struct command_news *calls)
{
	struct news *news = (struct news *)calls;

	cli_refusals_print(news->due, true);
	json_array_extend(news->told, news->due);
	json_array_clear(news->due);
}

struct command_news *news_open(struct news *news, const struct session *session, uint64_t mark)
{
	*news = (struct news){ { is_due, tell }, session, mark, json_array(), json_array() };
	return &news->calls;
}

void news_drop_told(const struct news *news, json_t *refusals)
{
	drop_listed(refusals, news->told);
}

void news_tell_rest(const struct news *news, json_t *refusals, int status)
{
	if (status == 0)
		cli_refusals_drop_harmless(refusals, COMMAND_SUCCEEDED);
	news_drop_told(news, refusals);
	cli_refusals_print(refusals, true);
}

void news_free(struct news *news)
{
	json_decref(news->due);
	json_decref(news->told);
}
