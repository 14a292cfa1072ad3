/* What the shapes of .NET's libraries have in common. */
#ifndef LEAKS_DOTNET_H
#define LEAKS_DOTNET_H

#include "inspector/diagnosis/leak.h"

#define DOTNET_TASK	    "System.Threading.Tasks.Task"
#define DOTNET_TIMER	    "System.Threading.TimerQueueTimer"
#define DOTNET_REGISTRATION "System.Threading.CancellationTokenSource+CallbackNode"

/*
 * The first hop from @first on that has one of the program's types, if it has at least half as many
 * objects as @first; or else @otherwise.
 */
int hop_of_program(const struct suspect *suspect, int first, int otherwise);

/* @hop, or the next hop if that has most but not all as many objects, and so counts them better. */
int hop_alike(const struct suspect *suspect, int hop);

/*
 * " calling M" for the delegate in @field of the hop's largest object, or with NULL for that object
 * itself; "" if the method has no name.
 */
const char *hop_callback(struct suspect *suspect, int hop, const char *field);

#endif
