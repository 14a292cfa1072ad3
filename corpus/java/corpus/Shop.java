package corpus;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.concurrent.atomic.AtomicLong;

/** A service's heap, of any size: idle, running out of memory, or collecting all the time. */
final class Shop {
    static final int PRODUCTS = 1000;
    static final int ORDERS_EACH = 4;
    static final int LINES_EACH = 3;
    /** A map node and its key, the customer, a name, a list, and orders with arrays and lines. */
    static final int OBJECTS_EACH = 7 + ORDERS_EACH * (2 + LINES_EACH);

    static final Product[] CATALOGUE = new Product[PRODUCTS];
    static final Map<Long, Customer> CUSTOMERS = new HashMap<>();
    static final Random RANDOM = new Random(1);
    static final AtomicLong LONGEST_PAUSE = new AtomicLong(-1);
    static Object[] scratch;

    static final class Product {
        final int number;

        Product(int number) {
            this.number = number;
        }
    }

    static final class Line {
        final Product product;
        final int quantity;

        Line(Product product, int quantity) {
            this.product = product;
            this.quantity = quantity;
        }
    }

    static final class Order {
        final Customer customer;
        final Line[] lines;

        Order(Customer customer, Line[] lines) {
            this.customer = customer;
            this.lines = lines;
        }
    }

    static final class Customer {
        final String name = "customer " + RANDOM.nextInt(100000);
        final List<Order> orders = new ArrayList<>(ORDERS_EACH);
    }

    private Shop() {
    }

    private static void addCustomer() {
        var customer = new Customer();
        for (int i = 0; i < ORDERS_EACH; i++) {
            var lines = new Line[LINES_EACH];
            for (int j = 0; j < LINES_EACH; j++) {
                lines[j] = new Line(CATALOGUE[RANDOM.nextInt(PRODUCTS)], j);
            }
            customer.orders.add(new Order(customer, lines));
        }
        CUSTOMERS.put(1000L + CUSTOMERS.size(), customer);
    }

    static Answers run(int objects) {
        for (int i = 0; i < PRODUCTS; i++) {
            CATALOGUE[i] = new Product(i);
        }
        while (CUSTOMERS.size() < objects / OBJECTS_EACH) {
            addCustomer();
        }
        return new Answers().put("customers", CUSTOMERS.size())
            .put("orders", CUSTOMERS.size() * ORDERS_EACH);
    }

    static Answers exhaust() {
        while (true) {
            addCustomer();
        }
    }

    static Answers churn() {
        Main.start("churn", () -> {
            scratch = new Object[20000];
            for (int i = 0; true; i = (i + 1) % scratch.length) {
                scratch[i] = new int[i % 50];
            }
        });
        return new Answers();
    }

    /** The longest that a ticking thread was held up since this was last asked. */
    static Answers longestPause() {
        long longest = LONGEST_PAUSE.getAndSet(0);
        if (longest < 0) {
            Main.start("ticker", () -> {
                for (long last = System.nanoTime(); true;) {
                    Thread.sleep(1);
                    long now = System.nanoTime();
                    LONGEST_PAUSE.accumulateAndGet(now - last, Math::max);
                    last = now;
                }
            });
        }
        return new Answers().put("nanoseconds", longest);
    }
}
