package service;

import com.codahale.metrics.MetricRegistry;
import com.codahale.metrics.Timer;

/**
 * Leak: Dropwizard timers are named after the path, which has an id in it.
 * Fix: name the timers of TimingFilter.registry after the route.
 */
final class PartnerApi {
    static Object start() {
        TimingFilter filter = new TimingFilter(new MetricRegistry());
        for (int i = 0; i < 60_000; i++) {
            filter.handle("/invoices/" + i / 4, Thread::onSpinWait);
        }
        return filter;
    }
}

final class TimingFilter {
    private final MetricRegistry registry;

    TimingFilter(MetricRegistry registry) {
        this.registry = registry;
    }

    void handle(String path, Runnable next) {
        Timer.Context timing = registry.timer(MetricRegistry.name("requests", path)).time();
        try {
            next.run();
        } finally {
            timing.stop();
        }
    }
}
