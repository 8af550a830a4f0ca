/* ssh.h - what of ~/.ssh a session needs beside the agent. Private to policy/. */
#pragma once

#include "policy/load/setting.h"

/*
 * Shows public keys, known hosts and the configuration with the files that it names now, for the
 * `ssh-agent` setting in the list.
 */
int ssh_show_public_files(const char *workspace, struct settings *list, struct error *err);
