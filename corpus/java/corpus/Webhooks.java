package corpus;

import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Queue;

/**
 * A service with a queue that one tenant fills, a cache, and classes that were loaded twice.
 * corpus/dotnet has its twin, so that the same queries run on both.
 */
final class Webhooks {
    static final int HOOKS = 1000;
    static final int SIGNED = 30;
    static final int USERS = 50;
    static final int DROPPED = 20;

    enum Delivery { Waiting, Retrying, Failed }

    static final class Group {
        final String name;

        Group(String name) {
            this.name = name;
        }
    }

    static final class Subscriber {
        final String address;
        final String type;
        final Group group;

        Subscriber(String address, String type, Group group) {
            this.address = address;
            this.type = type;
            this.group = group;
        }
    }

    static final class Profile {
        final byte[] picture;

        Profile(byte[] picture) {
            this.picture = picture;
        }
    }

    static class Webhook {
        String tenant;
        int id;
        Delivery state;
        Subscriber subscriber;
        byte[] body = new byte[200];
        Object tag;
    }

    static final class SignedWebhook extends Webhook {
        String signature = "s";
    }

    static final class Dispatcher {
        static final Queue<Webhook> PENDING = new ArrayDeque<>();
        static final Map<String, Profile> PROFILES = new HashMap<>();
        static final List<Object> TEMPLATES = new ArrayList<>();
        static final List<Object> SPARE = new ArrayList<>(5000);

        private Dispatcher() {
        }
    }

    private Webhooks() {
    }

    private static Webhook make(int id, Subscriber subscriber) {
        Webhook hook = id < HOOKS + DROPPED ? new Webhook() : new SignedWebhook();
        hook.tenant = new String(id % 10 < 7 ? "acme" : id % 10 < 9 ? "globex" : "initech");
        hook.id = id;
        hook.state = Delivery.values()[id % 3];
        hook.subscriber = subscriber;
        hook.tag = new Object[] {null, id % 3, "tag " + id % 3, subscriber}[id % 4];
        return hook;
    }

    static Answers run() throws ReflectiveOperationException {
        var group = new Group("staff");
        var subscribers = new Subscriber[5];
        for (int i = 0; i < subscribers.length; i++) {
            subscribers[i] = new Subscriber("https://example.com/" + i, "http", group);
        }
        for (int i = 0; i < HOOKS + SIGNED + DROPPED; i++) {
            Dispatcher.PENDING.add(make(i, subscribers[i % 4]));
        }
        for (int i = 0; i < USERS; i++) {
            Dispatcher.PROFILES.put("user-" + i, new Profile(new byte[100_000 + 8 * i]));
        }
        for (int i = 0; i < 2; i++) {
            Class<?> copy = new Loaders.PluginLoader().loadClass("corpus.Loaders$Plugin");
            Dispatcher.TEMPLATES.add(copy.getConstructor().newInstance());
        }
        Dispatcher.TEMPLATES.add(subscribers);
        System.gc();
        for (int i = 0; i < DROPPED; i++) {
            Dispatcher.PENDING.remove();
        }
        return new Answers().put("pending", Dispatcher.PENDING.size());
    }
}
