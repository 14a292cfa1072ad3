/*
 * Native: orders that are cancelled stay in a global map. The symbol table beside it is bounded.
 * Fix: erase the order from working_orders in on_cancel().
 */
#include <map>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "incident.h"

struct Order {
	virtual ~Order() = default;

	bool cancelled = false;
	std::string client;
	std::vector<double> fills;
};

struct LimitOrder : Order {
	double limit = 0;
};

std::map<std::string, std::vector<double>> price_levels;
std::unordered_map<long, std::shared_ptr<Order>> working_orders;

static void on_new(long id)
{
	auto order = std::make_shared<LimitOrder>();

	order->client = "institutional-client-" + std::to_string(id % 900);
	order->fills.resize(100);
	order->limit = price_levels["SYM" + std::to_string(id % 500)].at(id % 1000);
	working_orders[id] = order;
}

static void on_fill(long id)
{
	working_orders.erase(id);
}

static void on_cancel(long id)
{
	working_orders.at(id)->cancelled = true;
}

int main()
{
	for (int i = 0; i < 500; i++)
		price_levels["SYM" + std::to_string(i)].assign(1000, 99.5);
	for (long id = 0; id < 240000; id++) {
		on_new(id);
		(id % 2 ? on_fill : on_cancel)(id);
	}
	wait_for_dump();
}
