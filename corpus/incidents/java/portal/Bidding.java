package portal;

import java.util.Arrays;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.locks.ReadWriteLock;
import java.util.concurrent.locks.ReentrantReadWriteLock;
import service.Threads;

/** Healthy: 6 writers and 18 readers take turns at a fair lock, and none holds it for long. */
public final class Bidding {
    public static Object start() throws InterruptedException {
        BidBook book = new BidBook();
        Threads.start("bidder", 6, i -> {
            while (true) {
                book.place(ThreadLocalRandom.current().nextInt(1_000_000));
            }
        });
        Threads.start("viewer", 18, i -> {
            while (true) {
                book.best();
            }
        });
        Thread.sleep(1000);
        return book;
    }
}

final class BidBook {
    private final ReadWriteLock access = new ReentrantReadWriteLock(true);
    private final int[] bids = ThreadLocalRandom.current().ints(50_000, 0, 1_000_000).toArray();

    void place(int cents) {
        access.writeLock().lock();
        try {
            bids[cents % bids.length] = cents;
            Arrays.sort(bids);
        } finally {
            access.writeLock().unlock();
        }
    }

    int best() {
        access.readLock().lock();
        try {
            return bids[bids.length - 1];
        } finally {
            access.readLock().unlock();
        }
    }
}
