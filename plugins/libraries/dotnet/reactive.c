/* Rx.NET */
#include "plugins/libraries/wording.h"

#define RX "System.Reactive."

#define SUBJECT(name, observers)                                               \
	RX "Subjects." name, TRAIT_FORGETS, "subject", observers,              \
		.adders = { { NULL, "Subscribe" } }, .shape = "subscriptions", \
		.fix = "Dispose what Subscribe() returns when the subscriber is no longer needed."

static const struct library_type reactive[] = {
	{ RX "*", TRAIT_PART },
	{ SUBJECT("Subject", "_observers") },
	{ SUBJECT("BehaviorSubject", "_observers") },
	{ SUBJECT("AsyncSubject", "_observers") },
	{ SUBJECT("ReplaySubject+ReplayBase", "_observers") },
	{ RX "Subjects.ReplaySubject+ReplayAll", TRAIT_KEEPS, "subject", "_queue",
	  KEEPS_EVERY_VALUE },
	{ RX "Subjects.ReplaySubject+ReplayMany", .noun = "subject", .field = "_queue",
	  .limit = "_bufferSize" },
	{ RX "Disposables.CompositeDisposable", .shape = "subscriptions",
	  .fix = "Remove() each subscription from it when that ends." },
};
REGISTER_LIBRARY(reactive);
