/* Each record is a struct as it lies in memory, followed by its pieces: a size, bytes and a NUL. */
#include "overlay/amend/message.h"

#include <string.h>

#include "base/array.h"
#include "base/path.h"

#define NO_PIECE UINT32_MAX /* as a size */

struct item_head {
	uint32_t action, touch;
	uint64_t dir;
};

static struct buffer piece_of(const void *data, size_t size)
{
	return (struct buffer){ .data = (char *)data, .size = data ? size : 0 };
}

static struct buffer piece_of_string(const char *text)
{
	return piece_of(text, text ? strlen(text) : 0);
}

static struct buffer piece_of_buffer(const struct buffer *bytes)
{
	return bytes ? piece_of(bytes->data ?: "", bytes->size) : piece_of(NULL, 0);
}

static int add_record(struct buffer *message, const void *head, size_t head_size,
		      const struct buffer *pieces, size_t count)
{
	if (buffer_add(message, head, head_size) < 0)
		return -ENOMEM;
	for (const struct buffer *piece = pieces; piece < pieces + count; piece++) {
		const uint32_t size = piece->data ? (uint32_t)piece->size : NO_PIECE;

		if (buffer_add(message, &size, sizeof(size)) < 0)
			return -ENOMEM;
		if (piece->data && (buffer_add(message, piece->data, piece->size) < 0 ||
				    buffer_add(message, "", 1) < 0))
			return -ENOMEM;
	}
	return 0;
}

static bool take(const struct buffer *message, size_t *position, void *ret, size_t size)
{
	if (size > message->size - *position)
		return false;
	memcpy(ret, message->data + *position, size);
	*position += size;
	return true;
}

static bool take_pieces(const struct buffer *message, size_t *position, struct buffer *pieces,
			size_t count)
{
	for (size_t i = 0; i < count; i++) {
		uint32_t size;

		if (!take(message, position, &size, sizeof(size)))
			return false;
		pieces[i] = piece_of(size == NO_PIECE ? NULL : message->data + *position, size);
		if (size == NO_PIECE)
			continue;
		if (size >= message->size - *position || pieces[i].data[size] != '\0')
			return false;
		*position += size + 1;
	}
	return true;
}

int amendment_begin(struct buffer *amendment, const struct amend_head *head)
{
	const uint64_t numbers[] = { head->way, head->only_try, head->revision, head->later,
				     head->sequence };

	return buffer_add(amendment, numbers, sizeof(numbers));
}

int message_read_head(const struct buffer *amendment, size_t *position, struct amend_head *ret)
{
	uint64_t n[5];

	if (!take(amendment, position, n, sizeof(n)) || n[0] > AMEND_BACK_FROM_SYNC)
		return -EINVAL;
	*ret = (struct amend_head){ (enum amend_way)n[0], n[1], n[2], n[3], n[4] };
	return 0;
}

int amendment_add(struct buffer *amendment, const struct amend_item *item)
{
	const struct item_head head = { item->action, item->touch, item->dir };
	const struct buffer pieces[] = {
		piece_of_string(item->name),
		piece_of_string(item->path),
		piece_of(item->host, sizeof(*item->host)),
		piece_of_buffer(item->content),
		piece_of_buffer(item->expected),
	};

	return add_record(amendment, &head, sizeof(head), pieces, ARRAY_SIZE(pieces));
}

static bool is_complete(const struct item *item)
{
	if (item->action == AMEND_ONLY)
		return item->path;
	if (item->action == AMEND_MERGED)
		return item->path && item->content.data && item->expected.data;
	if (item->action == AMEND_REWRITE && !item->content.data)
		return false;
	return item->then.name && path_is_name(item->then.name);
}

int message_read_item(const struct buffer *amendment, size_t *position, struct item *ret)
{
	struct item_head head;
	struct buffer pieces[5];

	if (!take(amendment, position, &head, sizeof(head)) ||
	    !take_pieces(amendment, position, pieces, ARRAY_SIZE(pieces)))
		return -EINVAL;
	*ret = (struct item){
		.action = (enum amend_action)head.action,
		.touch = head.touch,
		.then = { .dir = head.dir, .name = pieces[0].data },
		.path = pieces[1].data,
		.has_host = pieces[2].size == sizeof(ret->host),
		.content = pieces[3],
		.expected = pieces[4],
	};
	if (ret->has_host)
		memcpy(&ret->host, pieces[2].data, sizeof(ret->host));
	return is_complete(ret) ? 0 : -EINVAL;
}

int message_add_finding(struct buffer *findings, const struct amend_finding *finding)
{
	const uint32_t kind = finding->kind;
	const struct buffer pieces[] = { piece_of_string(finding->path), finding->before,
					 finding->after, finding->present };

	return add_record(findings, &kind, sizeof(kind), pieces, ARRAY_SIZE(pieces));
}

bool amend_next_finding(const struct buffer *findings, size_t *position, struct amend_finding *ret)
{
	struct buffer pieces[4];
	uint32_t kind;

	if (!take(findings, position, &kind, sizeof(kind)) ||
	    !take_pieces(findings, position, pieces, ARRAY_SIZE(pieces)) || !pieces[0].data)
		return false;
	*ret = (struct amend_finding){ (enum amend_finding_kind)kind, pieces[0].data, pieces[1],
				       pieces[2], pieces[3] };
	return true;
}
