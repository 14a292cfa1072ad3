package media;

import java.util.Timer;
import java.util.TimerTask;
import java.util.concurrent.TimeUnit;

/**
 * Native: each playback makes a client, whose java.util.Timer has a thread and is never cancelled.
 * Fix: share one LicenseClient, or cancel its timer.
 */
public final class Licenses {
    public static Object start() {
        for (int playback = 0; playback < 1_100; playback++) {
            new LicenseClient().isValid();
        }
        return null;
    }
}

final class LicenseClient {
    private final Timer renewals = new Timer(true);
    private volatile long renewed = System.nanoTime();

    LicenseClient() {
        long hour = TimeUnit.HOURS.toMillis(1);
        renewals.schedule(new Renewal(), hour, hour);
    }

    boolean isValid() {
        return System.nanoTime() - renewed < TimeUnit.HOURS.toNanos(2);
    }

    private final class Renewal extends TimerTask {
        @Override
        public void run() {
            renewed = System.nanoTime();
        }
    }
}
