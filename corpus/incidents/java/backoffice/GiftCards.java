package backoffice;

import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.ReentrantLock;
import service.Threads;

/**
 * Hang: an import returned early without unlock(), and its thread has ended.
 * Fix: unlock CardVault.guard in a finally block in CardVault.load.
 */
public final class GiftCards {
    public static Object start() throws InterruptedException {
        CardVault vault = new CardVault();
        Threads.start("card-import", () -> vault.load(Map.of())).join();
        Threads.awaitBlocked(Threads.start("till", 11, i -> vault.balance("card-" + i)));
        return vault;
    }
}

final class CardVault {
    private final Lock guard = new ReentrantLock();
    private final Map<String, Long> cents = new HashMap<>();

    void load(Map<String, Long> issued) {
        guard.lock();
        if (issued.isEmpty()) {
            return;
        }
        cents.putAll(issued);
        guard.unlock();
    }

    long balance(String card) {
        guard.lock();
        try {
            return cents.getOrDefault(card, 0L);
        } finally {
            guard.unlock();
        }
    }
}
