/* What every C and C++ incident shares. */
#ifndef INCIDENT_H
#define INCIDENT_H

#include <stdio.h>
#include <unistd.h>

/* Prints a line of JSON, and ends the process at the end of standard input. */
static inline void wait_for_dump(void)
{
	puts("{\"rounds\": 1}");
	fflush(stdout);
	while (getchar() != EOF)
		;
	_exit(0);
}

#endif
