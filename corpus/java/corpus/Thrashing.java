package corpus;

import java.util.ArrayList;
import java.util.List;
import java.util.Random;

/**
 * An old leak in a process that collects most of the time. Its bodies are replaced now and then,
 * so that each compaction slides the leak itself.
 */
final class Thrashing {
    private static final int COUNT = 40_000;
    private static final int SCRAPS_PER_FULL_COLLECTION = 5000;
    private static final List<Receipt> RECEIPTS = new ArrayList<>();

    private Thrashing() {
    }

    private static final class Receipt {
        private byte[] body = new byte[200];
    }

    private static final class Scrap {
        final byte[] body;

        Scrap(byte[] body) {
            this.body = body;
        }
    }

    static Answers run(boolean compacts) {
        for (int i = 0; i < COUNT; i++) {
            RECEIPTS.add(new Receipt());
        }
        System.gc();
        Main.start("worker", () -> work(compacts));
        return new Answers().put("owner", "corpus.Thrashing.RECEIPTS")
                .put("type", Receipt.class.getName()).put("count", COUNT);
    }

    private static Object work(boolean compacts) {
        var recent = new Scrap[16_000];
        var random = new Random(1);
        for (long i = 1; true; i++) {
            recent[random.nextInt(recent.length)] = new Scrap(new byte[random.nextInt(200)]);
            if (i % 64 == 0) {
                RECEIPTS.get(random.nextInt(COUNT)).body = new byte[200];
            }
            if (compacts && i % SCRAPS_PER_FULL_COLLECTION == 0) {
                System.gc();
            }
        }
    }
}
