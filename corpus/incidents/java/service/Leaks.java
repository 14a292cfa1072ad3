package service;

import com.github.benmanes.caffeine.cache.Cache;
import com.github.benmanes.caffeine.cache.Caffeine;
import com.google.common.cache.CacheBuilder;
import com.google.common.cache.CacheLoader;
import com.google.common.cache.LoadingCache;
import com.google.common.eventbus.EventBus;
import com.google.common.eventbus.Subscribe;
import com.zaxxer.hikari.HikariDataSource;
import java.io.File;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.SQLException;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.locks.LockSupport;
import org.apache.logging.log4j.Level;
import org.apache.logging.log4j.ThreadContext;
import org.apache.logging.log4j.core.LogEvent;
import org.apache.logging.log4j.core.LoggerContext;
import org.apache.logging.log4j.core.appender.AbstractAppender;
import org.apache.logging.log4j.core.appender.AsyncAppender;
import org.apache.logging.log4j.core.config.AppenderRef;
import org.apache.logging.log4j.core.config.Configuration;

/** Leaks of the Java heap. Each fault is marked BUG. */
final class Leaks {
    static final class Quote {
        final int id;
        final String terms;

        Quote(int id, String terms) {
            this.id = id;
            this.terms = terms;
        }
    }

    static class QuoteService {
        // BUG: no maximumSize, no expiry.
        final LoadingCache<Integer, Quote> quotes = CacheBuilder.newBuilder()
            .build(CacheLoader.from(id -> new Quote(id, Service.text(id, 600))));
    }

    static Object guavaCache() {
        QuoteService service = new QuoteService();
        for (int i = 0; i < 80_000; i++) {
            service.quotes.getUnchecked(i);
        }
        return service;
    }

    static HikariDataSource database(int connections) throws SQLException {
        HikariDataSource pool = new HikariDataSource();
        pool.setJdbcUrl("jdbc:h2:mem:shop");
        pool.setMaximumPoolSize(connections);
        pool.setConnectionTimeout(3_600_000);
        try (Connection c = pool.getConnection(); var s = c.createStatement()) {
            s.execute("create table orders(id int primary key, note varchar) as "
                + "select x, repeat('n', 40) || x from system_range(1, 2000)");
        }
        return pool;
    }

    static class OrderPoller {
        Connection connection;

        void poll(int from) throws SQLException {
            // BUG: neither the statement nor its result is closed, and the connection stays out.
            PreparedStatement s =
                connection.prepareStatement("select * from orders where id between ? and ?");
            s.setInt(1, from);
            s.setInt(2, from + 40);
            s.executeQuery().next();
        }
    }

    static Object jdbcStatements() throws SQLException {
        OrderPoller poller = new OrderPoller();
        poller.connection = database(4).getConnection();
        for (int i = 0; i < 25_000; i++) {
            poller.poll(i % 1900);
        }
        return poller;
    }

    /** BUG: ships two events a second, behind a queue of a million. */
    static class AuditShipper extends AbstractAppender {
        AuditShipper() {
            super("shipper", null, null, true, null);
        }

        @Override
        public void append(LogEvent event) {
            LockSupport.parkNanos(500_000_000);
        }
    }

    static Object log4jBacklog() {
        LoggerContext context = LoggerContext.getContext(false);
        Configuration config = context.getConfiguration();
        AuditShipper shipper = new AuditShipper();
        shipper.start();
        config.addAppender(shipper);
        AppenderRef[] targets = {AppenderRef.createAppenderRef("shipper", null, null)};
        AsyncAppender async = AsyncAppender.newBuilder().setName("async").setConfiguration(config)
            .setBufferSize(1_000_000).setAppenderRefs(targets).build();
        async.start();
        config.getRootLogger().addAppender(async, null, null);
        config.getRootLogger().getAppenders().keySet().stream()
            .filter(name -> !name.equals("async")).forEach(config.getRootLogger()::removeAppender);
        config.getRootLogger().setLevel(Level.INFO);
        context.updateLoggers();
        var log = context.getLogger("audit");
        for (int i = 0; i < 60_000; i++) {
            log.info("request " + Service.text(i, 600));
        }
        return log;
    }

    static Object log4jContext() throws Exception {
        ExecutorService workers = Executors.newFixedThreadPool(16);
        for (int i = 0; i < 8_000; i++) {
            int id = i;
            // BUG: pushed for each request and never popped.
            workers.submit(() -> ThreadContext.push(Service.text(id, 6000))).get();
        }
        return workers;
    }

    /** BUG: no equals or hashCode, so every look-up misses. */
    static class RateKey {
        final String from;
        final String to;

        RateKey(String from, String to) {
            this.from = from;
            this.to = to;
        }
    }

    static class RateService {
        final Map<RateKey, double[]> curves = new HashMap<>();
    }

    static Object keyWithoutEquals() {
        RateService service = new RateService();
        String[] money = {"EUR", "USD", "GBP", "JPY"};
        for (int i = 0; i < 150_000; i++) {
            RateKey pair = new RateKey(money[i % 4], money[i / 4 % 4]);
            service.curves.computeIfAbsent(pair, key -> new double[32]);
        }
        return service;
    }

    static Object deleteOnExit() {
        String spool = "/var/lib/storefront/spool/uploads/incoming/";
        // BUG: deleteOnExit() in a server. No file is made.
        for (int i = 0; i < 250_000; i++) {
            new File(spool + Service.text(i, 40) + ".tmp").deleteOnExit();
        }
        return spool;
    }

    static final class Avatar {
        final byte[] png;

        Avatar(byte[] png) {
            this.png = png;
        }
    }

    static class CartView {
        final byte[] model = new byte[12_000];

        @Subscribe
        public void priceChanged(Quote quote) { }
    }

    static class Storefront {
        // BUG: no bound.
        final Cache<Integer, Avatar> avatars = Caffeine.newBuilder().build();
        final EventBus bus = new EventBus();
    }

    static Object twoLeaks() {
        Storefront shop = new Storefront();
        for (int i = 0; i < 10_000; i++) {
            shop.avatars.get(i, id -> new Avatar(new byte[4000]));
        }
        // BUG: never unregistered.
        for (int i = 0; i < 2_500; i++) {
            shop.bus.register(new CartView());
        }
        return shop;
    }

    static final class Product {
        final int id;
        final String description;

        Product(int id, String description) {
            this.id = id;
            this.description = description;
        }
    }

    static class PriceWatcher {
        final byte[] history = new byte[4000];
    }

    static class Catalogue {
        final Cache<Integer, Product> products = Caffeine.newBuilder().maximumSize(60_000).build();
        final List<PriceWatcher> watchers = new CopyOnWriteArrayList<>();
    }

    static Object smallLeak() {
        Catalogue catalogue = new Catalogue();
        for (int i = 0; i < 62_000; i++) {
            catalogue.products.put(i, new Product(i, Service.text(i, 1800)));
        }
        catalogue.products.cleanUp();
        // BUG: never removed.
        for (int i = 0; i < 2_500; i++) {
            catalogue.watchers.add(new PriceWatcher());
        }
        return catalogue;
    }
}
