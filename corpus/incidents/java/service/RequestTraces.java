package service;

import java.util.concurrent.atomic.AtomicInteger;

/** Healthy: a hand-written ring buffer has wrapped around, and overwrites its oldest traces. */
final class RequestTraces {
    static Object start() throws Exception {
        TraceRecorder recorder = new TraceRecorder();
        AtomicInteger next = new AtomicInteger();
        Service.load("client", 20_000, () -> recorder.record(
            new Trace(System.nanoTime(), Service.text(next.incrementAndGet(), 3000))));
        return recorder;
    }
}

final class Trace {
    final long time;
    final String spans;

    Trace(long time, String spans) {
        this.time = time;
        this.spans = spans;
    }
}

final class TraceRecorder {
    private final Trace[] recent = new Trace[8192];
    private long written;

    synchronized long record(Trace trace) {
        recent[(int) (written % recent.length)] = trace;
        return ++written;
    }
}
