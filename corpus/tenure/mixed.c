/*
 * mixed [CUSTOMERS]: the heap of the C# scenario of that name, by default about 21 million objects.
 * It has shared products, cycles, random cross links, duplicate strings, a deep list and garbage.
 */
#include <stdarg.h>
#include <stdlib.h>

#include "corpus/tenure/support/planted.h"

#define ORDERS_EACH 5
#define LINES_EACH  4

/* Only references are declared; the other members take the room that they do in C#. */
#define CLASS(name, full_name, ...) \
	static TN_CLASS(name##_type, struct name, "Shop." full_name, TN_FIELDS(__VA_ARGS__))

struct product {
	struct tn_object object;
	struct tn_string *name;
	struct product *accessory;
	long price[2];
};

struct line {
	struct tn_object object;
	struct product *product;
	long price[2], quantity;
};

struct order {
	struct tn_object object;
	struct customer *customer;
	struct tn_array *lines, *receipt;
	struct tn_string *status;
	struct order *related;
	long id, placed;
};

struct address {
	struct tn_object object;
	struct tn_string *street, *city;
	long code;
};

struct list {
	struct tn_object object;
	struct tn_array *items;
	long count;
};

struct customer {
	struct tn_object object;
	struct tn_string *name, *email;
	struct address *address;
	struct list *orders;
	struct customer *referrer;
	long id;
};

struct event {
	struct tn_object object;
	struct event *next;
	long time;
};

CLASS(product, "Product", TN_REF(struct product, name), TN_REF(struct product, accessory),
      TN_RAW(struct product, price));
CLASS(line, "OrderLine", TN_REF(struct line, product), TN_RAW(struct line, price),
      TN_FIELD(struct line, quantity));
CLASS(order, "Order", TN_REF(struct order, customer), TN_REF(struct order, lines),
      TN_REF(struct order, receipt), TN_REF(struct order, status), TN_REF(struct order, related),
      TN_FIELD(struct order, id), TN_FIELD(struct order, placed));
CLASS(address, "PostalAddress", TN_REF(struct address, street), TN_REF(struct address, city),
      TN_FIELD(struct address, code));
CLASS(list, "OrderList", TN_REF(struct list, items), TN_FIELD(struct list, count));
CLASS(customer, "Customer", TN_REF(struct customer, name), TN_REF(struct customer, email),
      TN_REF(struct customer, address), TN_REF(struct customer, orders),
      TN_REF(struct customer, referrer), TN_FIELD(struct customer, id));
CLASS(event, "Event", TN_REF(struct event, next), TN_FIELD(struct event, time));

struct event *journal;
struct tn_array *catalogue, *customers;
static struct tn_handle *oldest, *expired;
static long count;

static void *pick(const struct tn_array *items)
{
	return tn_get(items, random() % items->length);
}

static __attribute__((format(printf, 1, 2))) struct tn_string *text(const char *format, ...)
{
	char buffer[64];
	va_list args;

	va_start(args, format);
	vsnprintf(buffer, sizeof(buffer), format, args);
	va_end(args);
	return tn_string(buffer);
}

static struct order *make_order(struct customer *customer)
{
	static const char *const statuses[] = { "placed", "paid", "shipped", "delivered",
						"returned" };
	struct order *order = tn_new(&order_type);

	TN_WRITE(order->customer, customer);
	TN_WRITE(order->lines, tn_new_array(&line_type, 1 + random() % (2 * LINES_EACH - 1)));
	TN_WRITE(order->status, tn_string(statuses[random() % 5]));
	TN_WRITE(order->receipt, tn_new_array(&tn_byte_type, 32 + random() % 320));
	for (size_t i = 0; i < order->lines->length; i++) {
		struct line *line = tn_new(&line_type);

		TN_WRITE(line->product, pick(catalogue));
		tn_set(order->lines, i, line);
	}
	return order;
}

static struct tn_array *make_customers(long first, long length)
{
	struct tn_array *all = tn_new_array(&customer_type, length);

	for (long id = first; id < first + length; id++) {
		struct customer *customer = tn_new(&customer_type);

		TN_WRITE(customer->name, text("Customer number %ld", id));
		TN_WRITE(customer->email, text("customer.%ld@example.com", id));
		TN_WRITE(customer->address, tn_new(&address_type));
		TN_WRITE(customer->address->street, text("%ld High Street", random() % 50000));
		TN_WRITE(customer->address->city, text("City %ld", random() % 500));
		TN_WRITE(customer->orders, tn_new(&list_type));
		TN_WRITE(customer->orders->items, tn_new_array(&order_type, ORDERS_EACH));
		for (int i = 0; i < ORDERS_EACH; i++)
			tn_set(customer->orders->items, i, make_order(customer));
		tn_set(all, id - first, customer);
	}
	return all;
}

static void make_catalogue(void)
{
	catalogue = tn_new_array(&product_type, count / 4);
	for (long i = 0; i < count / 4; i++) {
		struct product *product = tn_new(&product_type);

		TN_WRITE(product->name, text("product %ld", i));
		tn_set(catalogue, i, product);
	}
	for (long i = 0; i < count / 4; i++)
		TN_WRITE(((struct product *)tn_get(catalogue, i))->accessory, pick(catalogue));
}

static void cross_link(struct customer *customer)
{
	TN_WRITE(customer->referrer, pick(customers));
	for (int i = 0; i < ORDERS_EACH; i++) {
		struct order *order = tn_get(customer->orders->items, i);
		const struct customer *other = pick(customers);

		TN_WRITE(order->related, pick(other->orders->items));
	}
}

static void build(void)
{
	make_catalogue();
	customers = make_customers(0, count);
	for (long i = 0; i < count; i++)
		cross_link(tn_get(customers, i));
	for (long i = 0; i < count * 5 / 2; i++) {
		struct event *event = tn_new(&event_type);

		TN_WRITE(event->next, journal);
		journal = event;
		if (!i)
			oldest = tn_handle_new(event, TN_WEAK);
	}
	expired = tn_handle_new(make_customers(count, count / 25), TN_STRONG);
	tn_collect(2);
	answer("customers", "%ld", count);
	answer("deep", "\"%p\"", tn_handle_get(oldest));
	answer("unreachable", "\"%p\"", tn_get(tn_handle_get(expired), count / 25 - 1));
	answer("large", "\"%p\"", (void *)customers);
	tn_handle_free(oldest);
	tn_handle_free(expired);
}

int main(int argc, char **argv)
{
	count = argc > 1 ? strtol(argv[1], NULL, 10) : 400000;
	run_and_forget(build);
	serve();
	return 0;
}
