#include "session/steps/origin.h"

#include <fcntl.h>
#include <string.h>

#include "base/array.h"
#include "base/process.h"
#include "base/text.h"
#include "policy/audit/audit.h"
#include "policy/load/profiles.h"
#include "policy/secrets/secret.h"

#define ANCESTORS_MAX 64
#define WORDS_MAX 64
#define VARIABLES_BYTES_MAX ((size_t)64 << 10)
#define INIT_PID 1

static const char *const shells[] = { "ash", "bash", "dash", "fish", "ksh", "sh", "zsh", NULL };

/* Agents run a call's shell through these, which make and remove places to mount on. */
static const char *const sandboxes[] = { "bwrap", "codex-linux-sandbox", NULL };

/* Each starts many shells for what its user thinks of as one thing. */
static const char *const build_tools[] = {
	"apt", "apt-get", "bazel",    "cargo", "cmake", "configure", "dpkg",  "gmake",
	"go",  "gradle",  "gradlew",  "make",  "meson", "mvn",	     "ninja", "npm",
	"pip", "pip3",	  "parallel", "pnpm",  "scons", "xargs",     "yarn",  NULL,
};

/* What agents put before and after the command that the model asked for. */
static const struct {
	const char *before, *after;
	bool is_quoted;
} wrappers[] = {
	{ " && eval '", "' < /dev/null && pwd -P", true },
	{ " && eval '", "' && pwd -P", true },
	{ "' EXIT\n", "\n)\n__code=$?" },
};

enum role {
	ROLE_OTHER,
	ROLE_AGENT,
	ROLE_PROMPT, /* a shell that reads its commands */
	ROLE_SHELL,  /* `sh -c` */
	ROLE_BUILD,
};

struct ancestor {
	struct process_stat stat;
	bool is_sandbox, is_wrapped;
	enum role role;
	char program[sizeof((struct origin){ 0 }.program)];
};

struct process_words {
	char text[4 * ORIGIN_COMMAND_BYTES_MAX];
	char *words[WORDS_MAX + 1];
};

static ssize_t read_proc(int proc_fd, uint32_t pid, const char *file, char *text, size_t size)
{
	char path[sizeof("4294967295/cmdline")];

	(void)snprintf(path, sizeof(path), "%u/%s", pid, file);

	scoped_fd fd = openat(proc_fd, path, O_RDONLY | O_CLOEXEC);
	const ssize_t count = fd < 0 ? -1 : read(fd, text, size - 1);
	if (count <= 0)
		return -ESRCH;
	text[count] = '\0';
	return count;
}

static uint32_t process_of_thread(int proc_fd, uint32_t tid)
{
	static const char key[] = "\nTgid:";
	char text[256];

	const char *at = read_proc(proc_fd, tid, "status", text, sizeof(text)) < 0
				 ? NULL
				 : strstr(text, key);
	return at ? (uint32_t)strtoul(at + strlen(key), NULL, 10) : 0;
}

static void read_command_line(int proc_fd, uint32_t pid, struct process_words *line)
{
	const ssize_t size = read_proc(proc_fd, pid, "cmdline", line->text, sizeof(line->text));
	size_t count = 0;

	/* A program that sets its title pads it with NULs. */
	for (ssize_t at = 0; at < size && count < WORDS_MAX;
	     at += (ssize_t)strlen(line->text + at) + 1)
		if (line->text[at])
			line->words[count++] = line->text + at;
	line->words[count] = NULL;
}

/* ---- What a process is ---- */

static bool is_among(const char *const *names, const char *name, size_t length)
{
	for (; *names; names++)
		if (strlen(*names) == length && memcmp(*names, name, length) == 0)
			return true;
	return false;
}

/* An agent is what has a built-in profile that lends it a key to its model. */
static bool is_agent(const char *name, size_t length)
{
	for (const struct shipped_profile *profile = shipped_profiles; profile->name; profile++)
		if (is_among((const char *const[]){ profile->name, NULL }, name, length))
			return strstr(profile->text, "\nsecret = ");
	return false;
}

bool origin_names_agent(const char *name, size_t length)
{
	const size_t dot = length > 0 && name[0] == '.';
	const size_t stem = strcspn(name + dot, "./-_");

	return dot + stem <= length && is_agent(name + dot, stem);
}

/* Without a directory or a login shell's dash. It ends at an extension, or the rest of a title. */
static const char *program_name(const char *word, size_t *ret_length)
{
	const char *slash = memrchr(word, '/', word[0] == '/' ? strlen(word) : strcspn(word, " "));
	const char *name = slash ? slash + 1 : word;

	name += name[0] == '-' || name[0] == '.';
	*ret_length = strcspn(name, ". ");
	return name;
}

static bool program_is_among(const char *const *names, const char *word)
{
	size_t length;
	const char *name = program_name(word, &length);

	return is_among(names, name, length);
}

/* The first word after the options; `ret_inline` says whether one of them was -c. */
static char *first_operand(char *const *words, bool *ret_inline)
{
	*ret_inline = false;
	for (words++; *words && (**words == '-' || **words == '+'); words++) {
		const char *option = *words;

		if (option[1] != '-' && strchr(option, 'c'))
			*ret_inline = true;
		if (option[1] != '-' && strpbrk(option, "oO") && words[1])
			words++;
	}
	return *words;
}

static enum role role_of(char *const *words)
{
	static const char *const interpreters[] = { "bun", "node", "python", "python3", NULL };
	bool is_inline;

	if (!words[0])
		return ROLE_OTHER;

	const char *operand = first_operand(words, &is_inline);
	const bool is_shell = program_is_among(shells, words[0]);
	if (is_shell && (is_inline || !operand))
		return is_inline ? ROLE_SHELL : ROLE_PROMPT;

	const bool runs_script = operand && (is_shell || program_is_among(interpreters, words[0]));
	size_t length;
	const char *name = program_name(runs_script ? operand : words[0], &length);
	if (is_agent(name, length))
		return ROLE_AGENT;
	return is_among(build_tools, name, length) ? ROLE_BUILD : ROLE_OTHER;
}

/* Within single quotes, a single quote is spelled as one in double quotes. */
static char *unquote(char *text)
{
	static const char quote[] = "'\"'\"'";
	char *to = text;

	for (const char *from = text; *from;) {
		*to++ = *from;
		from += starts_with(from, quote) ? strlen(quote) : 1;
	}
	*to = '\0';
	return text;
}

static const char *unwrap(char *script)
{
	for (size_t i = 0; i < ARRAY_SIZE(wrappers); i++) {
		char *start = strstr(script, wrappers[i].before);
		char *end = start ? strstr(start + strlen(wrappers[i].before), wrappers[i].after)
				  : NULL;

		if (end) {
			*end = '\0';
			start += strlen(wrappers[i].before);
			return wrappers[i].is_quoted ? unquote(start) : start;
		}
	}
	return script;
}

static void identify(int proc_fd, struct ancestor *process)
{
	struct process_words line;

	read_command_line(proc_fd, process->stat.pid, &line);
	process->role = process->stat.is_bare_fork ? ROLE_OTHER : role_of(line.words);
	process->is_sandbox = line.words[0] && program_is_among(sandboxes, line.words[0]);
	if (process->role == ROLE_SHELL) {
		char *script = first_operand(line.words, &(bool){ false });

		process->is_wrapped = script && unwrap(script) != script;
	}
	(void)snprintf(process->program, sizeof(process->program), "%.15s",
		       line.words[0] ? basename(line.words[0]) : "");
}

/* ---- Choosing among a thread's ancestors ---- */

/* From the thread's process up to the child of a command's monitor. Returns their number. */
static int read_ancestors(int proc_fd, uint32_t tid, struct ancestor *chain)
{
	uint32_t pid = process_of_thread(proc_fd, tid);

	for (int count = 0; count < ANCESTORS_MAX; count++) {
		chain[count] = (struct ancestor){ 0 };
		if (!process_read_stat(proc_fd, pid, &chain[count].stat))
			return -ESRCH;
		if (chain[count].stat.parent <= INIT_PID)
			return count ?: -ESRCH;
		identify(proc_fd, &chain[count]);
		pid = chain[count].stat.parent;
	}
	return ANCESTORS_MAX;
}

/* The process that stands for the command. An agent beneath a build tool is `npx claude`. */
static int find_top(const struct ancestor *chain, int count)
{
	int top = count - 1;
	bool within_call = false;

	for (int i = top; i >= 0; i--) {
		if (chain[i].role == ROLE_AGENT)
			within_call = false;
		else if (chain[i].role == ROLE_SHELL || chain[i].role == ROLE_BUILD)
			within_call = true;
		if (chain[i].role == ROLE_AGENT || (chain[i].role == ROLE_PROMPT && !within_call))
			top = i;
	}
	return top;
}

/* The outermost shell or build tool beneath `top`, or -1. */
static int find_call(const struct ancestor *chain, int top, const struct origin *shell)
{
	for (int i = top - 1; i >= 0; i--) {
		const bool was_shell = shell && (pid_t)shell->pid == chain[i].stat.pid &&
				       shell->start_ticks == chain[i].stat.start_ticks;

		if (was_shell || chain[i].role == ROLE_SHELL || chain[i].role == ROLE_BUILD)
			return i;
	}
	return -1;
}

/* The monitor adopts what a command leaves behind, but only the command leads its own group. */
static bool is_command(const struct ancestor *process)
{
	return process->stat.group == process->stat.pid &&
	       process->stat.session == process->stat.parent;
}

static int choose(const struct ancestor *chain, int top, int call)
{
	const enum role role = chain[top].role;

	if (top == 0 || role == ROLE_BUILD)
		return top;
	if (role == ROLE_AGENT || role == ROLE_PROMPT)
		return top - 1;
	if (!is_command(&chain[top]))
		return top;
	if (role == ROLE_SHELL)
		return call >= 0 && chain[call].role == ROLE_SHELL ? call : top;
	return call >= 0 ? call : top - 1;
}

static enum origin_kind kind_of(const struct ancestor *process)
{
	if (process->role == ROLE_AGENT)
		return ORIGIN_AGENT;
	if (process->role == ROLE_PROMPT || (process->role == ROLE_OTHER && is_command(process)))
		return ORIGIN_COMMAND;
	return ORIGIN_CALL;
}

/* The process that runs what the model asked for, beneath whatever the agent runs that in. */
static int find_label(const struct ancestor *chain, int origin)
{
	for (int i = 0; i < origin; i++)
		if (chain[i].is_wrapped || chain[i + 1].is_sandbox)
			return i;
	return origin;
}

int origin_find(int proc_fd, uint32_t tid, const struct origin *shell, struct origin *ret)
{
	struct ancestor chain[ANCESTORS_MAX];

	const int count = read_ancestors(proc_fd, tid, chain);
	if (count <= 0)
		return -ESRCH;

	const int top = find_top(chain, count), call = find_call(chain, top, shell);
	const int at = choose(chain, top, call);
	const struct ancestor *chosen = &chain[at];

	*ret = (struct origin){
		.pid = chosen->stat.pid,
		.parent = chosen->stat.parent,
		.start_ticks = chosen->stat.start_ticks,
		.kind = at == top ? kind_of(chosen) : ORIGIN_CALL,
		.is_shell = chosen->role == ROLE_SHELL,
		.label_pid = chain[find_label(chain, at)].stat.pid,
		.by_sandbox = chain[0].is_sandbox,
	};
	memcpy(ret->program, chosen->program, sizeof(ret->program));
	return 0;
}

bool origin_is_alive(int proc_fd, const struct origin *origin)
{
	struct process_stat process;

	return process_read_stat(proc_fd, (pid_t)origin->pid, &process) && process.state != 'Z' &&
	       process.start_ticks == origin->start_ticks;
}

/* ---- Describing ---- */

/* A command has variables that the daemon, which is older, has never seen. */
static int mask_variables(int proc_fd, uint32_t pid, struct buffer *text)
{
	scoped_free char *variables = malloc(VARIABLES_BYTES_MAX);

	if (!variables)
		return -ENOMEM;

	const ssize_t size = read_proc(proc_fd, pid, "environ", variables, VARIABLES_BYTES_MAX);
	for (ssize_t at = 0; at < size; at += (ssize_t)strlen(variables + at) + 1)
		if (secret_mask_variable(text, variables + at) < 0)
			return -ENOMEM;
	return 0;
}

int origin_describe(int proc_fd, const struct origin *origin, struct buffer *text)
{
	const size_t start = text->size;
	struct process_words line;
	bool is_inline;
	int r;

	read_command_line(proc_fd, origin->label_pid, &line);
	if (!line.words[0])
		return buffer_add_string(text, origin->program);

	char *script = first_operand(line.words, &is_inline);
	if (script && role_of(line.words) == ROLE_SHELL)
		r = secret_redact(text, unwrap(script));
	else if (!line.words[1])
		r = secret_redact(text, line.words[0]);
	else
		r = audit_describe_command(text, line.words);
	if (r < 0 || mask_variables(proc_fd, origin->label_pid, text) < 0) {
		buffer_truncate(text, start);
		return -ENOMEM;
	}
	if (text->size > start + ORIGIN_COMMAND_BYTES_MAX)
		buffer_truncate(text, start + ORIGIN_COMMAND_BYTES_MAX);
	return 0;
}
