package backoffice;

import java.util.concurrent.Phaser;
import service.Threads;

/**
 * Hang: the static initializers of two classes use each other, and two threads started one each.
 * Fix: remove the cycle between Denomination and Rounding.
 */
public final class Pricing {
    static final Phaser TOGETHER = new Phaser(2);

    public static Object start() throws InterruptedException {
        Threads.start("warm-up", () -> Denomination.EURO.toString());
        Threads.start("scheduler", () -> Rounding.CASH.toString());
        TOGETHER.awaitAdvance(0);
        Threads.start("quote", 6, i -> Denomination.EURO.toString());
        Thread.sleep(1000);
        return null;
    }
}

final class Denomination {
    static final Denomination EURO;

    static {
        Pricing.TOGETHER.arriveAndAwaitAdvance();
        EURO = new Denomination(Rounding.CASH);
    }

    final Rounding rounding;

    Denomination(Rounding rounding) {
        this.rounding = rounding;
    }
}

final class Rounding {
    static final Rounding CASH;

    static {
        Pricing.TOGETHER.arriveAndAwaitAdvance();
        CASH = new Rounding(Denomination.EURO);
    }

    final Denomination unit;

    Rounding(Denomination unit) {
        this.unit = unit;
    }
}
