package service;

import com.zaxxer.hikari.HikariDataSource;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.concurrent.Phaser;
import java.util.concurrent.locks.ReentrantLock;

/** Programs that have stopped answering. Each fault is marked BUG. */
final class Hangs {
    static class Account {
        final ReentrantLock lock = new ReentrantLock();
        long balance;
    }

    static final Phaser BOTH = new Phaser(2);

    static void transfer(Account from, Account to) {
        synchronized (from) {
            BOTH.arriveAndAwaitAdvance();
            synchronized (to) { // BUG: the locks are taken in no fixed order.
                to.balance++;
            }
        }
    }

    static void settle(Account from, Account to) {
        from.lock.lock();
        BOTH.arriveAndAwaitAdvance();
        to.lock.lock(); // BUG: the locks are taken in no fixed order.
    }

    static Object monitorDeadlock() throws InterruptedException {
        Account a = new Account(), b = new Account();
        Threads.awaitBlocked(Threads.start("teller-1", () -> transfer(a, b)),
            Threads.start("teller-2", () -> transfer(b, a)));
        return null;
    }

    static Object lockDeadlock() throws InterruptedException {
        Account a = new Account(), b = new Account();
        Threads.awaitBlocked(Threads.start("settler-1", () -> settle(a, b)),
            Threads.start("settler-2", () -> settle(b, a)));
        return null;
    }

    static void checkout(HikariDataSource pool, Phaser allIn) throws SQLException {
        try (Connection order = pool.getConnection()) {
            allIn.arriveAndAwaitAdvance();
            // BUG: it takes a second connection while it holds the first.
            try (Connection audit = pool.getConnection()) {
                audit.commit();
            }
            order.commit();
        }
    }

    static Object poolExhausted() throws Exception {
        HikariDataSource pool = Leaks.database(4);
        Phaser allIn = new Phaser(4);
        Thread[] requests = Threads.start("request", 12, i -> checkout(pool, allIn));
        allIn.awaitAdvance(0);
        Threads.awaitBlocked(requests);
        return pool;
    }
}
