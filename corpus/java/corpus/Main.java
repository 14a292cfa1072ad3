package corpus;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.concurrent.Callable;

/**
 * {@code Main SCENARIO[,SCENARIO...] [ARGUMENT]} runs scenarios, prints their answers as one line
 * of JSON and waits to be dumped. Each line of input is run likewise. It ends when its input does.
 */
public final class Main {
    private Main() {
    }

    public static void main(String[] args) throws IOException, InterruptedException {
        var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        answer(args);
        for (String line = input.readLine(); line != null; line = input.readLine()) {
            answer(line.split(" "));
        }
        System.exit(0);
    }

    private static Answers run(String name, String argument) throws Exception {
        switch (name) {
            case "basics": return Basics.run();
            case "garbage": return Basics.litter();
            case "collect": return Basics.collect();
            case "ages": return Ages.run();
            case "arrays": return Ages.plantArrays();
            case "constants": return Constants.run(argument.equals("virtual"));
            case "crowd": return Crowd.run();
            case "finalizers": return Finalizers.run();
            case "stacks": return Stacks.run();
            case "deoptimise": return Stacks.deoptimise();
            case "spin": return Stacks.spin(argument.equals("virtual"));
            case "runners": return Runners.run();
            case "virtual": return Stacks.parkVirtual();
            case "resume": return Stacks.resumeVirtual();
            case "release": return Stacks.release();
            case "visit": return Loaders.visit();
            case "unloaded": return Loaders.leaveDebris();
            case "reflect": return Omissions.reflect(argument);
            case "long-array": return Omissions.longArray();
            case "zeros": return Omissions.zeros();
            case "containers": return Containers.run();
            case "uses": return Uses.run();
            case "readings": return Readings.run();
            case "leak": return Leaks.run(argument);
            case "resource": return Resources.run(argument);
            case "owners": return Owners.run();
            case "host": return Host.run(argument);
            case "webhooks": return Webhooks.run();
            case "off-heap": return OffHeap.run();
            case "more-buffers": return OffHeap.grow();
            case "shop": return Shop.run(Integer.parseInt(argument));
            case "exhaust": return Shop.exhaust();
            case "churn": return Shop.churn();
            case "thrashing": return Thrashing.run(argument.equals("full"));
            case "restless": return Restless.run();
            case "yielding": return Restless.yieldForever();
            case "lost-ages": return Ages.lose();
            case "latches": return Latches.run();
            case "pause": return Shop.longestPause();
            default: throw new IllegalArgumentException("no scenario " + name);
        }
    }

    /** Works on a thread that then ends, so that no stale stack slot holds anything. */
    private static void answer(String[] words) throws InterruptedException {
        var answers = new Answers();
        String argument = words[words.length - 1];
        for (String name : words[0].split(",")) {
            start("scenario", () -> answers.add(run(name, argument))).join();
        }
        System.out.println(answers);
    }

    /** Starts a thread whose failure ends the program. */
    static Thread start(String name, Callable<?> work) {
        var thread = new Thread(() -> {
            try {
                work.call();
            } catch (Exception e) {
                e.printStackTrace();
                System.exit(1);
            }
        }, name);
        thread.start();
        return thread;
    }

    static void awaitWaiting(Thread thread) throws InterruptedException {
        while (thread.getState() != Thread.State.WAITING) {
            Thread.sleep(1);
        }
    }
}
