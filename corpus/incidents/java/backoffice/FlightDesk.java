package backoffice;

import java.util.concurrent.Phaser;
import java.util.concurrent.locks.ReentrantLock;
import java.util.concurrent.locks.ReentrantReadWriteLock;
import service.Threads;

/**
 * Hang: three components each hold their own lock and call the next one. The locks are a monitor, a
 * ReentrantLock and a write lock. Fix: call the next component after releasing the lock.
 */
public final class FlightDesk {
    static final Phaser TOGETHER = new Phaser(3);

    public static Object start() throws InterruptedException {
        SeatMap seats = new SeatMap();
        seats.fares = new FareTable();
        seats.fares.standby = new StandbyList();
        seats.fares.standby.seats = seats;
        Threads.awaitBlocked(Threads.start("booking", () -> seats.assign(12)),
            Threads.start("revenue", () -> seats.fares.publish(199)),
            Threads.start("gate", () -> seats.fares.standby.promote()));
        Threads.awaitBlocked(Threads.start("kiosk", 9, i -> seats.free()));
        return seats;
    }
}

final class SeatMap {
    FareTable fares;
    private final int[] paid = new int[180];

    synchronized void assign(int seat) {
        FlightDesk.TOGETHER.arriveAndAwaitAdvance();
        paid[seat] = fares.current();
    }

    synchronized int free() {
        return paid.length;
    }
}

final class FareTable {
    StandbyList standby;
    private final ReentrantReadWriteLock access = new ReentrantReadWriteLock();
    private int fare;

    void publish(int base) {
        access.writeLock().lock();
        try {
            FlightDesk.TOGETHER.arriveAndAwaitAdvance();
            fare = base + standby.length();
        } finally {
            access.writeLock().unlock();
        }
    }

    int current() {
        access.readLock().lock();
        try {
            return fare;
        } finally {
            access.readLock().unlock();
        }
    }
}

final class StandbyList {
    SeatMap seats;
    private final ReentrantLock guard = new ReentrantLock();
    private int waiting = 5;

    void promote() {
        guard.lock();
        try {
            FlightDesk.TOGETHER.arriveAndAwaitAdvance();
            waiting -= Math.min(waiting, seats.free());
        } finally {
            guard.unlock();
        }
    }

    int length() {
        guard.lock();
        try {
            return waiting;
        } finally {
            guard.unlock();
        }
    }
}
