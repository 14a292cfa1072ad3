package corpus;

import java.math.BigDecimal;
import java.math.BigInteger;
import java.time.Duration;
import java.time.Instant;
import java.time.LocalDateTime;
import java.time.OffsetDateTime;
import java.util.Date;
import java.util.EnumMap;
import java.util.HashMap;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicLong;

/** Values, statics, containers and class loaders, for the commands that show them. */
final class Readings {
    static final int ENTRIES = 90;
    static final int PARCELS = 3000;
    static final int LABELS = 100;
    static final int PLUGINS = 3;

    static int retries;
    static double rate;
    static State last;
    static Object unset;
    static Invoice invoice;
    static Map<String, Integer> tenants;
    static Map<State, String> byState;
    static Map<Integer, Parcel> shelf;
    static Object[] plugins;

    enum State {
        OPEN,
        PAID {
        };

        final String name = "not the constant's";
    }

    static final class Invoice {
        final State state = State.PAID;
        final Date date = new Date(-1);
        final Instant instant = Instant.parse("2024-02-29T13:04:05.120Z");
        final LocalDateTime local = LocalDateTime.parse("2024-01-01T02:00:09");
        final OffsetDateTime zoned = OffsetDateTime.parse("2024-01-01T02:00:00-05:30");
        final Duration back = Duration.ofMillis(-90_250);
        final UUID id = UUID.fromString("0f8fad5b-d9cb-469f-a165-70867728950e");
        final BigDecimal total = new BigDecimal("-0.050");
        final BigDecimal most = new BigDecimal("123456789012345678901234567890.25");
        final BigInteger zero = BigInteger.ZERO;
        final Object boxed = 42L;
        final AtomicLong counter = new AtomicLong(-7);
        final Class<?> kind = Map.Entry[].class;
        final String tenant = "株式会社";
    }

    static final class Label {
        final byte[] data;

        Label(byte[] data) {
            this.data = data;
        }
    }

    static final class Parcel {
        final Label label;
        final Parcel inner;
        final byte[] data;

        Parcel(Label label, Parcel inner, byte[] data) {
            this.label = label;
            this.inner = inner;
            this.data = data;
        }
    }

    private Readings() {
    }

    /** No one parcel retains its label, but the parcels together do. */
    private static void fillShelf() {
        var labels = new Label[LABELS];
        for (int i = 0; i < LABELS; i++) {
            labels[i] = new Label(new byte[1000]);
        }
        shelf = new ConcurrentHashMap<>();
        for (int i = 0; i < PARCELS; i++) {
            var inner = new Parcel(null, null, new byte[200]);
            shelf.put(i, new Parcel(labels[i % LABELS], inner, new byte[200]));
        }
    }

    static Answers run() throws ReflectiveOperationException {
        retries = -3;
        rate = 0.5;
        last = State.OPEN;
        invoice = new Invoice();
        tenants = new HashMap<>();
        for (int i = 0; i < ENTRIES; i++) {
            tenants.put("tenant" + i % 3 + ":" + i, i);
        }
        byState = new EnumMap<>(Map.of(State.PAID, "paid"));
        fillShelf();
        plugins = new Object[PLUGINS];
        for (int i = 0; i < PLUGINS; i++) {
            plugins[i] = Loaders.load(Loaders.ENTRIES);
        }
        Loaders.load(1);
        return new Answers().put("entries", ENTRIES).put("parcels", PARCELS).put("labels", LABELS)
            .put("plugins", PLUGINS).put("plugin_entries", Loaders.ENTRIES);
    }
}
