/*
 * authority.h - whom the helper trusts, and how the session comes to trust the helper.
 *
 * The session's certificate authority signs one certificate, for the secrets' hosts. Its private
 * key is then destroyed, and it is constrained to their names besides.
 */
#pragma once

#include <gnutls/gnutls.h>

#include "base/buffer.h"
#include "base/error.h"

struct authority {
	gnutls_certificate_credentials_t own;	  /* shown to the session */
	gnutls_certificate_credentials_t trusted; /* the system's, and those that variables name */
};

/* `hosts` are names and addresses, up to a NULL. Adds all that the session is to trust, as PEM. */
int authority_create(char *const *hosts, struct authority *ret, struct buffer *bundle,
		     struct error *err);
