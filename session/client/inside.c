#include "session/client/inside.h"

#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "sandbox/sandbox.h"
#include "session/control/control.h"
#include "session/steps/inside.h"

static int add_word(struct buffer *request, const char *word)
{
	return buffer_add(request, word, strlen(word) + 1);
}

static int take_field(const struct message *reply, const char *key, struct buffer *text)
{
	struct field field = { 0 };

	return fields_next(&reply->fields, key, &field) ? buffer_add(text, field.value, field.size)
							: 0;
}

int inside_ask(char *const *words, struct inside_answer *answer, struct error *err)
{
	static const struct sockaddr_un address = { AF_UNIX, SANDBOX_DAEMON_SOCKET };
	scoped_fd fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	scoped_free char *directory = realpath(".", NULL);
	scoped_buffer request = { 0 };
	scoped_message reply = { 0 };

	int r = add_word(&request, directory ?: "/");
	for (; r == 0 && *words; words++)
		r = add_word(&request, *words);
	if (r < 0)
		return error_no_memory(err);
	if (request.size > INSIDE_REQUEST_BYTES_MAX)
		return error_set(err, E2BIG, "a command line inside a session may have %zu KiB",
				 INSIDE_REQUEST_BYTES_MAX >> 10);

	if (fd < 0 || connect(fd, (const struct sockaddr *)&address, sizeof(address)) < 0 ||
	    send(fd, request.data, request.size, MSG_NOSIGNAL) != (ssize_t)request.size ||
	    shutdown(fd, SHUT_WR) < 0)
		return error_set(err, errno, "reach the session's daemon at %s: %m",
				 address.sun_path);
	if (message_receive_reply(fd, &reply, err) < 0)
		return error_result(err);

	answer->status = (int)fields_number(&reply.fields, "status");
	if (take_field(&reply, "stdout", &answer->out) < 0 ||
	    take_field(&reply, "stderr", &answer->err) < 0)
		return error_no_memory(err);
	return 0;
}

void inside_answer_free(struct inside_answer *answer)
{
	buffer_free(&answer->out);
	buffer_free(&answer->err);
}
