/*
 * A function that can fail returns a negative errno and explains itself in a struct error: the
 * object, the cause and the way out. Only the command line prints it.
 */
#ifndef BASE_ERROR_H
#define BASE_ERROR_H

#include <errno.h>

#include "inspector/base/types.h"

/* Beside errno's codes: wrong usage, and an answer that is withheld since data is missing. */
#define EUSAGE	 4000
#define EPARTIAL EINPROGRESS

struct error {
	char text[2048];
};

void error_format(struct error *err, const char *fmt, ...) __printf(2, 3);

/* Record the text in @err, which may be NULL, and yield @code. */
#define error_set(err, code, ...) (error_format(err, __VA_ARGS__), (code))

/* Record "text: strerror(errno)" and return -errno. */
int error_errno(struct error *err, const char *fmt, ...) __printf(2, 3);

/* What to say of ENOMEM. It allocates nothing. */
const char *out_of_memory(void);

/* Put "text: " before what @err already says. */
void error_prefix(struct error *err, const char *fmt, ...) __printf(2, 3);

#endif
