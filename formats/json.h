/* JSON for a document's values, shared by the writers that need it. */
#ifndef FORMATS_JSON_H
#define FORMATS_JSON_H

#include "inspector/doc/doc.h"

/* Append @value. Addresses are strings, and bytes that are no UTF-8 are spelled out. */
void json_add_value(struct strbuf *out, struct doc_value value);

/* The significant digits that a finite @real needs to be read back as the same number. */
int exact_digits(double real);

#endif
