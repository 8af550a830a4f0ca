/*
 * document.h - the page as one HTML file that needs no other, to be served or kept as a report.
 *
 * Nothing of a session's is ever markup. The served page holds none of it, and a report holds it
 * as JSON in which no tag can start.
 */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* A zeroed struct is empty. */
struct document {
	struct buffer html;
	struct buffer policy; /* its Content-Security-Policy, which it also states itself */
};

/* `report` is the output of `status --details`, or NULL for a page that asks the server. */
int document_make(const char *report, struct document *document, struct error *err);
void document_free(struct document *document);
#define scoped_document scoped(document_free) struct document
