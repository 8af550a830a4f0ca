#include "session/api/sandbox/doctor/doctor.h"

#include <fcntl.h>

#include "base/array.h"
#include "base/tree.h"
#include "session/api/sandbox/doctor/checks.h"
#include "session/client/client.h"

struct doctor_step {
	const char *name;
	int (*run)(struct examination *exam, struct error *err);
};

/* Each may rely on those before it. */
static const struct doctor_step checks[] = {
	{ "kernel", check_kernel },
	{ "fuse", check_fuse },
	{ "namespaces", check_namespaces },
	{ "mount", check_mount },
	{ "write", check_write },
	{ "hidden", check_hidden },
	{ "seccomp", check_seccomp },
	{ "egress", check_egress },
	{ "landlock", check_landlock },
	{ "cgroups", check_cgroups },
	{ "inotify", check_inotify },
	{ "store", check_store },
	{ "configuration", check_configuration },
	{ "daemons", check_daemons },
};
_Static_assert(ARRAY_SIZE(checks) == DOCTOR_CHECKS, "each check has a finding");

static enum doctor_outcome try_check(const struct doctor_step *check, struct examination *exam,
				     struct error *err)
{
	int r = check->run(exam, err);

	if (r == 0 || r == CHECK_NOT_TRIED) {
		*err = (struct error){ 0 };
		return r == 0 ? DOCTOR_OK : DOCTOR_NOT_TRIED;
	}
	return r == CHECK_WARNING ? DOCTOR_WARNING : DOCTOR_FAILED;
}

int api_doctor(const struct doctor_request *request, struct doctor_result *result,
	       struct error *err)
{
	struct examination exam = { request->workspace };

	if (session_require_outside(err) < 0)
		return error_result(err);

	*result = (struct doctor_result){ .sound = true };
	for (size_t i = 0; i < DOCTOR_CHECKS; i++) {
		struct doctor_finding *finding = &result->findings[i];

		*finding = (struct doctor_finding){ checks[i].name, DOCTOR_NOT_TRIED };
		exam.hint = finding->hint;
		if (result->sound)
			finding->outcome = try_check(&checks[i], &exam, &finding->fault);
		if (!finding->fault.code)
			finding->hint[0] = '\0';
		result->sound &= finding->outcome != DOCTOR_FAILED;
	}

	if (exam.trial_dir && tree_remove(AT_FDCWD, exam.trial_dir) < 0)
		(void)snprintf(result->left_over, sizeof(result->left_over), "%s", exam.trial_dir);
	free(exam.trial_dir);
	return 0;
}
