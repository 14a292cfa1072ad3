package corpus;

import java.lang.ref.Reference;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CountDownLatch;

/** Many threads that run one method. All have thread-locals, but few keep much in them. */
final class Crowd {
    static final class Local {
    }

    static final class Hoarded {
        final byte[] load = new byte[40_000];
    }

    private static final int THREADS = 20;
    private static final int HOARDERS = 3;
    private static final int EACH = 50;

    private static final ThreadLocal<Integer> NUMBER = new ThreadLocal<>();
    private static final ThreadLocal<List<Hoarded>> HOARD = ThreadLocal.withInitial(ArrayList::new);
    private static final CountDownLatch NEVER = new CountDownLatch(1);

    private Crowd() {
    }

    static Answers run() throws InterruptedException {
        for (int i = 0; i < THREADS; i++) {
            int number = i;
            Main.awaitWaiting(Main.start("crowd", () -> work(number)));
        }
        return new Answers().put("threads", THREADS).put("hoarders", HOARDERS);
    }

    private static Object work(int number) throws InterruptedException {
        var local = new Local();
        NUMBER.set(number);
        for (int i = 0; number < HOARDERS && i < EACH; i++) {
            HOARD.get().add(new Hoarded());
        }
        NEVER.await();
        Reference.reachabilityFence(local);
        return null;
    }
}
