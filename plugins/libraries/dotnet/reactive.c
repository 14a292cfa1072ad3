/* Rx.NET */
#include "inspector/diagnosis/library.h"

#define RX "System.Reactive."

#define SUBJECT(name, observers)                                                                     \
	{                                                                                            \
		RX "Subjects." name, TRAIT_FORGETS, "subject", observers,                            \
			.shape = "subscriptions",                                                    \
			.fix = "Dispose what Subscribe() returns when the subscriber is done with.", \
			.adders = {                                                                  \
				{ NULL, "Subscribe" }                                                \
			}                                                                            \
	}

static const struct library_type reactive[] = {
	{ RX "*", TRAIT_PART },
	SUBJECT("Subject", "_observers"),
	SUBJECT("BehaviorSubject", "_observers"),
	SUBJECT("AsyncSubject", "_observers"),
	SUBJECT("ReplaySubject+ReplayBase", "_observers"),
	{ RX "Subjects.ReplaySubject+ReplayAll", TRAIT_KEEPS, "subject", "_queue",
	  .cause = "A ReplaySubject without a buffer size or a window keeps every value.",
	  .fix = "Give it a buffer size or a time window." },
	{ RX "Subjects.ReplaySubject+ReplayMany", .noun = "subject", .field = "_queue",
	  .limit = "_bufferSize" },
	{ RX "Disposables.CompositeDisposable", .shape = "subscriptions",
	  .fix = "Remove() each subscription from it when that ends." },
};
REGISTER_LIBRARY(reactive);
