package hangs;

import static hangs.Main.later;
import static hangs.Main.repeat;
import static hangs.Main.unchecked;

import com.zaxxer.hikari.HikariDataSource;
import java.sql.Connection;
import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.ReentrantLock;
import java.util.concurrent.locks.ReentrantReadWriteLock;

/** Programs that wait a lot, and make progress. */
final class Healthy { }

final class Contended {
    private final Object outer = new Object();
    private final ReentrantLock inner = new ReentrantLock(), other = new ReentrantLock();
    private final ReentrantReadWriteLock table = new ReentrantReadWriteLock();
    private final BlockingQueue<Integer> queue = new ArrayBlockingQueue<>(2);

    Contended() throws Exception {
        repeat("nested", 8, this::nested);
        repeat("forward", 4, () -> backoff(inner, other));
        repeat("backward", 4, () -> backoff(other, inner));
        repeat("reader", 6, () -> hold(table.readLock()));
        repeat("writer", 4, () -> hold(table.writeLock()));
        repeat("producer", 6, () -> queue.put(1));
        repeat("consumer", 1, () -> Thread.sleep(queue.take()));
    }

    static void hold(java.util.concurrent.locks.Lock lock) throws InterruptedException {
        lock.lock();
        Thread.sleep(1);
        lock.unlock();
    }

    void nested() throws InterruptedException {
        synchronized (outer) {
            hold(inner);
        }
    }

    static void backoff(ReentrantLock first, ReentrantLock second) throws InterruptedException {
        first.lock();
        Thread.sleep(1);
        if (second.tryLock(5, TimeUnit.MILLISECONDS)) {
            second.unlock();
        }
        first.unlock();
    }
}

final class Throttled {
    private final Semaphore limit = new Semaphore(2), handed = new Semaphore(2);
    private final HikariDataSource database = TwoConnections.database("throttled", 2);
    private final ExecutorService front = Executors.newFixedThreadPool(3);
    private final ExecutorService back = Executors.newFixedThreadPool(2);

    Throttled() throws Exception {
        repeat("call", 8, this::call);
        repeat("query", 8, this::query);
        repeat("hand", 6, this::handOver);
        repeat("client", 10, () -> front.submit(unchecked(this::forward)).get());
    }

    void call() throws InterruptedException {
        limit.acquire();
        Thread.sleep(2);
        limit.release();
    }

    void query() throws Exception {
        try (Connection connection = database.getConnection()) {
            Thread.sleep(2);
            connection.commit();
        }
    }

    void handOver() throws InterruptedException {
        handed.acquire();
        back.execute(() -> handed.release());
    }

    void forward() throws Exception {
        back.submit(unchecked(() -> Thread.sleep(2))).get();
    }
}

final class Idle {
    private final BlockingQueue<Integer> jobs = new LinkedBlockingQueue<>();
    private final CountDownLatch stopping = new CountDownLatch(1);
    private final ExecutorService pool = Executors.newFixedThreadPool(4);

    Idle() throws Exception {
        later("taker", 8, jobs::take);
        later("watcher", 8, stopping::await);
        later("mail", 8, this::takeMail);
        for (int i = 0; i < 4; i++) {
            pool.submit(jobs::take);
        }
    }

    synchronized void takeMail() throws InterruptedException {
        wait();
    }
}

/** It spends most of its time in collections that move objects. */
final class Collecting {
    Collecting() throws Exception {
        repeat("collect", 1, System::gc);
    }
}
