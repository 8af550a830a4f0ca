/* ssh.h - what of ~/.ssh a session needs beside the agent. Private to policy/. */
#pragma once

#include "policy/load/setting.h"

/* Shows public keys, known hosts and the configuration, for the `ssh-agent` setting in the list. */
int ssh_show_public_files(struct settings *list, struct error *err);
