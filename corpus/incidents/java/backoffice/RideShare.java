package backoffice;

import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Phaser;
import java.util.concurrent.locks.ReentrantLock;

/**
 * Hang: two virtual threads take two locks in opposite orders, and 300 more wait behind them. No
 * platform thread is blocked. Fix: use one order in Matcher.offer and Matcher.cancel.
 */
public final class RideShare {
    public static Object start() throws Exception {
        // This is compiled for JDK 17, which has no virtual threads.
        ExecutorService requests = (ExecutorService) Executors.class
            .getMethod("newVirtualThreadPerTaskExecutor").invoke(null);
        Matcher matcher = new Matcher();
        requests.execute(matcher::offer);
        requests.execute(matcher::cancel);
        matcher.together.awaitAdvance(0);
        for (int i = 0; i < 300; i++) {
            requests.execute(matcher::nearby);
        }
        Thread.sleep(1000);
        return matcher;
    }
}

final class Matcher {
    final Phaser together = new Phaser(2);
    private final ReentrantLock drivers = new ReentrantLock();
    private final ReentrantLock riders = new ReentrantLock();
    private int trips;

    void offer() {
        drivers.lock();
        together.arriveAndAwaitAdvance();
        riders.lock();
        trips++;
        riders.unlock();
        drivers.unlock();
    }

    void cancel() {
        riders.lock();
        together.arriveAndAwaitAdvance();
        drivers.lock();
        trips--;
        drivers.unlock();
        riders.unlock();
    }

    int nearby() {
        drivers.lock();
        try {
            return trips;
        } finally {
            drivers.unlock();
        }
    }
}
