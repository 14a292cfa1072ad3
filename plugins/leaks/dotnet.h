/* What the shapes of .NET's libraries have in common. */
#ifndef LEAKS_DOTNET_H
#define LEAKS_DOTNET_H

#include "inspector/diagnosis/leak.h"

#define DOTNET_TASK	    "System.Threading.Tasks.Task"
#define DOTNET_TIMER	    "System.Threading.TimerQueueTimer"
#define DOTNET_REGISTRATION "System.Threading.CancellationTokenSource+CallbackNode"

/* The first hop from @first on that is of the program's own types and as many; else @otherwise. */
int hop_of_program(const struct suspect *suspect, int first, int otherwise);

/* The hop that counts those objects of @hop that lead on: its own objects may be of several uses. */
int hop_alike(const struct suspect *suspect, int hop);

/*
 * " calling M" for the delegate in @field of the hop's largest object, or with NULL for that object
 * itself; "" if the method has no name.
 */
const char *hop_callback(struct suspect *suspect, int hop, const char *field);

#endif
