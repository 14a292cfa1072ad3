package media;

import java.lang.reflect.Field;
import java.util.HashMap;
import java.util.Map;
import sun.misc.Unsafe;

/**
 * Native: an off-heap store replaces a value without freeing the old one, so nothing points to it.
 * Fix: call freeMemory in TileStore.put.
 */
public final class MapTiles {
    public static Object start() throws ReflectiveOperationException {
        Field field = Unsafe.class.getDeclaredField("theUnsafe");
        field.setAccessible(true);
        TileStore store = new TileStore((Unsafe) field.get(null));
        for (int i = 0; i < 7_000; i++) {
            store.put(i % 200, 12_000 + i * 7919 % 20_000);
        }
        return store;
    }
}

final class TileStore {
    private static final class Slot {
        final long address;
        final int length;

        Slot(long address, int length) {
            this.address = address;
            this.length = length;
        }
    }

    private final Unsafe memory;
    private final Map<Integer, Slot> slots = new HashMap<>();

    TileStore(Unsafe memory) {
        this.memory = memory;
    }

    void put(int tile, int length) {
        long address = memory.allocateMemory(length);
        memory.setMemory(address, length, (byte) (tile | 0x80));
        slots.put(tile, new Slot(address, length));
    }
}
