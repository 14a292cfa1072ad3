package service;

import java.util.Arrays;

/** Starts the threads of an incident, and waits until they are stuck. */
public final class Threads {
    public interface Job {
        void run() throws Exception;
    }

    public interface NumberedJob {
        void run(int number) throws Exception;
    }

    public static Thread start(String name, Job job) {
        Thread thread = new Thread(() -> {
            try {
                job.run();
            } catch (Exception e) {
                e.printStackTrace();
            }
        }, name);
        thread.start();
        return thread;
    }

    /** Starts threads named NAME-0, NAME-1 and so on. */
    public static Thread[] start(String name, int count, NumberedJob job) {
        Thread[] threads = new Thread[count];
        Arrays.setAll(threads, i -> start(name + "-" + i, () -> job.run(i)));
        return threads;
    }

    /** Returns when none of the threads has been seen to run for half a second. */
    public static void awaitBlocked(Thread... threads) throws InterruptedException {
        int quiet = 0;
        while (quiet < 25) {
            Thread.sleep(20);
            boolean runs = Arrays.stream(threads).anyMatch(
                thread -> thread.getState() == Thread.State.RUNNABLE);
            quiet = runs ? 0 : quiet + 1;
        }
    }
}
