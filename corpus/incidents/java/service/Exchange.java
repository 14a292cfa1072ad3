package service;

/**
 * Leak: a hand-written hash table loses an order that is cancelled, but keeps one that is filled.
 * Fix: remove it from MatchingEngine.working in fill() as well.
 */
final class Exchange {
    static Object start() {
        MatchingEngine engine = new MatchingEngine();
        for (int i = 0; i < 100_000; i++) {
            engine.place(new LimitOrder(i, Service.text(i, 240)));
            if (i % 4 == 0) {
                engine.cancel(i);
            } else {
                engine.fill(i);
            }
        }
        return engine;
    }
}

final class LimitOrder {
    final long id;
    final String message;
    int remaining = 100;

    LimitOrder(long id, String message) {
        this.id = id;
        this.message = message;
    }
}

final class MatchingEngine {
    private final LongTable<LimitOrder> working = new LongTable<>();

    void place(LimitOrder order) {
        working.put(order.id, order);
    }

    void cancel(long id) {
        working.remove(id);
    }

    void fill(long id) {
        working.get(id).remaining = 0;
    }
}

/** A chained hash table that does not box its keys. */
final class LongTable<V> {
    private static final class Slot {
        long key;
        Object value;
        Slot next;
    }

    private Slot[] buckets = new Slot[16];
    private int size;

    void put(long key, V value) {
        if (++size > buckets.length) {
            grow();
        }
        Slot slot = new Slot();
        slot.key = key;
        slot.value = value;
        link(slot);
    }

    @SuppressWarnings("unchecked")
    V get(long key) {
        Slot slot = buckets[index(key)];
        while (slot != null && slot.key != key) {
            slot = slot.next;
        }
        return slot == null ? null : (V) slot.value;
    }

    void remove(long key) {
        Slot before = null;
        for (Slot slot = buckets[index(key)]; slot != null; before = slot, slot = slot.next) {
            if (slot.key == key) {
                if (before == null) {
                    buckets[index(key)] = slot.next;
                } else {
                    before.next = slot.next;
                }
                size--;
                return;
            }
        }
    }

    private int index(long key) {
        return (int) (key * 0x9e3779b97f4a7c15L >>> 40) & buckets.length - 1;
    }

    private void link(Slot slot) {
        slot.next = buckets[index(slot.key)];
        buckets[index(slot.key)] = slot;
    }

    private void grow() {
        Slot[] old = buckets;
        buckets = new Slot[old.length * 2];
        for (Slot slot : old) {
            while (slot != null) {
                Slot next = slot.next;
                link(slot);
                slot = next;
            }
        }
    }
}
