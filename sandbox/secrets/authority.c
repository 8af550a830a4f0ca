#include "sandbox/secrets/authority.h"

#include <arpa/inet.h>
#include <gnutls/crypto.h>
#include <gnutls/x509.h>
#include <string.h>
#include <time.h>

#include "base/string_list.h"
#include "sandbox/net/secrets.h"

#define DAY_SECONDS ((time_t)24 * 60 * 60)
#define VALID_DAYS 3650

struct certificate {
	gnutls_x509_crt_t crt;
	gnutls_x509_privkey_t key;
};

static void certificate_free(struct certificate *certificate)
{
	gnutls_x509_crt_deinit(certificate->crt);
	gnutls_x509_privkey_deinit(certificate->key);
}

/* In this file an int is GnuTLS's: 0, or a negative code. */
static int begin(struct certificate *new, const char *name, unsigned usage)
{
	const unsigned curve = GNUTLS_CURVE_TO_BITS(GNUTLS_ECC_CURVE_SECP256R1);
	const time_t now = time(NULL);
	uint8_t serial[16] = { 1 }, id[32];
	size_t id_size = sizeof(id);

	return gnutls_x509_crt_init(&new->crt)
	    ?: gnutls_x509_privkey_init(&new->key)
	    ?: gnutls_x509_privkey_generate(new->key, GNUTLS_PK_ECDSA, curve, 0)
	    ?: gnutls_rnd(GNUTLS_RND_NONCE, serial + 1, sizeof(serial) - 1)
	    ?: gnutls_x509_crt_set_version(new->crt, 3)
	    ?: gnutls_x509_crt_set_serial(new->crt, serial, sizeof(serial))
	    ?: gnutls_x509_crt_set_dn(new->crt, name, NULL)
	    ?: gnutls_x509_crt_set_key(new->crt, new->key)
	    ?: gnutls_x509_crt_set_activation_time(new->crt, now - DAY_SECONDS)
	    ?: gnutls_x509_crt_set_expiration_time(new->crt, now + VALID_DAYS * DAY_SECONDS)
	    ?: gnutls_x509_crt_set_basic_constraints(new->crt, usage == GNUTLS_KEY_KEY_CERT_SIGN, -1)
	    ?: gnutls_x509_crt_set_key_usage(new->crt, usage)
	    ?: gnutls_x509_crt_get_key_id(new->crt, 0, id, &id_size)
	    ?: gnutls_x509_crt_set_subject_key_id(new->crt, id, id_size);
}

static int sign(const struct certificate *subject, const struct certificate *issuer)
{
	uint8_t id[32];
	size_t id_size = sizeof(id);

	return gnutls_x509_crt_get_key_id(issuer->crt, 0, id, &id_size)
	    ?: gnutls_x509_crt_set_authority_key_id(subject->crt, id, id_size)
	    ?: gnutls_x509_crt_sign2(subject->crt, issuer->crt, issuer->key, GNUTLS_DIG_SHA256, 0);
}

static int permit(gnutls_x509_name_constraints_t permitted, const char *name)
{
	const gnutls_datum_t text = { (uint8_t *)name, (unsigned)strlen(name) };

	return gnutls_x509_name_constraints_add_permitted(permitted, GNUTLS_SAN_DNSNAME, &text);
}

/* BoringSSL, and so Bun, refuses an authority that has a constraint on addresses. */
static int add_host(gnutls_x509_crt_t server, gnutls_x509_name_constraints_t permitted,
		    const char *host)
{
	const bool is_v6 = strchr(host, ':');
	struct in6_addr address;

	if (inet_pton(is_v6 ? AF_INET6 : AF_INET, host, &address) == 1)
		return gnutls_x509_crt_set_subject_alt_name(
			server, GNUTLS_SAN_IPADDRESS, &address,
			is_v6 ? sizeof(address) : sizeof(struct in_addr), GNUTLS_FSAN_APPEND);
	return gnutls_x509_crt_set_subject_alt_name(server, GNUTLS_SAN_DNSNAME, host,
						    (unsigned)strlen(host), GNUTLS_FSAN_APPEND)
		       ?: permit(permitted, host);
}

static int name_hosts(gnutls_x509_crt_t issuer, gnutls_x509_crt_t server, char *const *hosts)
{
	gnutls_x509_name_constraints_t permitted;

	int r = gnutls_x509_name_constraints_init(&permitted);
	if (r < 0)
		return r;
	r = permit(permitted, "invalid"); /* an empty list would permit every name */
	for (; r == 0 && *hosts; hosts++)
		r = add_host(server, permitted, *hosts);
	if (r == 0)
		r = gnutls_x509_crt_set_name_constraints(issuer, permitted, true);
	gnutls_x509_name_constraints_deinit(permitted);
	return r;
}

static int add_to_bundle(struct buffer *bundle, gnutls_x509_crt_t crt)
{
	gnutls_datum_t pem;

	int r = gnutls_x509_crt_export2(crt, GNUTLS_X509_FMT_PEM, &pem);
	if (r < 0)
		return r;
	r = buffer_add(bundle, pem.data, pem.size);
	gnutls_free(pem.data);
	return r < 0 ? GNUTLS_E_MEMORY_ERROR : 0;
}

static int make_own(char *const *hosts, gnutls_certificate_credentials_t *ret,
		    struct buffer *bundle)
{
	scoped(certificate_free) struct certificate issuer = { 0 };
	scoped(certificate_free) struct certificate server = { 0 };

	return begin(&issuer, "CN=scratchfs session authority", GNUTLS_KEY_KEY_CERT_SIGN)
	    ?: begin(&server, "CN=scratchfs session", GNUTLS_KEY_DIGITAL_SIGNATURE)
	    ?: gnutls_x509_crt_set_key_purpose_oid(server.crt, GNUTLS_KP_TLS_WWW_SERVER, false)
	    ?: name_hosts(issuer.crt, server.crt, hosts)
	    ?: sign(&issuer, &issuer)
	    ?: sign(&server, &issuer)
	    ?: add_to_bundle(bundle, issuer.crt)
	    ?: gnutls_certificate_allocate_credentials(ret)
	    ?: gnutls_certificate_set_x509_key(*ret, &server.crt, 1, server.key);
}

/* What cannot be read adds no trust. */
static void load_trust(gnutls_certificate_credentials_t trusted)
{
	scoped_free char *directories = strdup(getenv("SSL_CERT_DIR") ?: "");
	scoped_string_list seen = { 0 };

	(void)gnutls_certificate_set_x509_system_trust(trusted);
	for (char *rest = directories; rest && *rest;)
		(void)gnutls_certificate_set_x509_trust_dir(trusted, strsep(&rest, ":"),
							    GNUTLS_X509_FMT_PEM);
	for (const struct trust_variable *variable = trust_variables; variable->name; variable++) {
		const char *path = getenv(variable->name);
		bool known = !path;

		for (size_t i = 0; !known && i < seen.count; i++)
			known = strcmp(seen.items[i], path) == 0;
		if (!known && string_list_add(&seen, path))
			(void)gnutls_certificate_set_x509_trust_file(trusted, path,
								     GNUTLS_X509_FMT_PEM);
	}
}

/* The certificates are written anew, since their files may hold private keys as well. */
static int make_trusted(gnutls_certificate_credentials_t *ret, struct buffer *bundle)
{
	gnutls_x509_trust_list_iter_t position = NULL;
	gnutls_x509_trust_list_t list;
	gnutls_x509_crt_t crt;

	int r = gnutls_certificate_allocate_credentials(ret);
	if (r < 0)
		return r;
	load_trust(*ret);
	gnutls_certificate_get_trust_list(*ret, &list);
	while (r == 0 && gnutls_x509_trust_list_iter_get_ca(list, &position, &crt) == 0) {
		r = add_to_bundle(bundle, crt);
		gnutls_x509_crt_deinit(crt);
	}
	gnutls_x509_trust_list_iter_deinit(position);
	return r;
}

int authority_create(char *const *hosts, struct authority *ret, struct buffer *bundle,
		     struct error *err)
{
	int r = make_own(hosts, &ret->own, bundle);
	if (r < 0)
		return error_set(err, EIO, "make the session's certificate: %s",
				 gnutls_strerror(r));
	r = make_trusted(&ret->trusted, bundle);
	if (r < 0)
		return error_set(err, EIO, "read the trusted certificates: %s", gnutls_strerror(r));
	return 0;
}
