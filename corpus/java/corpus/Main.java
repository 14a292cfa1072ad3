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
        return switch (name) {
            case "basics" -> Basics.run();
            case "garbage" -> Basics.litter();
            case "collect" -> Basics.collect();
            case "ages" -> Ages.run();
            case "arrays" -> Ages.plantArrays();
            case "constants" -> Constants.run(argument.equals("virtual"));
            case "crowd" -> Crowd.run();
            case "finalizers" -> Finalizers.run();
            case "stacks" -> Stacks.run();
            case "deoptimise" -> Stacks.deoptimise();
            case "spin" -> Stacks.spin(argument.equals("virtual"));
            case "virtual" -> Stacks.parkVirtual();
            case "resume" -> Stacks.resumeVirtual();
            case "release" -> Stacks.release();
            case "visit" -> Loaders.visit();
            case "unloaded" -> Loaders.leaveDebris();
            case "reflect" -> Omissions.reflect(argument);
            case "long-array" -> Omissions.longArray();
            case "zeros" -> Omissions.zeros();
            case "containers" -> Containers.run();
            case "uses" -> Uses.run();
            case "readings" -> Readings.run();
            case "leak" -> Leaks.run(argument);
            case "resource" -> Resources.run(argument);
            case "owners" -> Owners.run();
            case "host" -> Host.run(argument);
            case "webhooks" -> Webhooks.run();
            case "off-heap" -> OffHeap.run();
            case "more-buffers" -> OffHeap.grow();
            case "shop" -> Shop.run(Integer.parseInt(argument));
            case "exhaust" -> Shop.exhaust();
            case "churn" -> Shop.churn();
            case "thrashing" -> Thrashing.run(argument.equals("full"));
            case "pause" -> Shop.longestPause();
            default -> throw new IllegalArgumentException("no scenario " + name);
        };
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
