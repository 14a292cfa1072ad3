/* Quartz.NET */
#include "inspector/diagnosis/library.h"

static const struct library_type quartz[] = {
	/* Jobs that are scheduled or paused are normal, and are not a leak. */
	{ "Quartz.Simpl.RAMJobStore", TRAIT_KEEPS,
	  .when = { { "timeTriggers.count", IS_AT_MOST, 100 },
		    { "pausedTriggerGroups._count", IS, 0 },
		    { "pausedJobGroups._count", IS, 0 } },
	  .cause =
		  "Few of these jobs have a trigger that will fire, and a durable job stays after its last run.",
	  .fix = "Drop StoreDurably() from jobs that run once, or call DeleteJob() when each is done.",
	  .adders = { { "Quartz.*", "StoreDurably" }, { "Quartz.*", "AddJob" } } },
};
REGISTER_LIBRARY(quartz);
