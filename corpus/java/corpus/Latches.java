package corpus;

import java.util.concurrent.locks.LockSupport;

/** Monitors that no other thread wants. With biased locking, only frames say which are held. */
final class Latches {
    private static final Object OUTER = new Object();
    private static Object inner = new Object();
    private static Object released = new Object();

    private Latches() {
    }

    /** Tests have the compilers take this method, or leave it interpreted. */
    private static void hold(Object latch, boolean wait) {
        synchronized (OUTER) {
            synchronized (latch) {
                while (wait) {
                    LockSupport.park();
                }
            }
        }
    }

    static Answers run() throws InterruptedException {
        Main.awaitWaiting(Main.start("holder", () -> {
            for (int i = 0; i < 20_000; i++) {
                hold(released, false);
            }
            hold(inner, true);
            return null;
        }));
        return new Answers().put("held", "corpus.Latches.OUTER corpus.Latches.inner");
    }
}
