package corpus;

import java.util.LinkedHashSet;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;

/** Two leaks whose path or count is easy to get wrong. */
final class Owners {
    static final int SESSIONS = 1000;
    static final int BASKET_BYTES = 8000;
    static final int NAME_COUNT = 50000;
    /** It is in every key. */
    static final String MARKER = "zq8marker";

    static final Map<String, Manager> APPS = new ConcurrentHashMap<>(Map.of(MARKER, new Manager()));
    /** Its first and last entries have shorter paths than the others. */
    static final Set<String> NAMES = new LinkedHashSet<>();

    static final class Basket {
        final byte[] state;

        Basket(byte[] state) {
            this.state = state;
        }
    }

    /** Maps of one class lie before it and behind it. */
    static final class Session {
        final Map<String, Object> attributes = new ConcurrentHashMap<>();
    }

    static final class Manager {
        final Map<Integer, Session> sessions = new ConcurrentHashMap<>();
    }

    private Owners() {
    }

    static Answers run() {
        for (int i = 0; i < SESSIONS; i++) {
            var session = new Session();
            session.attributes.put(MARKER, new Basket(new byte[BASKET_BYTES]));
            APPS.get(MARKER).sessions.put(i, session);
        }
        for (int i = 0; i < NAME_COUNT; i++) {
            NAMES.add(MARKER.repeat(10) + i);
        }
        System.gc();
        return new Answers().put("sessions", SESSIONS).put("basket_bytes", BASKET_BYTES)
            .put("names", NAME_COUNT).put("marker", MARKER);
    }
}
