/* Guessing which of the program's calls created the threads or open files of a suspect. */
#ifndef PROCESS_LIKELY_SITES_H
#define PROCESS_LIKELY_SITES_H

#include "inspector/diagnosis/suspects.h"

/*
 * Give @suspect those of @calls that most likely make its threads or files, as sites that create.
 * @near is a member that has to do with them, and @class a type; either may be NULL.
 */
void suspect_add_likeliest(struct suspect *suspect, const struct uses *calls, const char *near,
			   const char *class);

#endif
