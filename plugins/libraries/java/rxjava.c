/* RxJava 3 */
#include "plugins/libraries/wording.h"

#define RX "io.reactivex.rxjava3."

#define REMOVE_ENDED "Remove each subscription from it when that ends."

#define SUBJECT(type, observers)                                                 \
	RX type, TRAIT_FORGETS, "subject", observers,                            \
		.adders = { { RX "*", "subscribe" } }, .shape = "subscriptions", \
		.fix = "Dispose what subscribe() returns when the subscriber is no longer needed."

static const struct library_type rxjava[] = {
	{ RX "*", TRAIT_PART },
	{ SUBJECT("subjects.PublishSubject", "subscribers") },
	{ SUBJECT("subjects.BehaviorSubject", "observers") },
	{ SUBJECT("processors.PublishProcessor", "subscribers") },
	{ RX "subjects.ReplaySubject$UnboundedReplayBuffer", TRAIT_KEEPS, "subject",
	  KEEPS_EVERY_VALUE },
	{ RX "subjects.ReplaySubject$SizeBoundReplayBuffer", .noun = "subject", .limit = "maxSize",
	  .level = "size" },

	{ RX "disposables.CompositeDisposable", .shape = "subscriptions", .fix = REMOVE_ENDED },
	/* The upstream of one that has ended is DisposableHelper.DISPOSED, the only constant of an enum. */
	{ RX "internal.observers.*", TRAIT_FORGETS, .when = { { "value.ordinal", IS, 0 } },
	  .cause = "Most of these subscriptions have already ended.", .fix = REMOVE_ENDED },
};
REGISTER_LIBRARY(rxjava);
