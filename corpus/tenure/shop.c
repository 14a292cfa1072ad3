/*
 * A shop with four faults: orders that are never dropped, one city name kept thousands of times,
 * images that leave holes in the large object heap, and a finalizer that never returns.
 */
#include <semaphore.h>

#include "corpus/tenure/support/planted.h"

#define ORDERS	    40000
#define CART_ITEMS  30000
#define IMAGES	    40
#define IMAGE_BYTES 200000
#define ICON_BYTES  90000
#define RECEIPTS    500
#define OPEN_FILES  7
#define CITY	    "Saint-Étienne-du-Rouvray"

struct order {
	struct tn_object object;
	int number;
	struct tn_string *city;
	struct order *previous;
};

struct item {
	struct tn_object object;
	double price;
	struct tn_array *description;
};

struct cart {
	struct tn_object object;
	struct tn_array *items;
};

struct receipt {
	struct tn_object object;
	struct tn_array *paper;
};

static sem_t printing, printer_free;

static void print_receipt(void *receipt)
{
	sem_post(&printing);
	while (sem_wait(&printer_free))
		;
}

static TN_CLASS(order_type, struct order, "Shop.Order",
		TN_FIELDS(TN_FIELD(struct order, number), TN_REF(struct order, city),
			  TN_REF(struct order, previous)));
static TN_CLASS(item_type, struct item, "Shop.Item",
		TN_FIELDS(TN_FIELD(struct item, price), TN_REF(struct item, description)));
static TN_CLASS(cart_type, struct cart, "Shop.Cart", TN_FIELDS(TN_REF(struct cart, items)));
static TN_CLASS(receipt_type, struct receipt, "Shop.Receipt",
		TN_FIELDS(TN_REF(struct receipt, paper)), .finalizer = print_receipt);

struct {
	int open;
	struct {
		int id;
		struct order *owner;
	} slots[8];
} registry;

struct tn_array *icons, *open_receipts;

static void take_orders(void)
{
	struct order *order = NULL;

	for (int i = 0; i < ORDERS; i++) {
		order = tn_new(&order_type);
		order->number = i;
		TN_WRITE(order->city, tn_string(CITY));
		TN_WRITE(order->previous, registry.slots[3].owner);
		registry.slots[3].owner = order;
	}
	answer_root("static", "registry.slots[3].owner", order,
		    ORDERS * (tn_size(order) + tn_size(order->city)));
	answer("orders", "%d", ORDERS);
	answer("duplicate", "{\"value\": \"%s\", \"count\": %d, \"wasted\": %zu}", CITY, ORDERS,
	       (ORDERS - 1) * tn_size(order->city));
}

/* Each image is dropped, and the icon that was made after it stays. */
static void make_icons(void)
{
	struct tn_array *images = tn_new_array(&tn_object_type, IMAGES);
	size_t image_size = 0, icon_size = 0;

	icons = tn_new_array(&tn_object_type, IMAGES);
	for (int i = 0; i < IMAGES; i++) {
		tn_set(images, i, tn_new_array(&tn_byte_type, IMAGE_BYTES));
		tn_set(icons, i, tn_new_array(&tn_byte_type, ICON_BYTES));
		image_size = tn_size(tn_get(images, i));
		icon_size = tn_size(tn_get(icons, i));
	}
	answer_root("static", "icons", icons, tn_size(icons) + IMAGES * icon_size);
	answer("loh", "{\"free\": %zu, \"holes\": %d, \"largest_hole\": %zu}", IMAGES * image_size,
	       IMAGES, image_size);
}

static void issue_receipts(void)
{
	open_receipts = tn_new_array(&receipt_type, OPEN_FILES);
	for (int i = 0; i < OPEN_FILES + RECEIPTS; i++) {
		struct receipt *receipt = tn_new(&receipt_type);

		TN_WRITE(receipt->paper, tn_new_array(&tn_byte_type, 4000));
		if (i < OPEN_FILES)
			tn_set(open_receipts, i, receipt);
	}
	tn_suppress_finalizer(tn_get(open_receipts, 0));
	/* One is taken off the queue, and blocks the rest. */
	answer("finalizers", "{\"pending\": %d, \"registered\": %d}", RECEIPTS - 1, OPEN_FILES - 1);
}

static __attribute__((noinline)) struct cart *fill_cart(void)
{
	struct cart *cart = tn_new(&cart_type);

	TN_WRITE(cart->items, tn_new_array(&item_type, CART_ITEMS));
	for (int i = 0; i < CART_ITEMS; i++) {
		struct item *item = tn_new(&item_type);

		item->price = i;
		TN_WRITE(item->description, tn_new_array(&tn_byte_type, 100));
		tn_set(cart->items, i, item);
	}
	return cart;
}

static __attribute__((noinline)) void answer_cart(const struct cart *cart, int line)
{
	const struct item *item = tn_get(cart->items, 0);
	char name[64];

	snprintf(name, sizeof(name), "local \"cart\" in checkout() at shop.c:%d", line);
	answer_root("stack", name, cart,
		    tn_size(cart) + tn_size(cart->items) +
			    CART_ITEMS * (tn_size(item) + tn_size(item->description)));
}

static void checkout(void)
{
	struct cart *cart = fill_cart();

	answer_cart(cart, __LINE__ - 2);
	wipe_stack();
	park();
	tn_keep_alive(cart);
}

int main(void)
{
	sem_init(&printing, 0, 0);
	sem_init(&printer_free, 0, 0);
	run_and_forget(take_orders);
	run_until_parked(checkout);
	run_and_forget(make_icons);
	run_and_forget(issue_receipts);
	tn_collect(2);
	while (sem_wait(&printing))
		;
	serve();
	return 0;
}
