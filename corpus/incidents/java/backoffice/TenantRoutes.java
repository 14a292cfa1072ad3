package backoffice;

import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.locks.ReadWriteLock;
import java.util.concurrent.locks.ReentrantReadWriteLock;
import service.Threads;

/**
 * Hang: a thread asks for the write lock while it holds the read lock, and new readers wait behind
 * it. Fix: release the read lock in RouteTable.resolve before calling RouteTable.register.
 */
public final class TenantRoutes {
    public static Object start() throws InterruptedException {
        RouteTable table = new RouteTable();
        table.register("acme");
        Threads.awaitBlocked(Threads.start("http-99", () -> table.resolve("globex")));
        Threads.awaitBlocked(Threads.start("http", 20, i -> table.resolve("acme")));
        return table;
    }
}

final class RouteTable {
    private final ReadWriteLock access = new ReentrantReadWriteLock();
    private final Map<String, Integer> shards = new HashMap<>();

    int resolve(String tenant) {
        access.readLock().lock();
        try {
            if (!shards.containsKey(tenant)) {
                register(tenant);
            }
            return shards.get(tenant);
        } finally {
            access.readLock().unlock();
        }
    }

    void register(String tenant) {
        access.writeLock().lock();
        try {
            shards.put(tenant, shards.size() % 4);
        } finally {
            access.writeLock().unlock();
        }
    }
}
