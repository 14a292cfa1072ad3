/* The values in tables and documents. A value's kind says how it is written. */
#ifndef TABLE_VALUE_H
#define TABLE_VALUE_H

#include "inspector/base/types.h"

enum doc_kind {
	DOC_NULL, /* what the target cannot tell */
	DOC_BOOL,
	DOC_COUNT,
	DOC_BYTES,
	DOC_INTEGER,	  /* signed, and shown without separators */
	DOC_COUNT_CHANGE, /* signed, and shown with the sign */
	DOC_BYTES_CHANGE,
	DOC_ADDRESS,
	DOC_SHARE, /* 0 to 1, shown as a percentage */
	DOC_REAL,
	DOC_TEXT,
};

struct doc_value {
	enum doc_kind kind;
	union {
		u64 number;
		s64 integer;
		double real;
		const char *text;
	};
};

#define doc_null()	    ((struct doc_value){ DOC_NULL })
#define doc_bool(x)	    ((struct doc_value){ DOC_BOOL, .number = !!(x) })
#define doc_count(x)	    ((struct doc_value){ DOC_COUNT, .number = (x) })
#define doc_bytes(x)	    ((struct doc_value){ DOC_BYTES, .number = (x) })
#define doc_integer(x)	    ((struct doc_value){ DOC_INTEGER, .integer = (x) })
#define doc_count_change(x) ((struct doc_value){ DOC_COUNT_CHANGE, .integer = (x) })
#define doc_bytes_change(x) ((struct doc_value){ DOC_BYTES_CHANGE, .integer = (x) })
#define doc_address(x)	    ((struct doc_value){ DOC_ADDRESS, .number = (x) })
#define doc_share(x)	    ((struct doc_value){ DOC_SHARE, .real = (x) })
#define doc_real(x)	    ((struct doc_value){ DOC_REAL, .real = (x) })
/* @value, or null unless @known. */
#define doc_if(known, value) ((known) ? (value) : doc_null())

/* Null for a NULL @text. */
static inline struct doc_value doc_text(const char *text)
{
	return (struct doc_value){ text ? DOC_TEXT : DOC_NULL, .text = text };
}

#define doc_tristate(state) doc_if((state) != UNKNOWN, doc_bool((state) == YES))

/* @key is the name for programs and @title the one for people. Either may be NULL. */
struct doc_column {
	const char *key, *title;
};

#endif
