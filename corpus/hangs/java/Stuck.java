package hangs;

import static hangs.Main.later;
import static hangs.Main.repeat;
import static hangs.Main.start;
import static hangs.Main.startVirtual;
import static hangs.Main.unchecked;

import com.zaxxer.hikari.HikariDataSource;
import io.netty.channel.nio.NioEventLoopGroup;
import java.net.Socket;
import java.sql.Connection;
import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.ForkJoinPool;
import java.util.concurrent.Phaser;
import java.util.concurrent.Semaphore;
import java.util.concurrent.locks.ReentrantLock;
import java.util.concurrent.locks.ReentrantReadWriteLock;
import org.apache.commons.pool2.BasePooledObjectFactory;
import org.apache.commons.pool2.PooledObject;
import org.apache.commons.pool2.impl.DefaultPooledObject;
import org.apache.commons.pool2.impl.GenericObjectPool;

/** Programs that have stopped. Each starts in its constructor. */
final class Stuck { }

/** A monitor, a ReentrantLock and a write lock in one cycle, with victims behind it. */
final class Ring {
    private final Object stock = new Object();
    private final ReentrantLock orders = new ReentrantLock();
    private final ReentrantReadWriteLock prices = new ReentrantReadWriteLock();
    private final Phaser all = new Phaser(3);

    Ring() throws Exception {
        start("reserve", this::reserve);
        start("order", this::order);
        start("reprice", this::reprice);
        later("count", 4, this::count);
    }

    void reserve() {
        synchronized (stock) {
            all.arriveAndAwaitAdvance();
            orders.lock();
        }
    }

    void order() {
        orders.lock();
        all.arriveAndAwaitAdvance();
        prices.readLock().lock();
    }

    void reprice() {
        prices.writeLock().lock();
        all.arriveAndAwaitAdvance();
        count();
    }

    void count() {
        synchronized (stock) {
            Thread.yield();
        }
    }
}

final class Orphan {
    private final ReentrantLock file = new ReentrantLock();

    Orphan() throws Exception {
        start("gone", file::lock).join();
        later("append", 2, this::append);
    }

    void append() {
        file.lock();
    }
}

/** A pool's thread went back to its pool with the lock. */
final class Forgotten {
    private final ReentrantLock routes = new ReentrantLock();
    private final ExecutorService pool = Executors.newFixedThreadPool(1);

    Forgotten() throws Exception {
        pool.submit(routes::lock).get();
        later("update", 2, this::update);
    }

    void update() {
        routes.lock();
    }
}

final class Upgrade {
    private final ReentrantReadWriteLock index = new ReentrantReadWriteLock();

    Upgrade() throws Exception {
        index.readLock().lock();
        start("lookup", this::lookup);
        Thread.sleep(100);
        index.readLock().unlock();
    }

    void lookup() {
        index.readLock().lock();
        index.writeLock().lock();
    }
}

final class Sleeper {
    Sleeper() throws Exception {
        start("refresh", Sleeper::refresh);
        later("read", 5, Sleeper::read);
    }

    static synchronized void refresh() throws InterruptedException {
        Thread.sleep(600_000);
    }

    static synchronized void read() {
        Thread.yield();
    }
}

final class Reader {
    private final Object line = new Object();
    private final Socket socket = Main.silent();

    Reader() throws Exception {
        later("ask", 6, this::ask);
    }

    void ask() throws Exception {
        synchronized (line) {
            socket.getInputStream().read();
        }
    }
}

final class ClassInit {
    static final Phaser BOTH = new Phaser(2);

    static class Codec {
        static final Object DEFAULT = BOTH.arriveAndAwaitAdvance() < 0 ? null : Registry.ALL;
    }

    static class Registry {
        static final Object ALL = BOTH.arriveAndAwaitAdvance() < 0 ? null : Codec.DEFAULT;
    }

    ClassInit() {
        start("codec", () -> System.err.println(Codec.DEFAULT));
        start("registry", () -> System.err.println(Registry.ALL));
    }
}

final class Nested {
    private final ExecutorService workers = Executors.newFixedThreadPool(3);
    private final Phaser all = new Phaser(3);

    Nested() {
        for (int i = 0; i < 3; i++) {
            workers.submit(this::render);
        }
    }

    Object render() throws Exception {
        all.arriveAndAwaitAdvance();
        return workers.submit(() -> 1).get();
    }
}

final class Chained {
    private final ExecutorService serial = Executors.newSingleThreadExecutor();

    Chained() {
        serial.execute(this::total);
    }

    void total() {
        CompletableFuture.supplyAsync(() -> 1, serial).thenApply(n -> n + 1).join();
    }
}

final class LockThenWait {
    private final ExecutorService flusher = Executors.newCachedThreadPool();

    LockThenWait() {
        start("save", this::save);
    }

    synchronized void save() throws Exception {
        flusher.submit(this::flush).get();
    }

    synchronized void flush() {
        Thread.yield();
    }
}

final class Forked {
    private final ForkJoinPool pool = new ForkJoinPool(2);
    private final CountDownLatch parts = new CountDownLatch(10);

    Forked() {
        for (int i = 0; i < 10; i++) {
            pool.execute(unchecked(this::gather));
        }
    }

    void gather() throws InterruptedException {
        parts.countDown();
        parts.await();
    }
}

final class Loop {
    private final NioEventLoopGroup group = new NioEventLoopGroup(1);

    Loop() {
        group.execute(unchecked(this::handle));
        group.execute(Thread::yield);
    }

    void handle() throws InterruptedException {
        Thread.sleep(600_000);
    }
}

final class DeadConsumer {
    private final BlockingQueue<Integer> events = new ArrayBlockingQueue<>(4);
    private final Thread writer = start("writer", this::drain);

    DeadConsumer() throws Exception {
        repeat("publish", 3, this::publish);
    }

    void drain() throws InterruptedException {
        events.take();
    }

    void publish() throws InterruptedException {
        events.put(1);
    }
}

final class NeverReady {
    private final CountDownLatch ready = new CountDownLatch(1);

    NeverReady() throws Exception {
        later("query", 6, this::query);
    }

    void connected() {
        ready.countDown();
    }

    void query() throws InterruptedException {
        ready.await();
    }
}

final class LostPermit {
    private final Semaphore slots = new Semaphore(2);

    LostPermit() throws Exception {
        send(true);
        send(true);
        later("send", 5, () -> send(false));
    }

    void send(boolean fails) throws InterruptedException {
        slots.acquire();
        if (fails) {
            return;
        }
        slots.release();
    }
}

final class TwoConnections {
    private final HikariDataSource database = database("two", 2);
    private final Phaser both = new Phaser(2);

    TwoConnections() throws Exception {
        later("checkout", 5, this::checkout);
    }

    static HikariDataSource database(String name, int size) {
        HikariDataSource source = new HikariDataSource();
        source.setJdbcUrl("jdbc:h2:mem:" + name);
        source.setMaximumPoolSize(size);
        source.setConnectionTimeout(600_000);
        return source;
    }

    void checkout() throws Exception {
        try (Connection order = database.getConnection()) {
            both.arriveAndAwaitAdvance();
            database.getConnection().close();
            order.commit();
        }
    }
}

final class Unreturned {
    private final GenericObjectPool<StringBuilder> parsers = new GenericObjectPool<>(
            new BasePooledObjectFactory<>() {
                @Override
                public StringBuilder create() {
                    return new StringBuilder();
                }

                @Override
                public PooledObject<StringBuilder> wrap(StringBuilder parser) {
                    return new DefaultPooledObject<>(parser);
                }
            });

    Unreturned() throws Exception {
        parsers.setMaxTotal(2);
        later("parse", 7, this::parse);
    }

    void parse() throws Exception {
        parsers.borrowObject().append(1);
    }
}

/** A queue serves as a pool, and what is taken from it is not put back. */
final class OwnPool {
    private final BlockingQueue<Object> free = new ArrayBlockingQueue<>(2);

    OwnPool() throws Exception {
        free.add(new Object());
        later("export", 5, this::export);
    }

    Object borrow() throws InterruptedException {
        return free.take();
    }

    void export() throws InterruptedException {
        borrow().hashCode();
    }
}

/** Virtual threads in a cycle of a monitor and a ReentrantLock. */
final class Virtual {
    private final Object session = new Object();
    private final ReentrantLock journal = new ReentrantLock();
    private final Phaser both = new Phaser(2);

    Virtual() throws Exception {
        startVirtual(this::login);
        startVirtual(this::logout);
    }

    void login() {
        synchronized (session) {
            both.arriveAndAwaitAdvance();
            journal.lock();
        }
    }

    void logout() {
        journal.lock();
        both.arriveAndAwaitAdvance();
        synchronized (session) {
            journal.unlock();
        }
    }
}
