package corpus;

import java.io.IOException;
import java.lang.ref.Cleaner;
import java.lang.reflect.Method;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.StandardOpenOption;
import java.util.ArrayList;
import java.util.List;
import java.util.zip.Deflater;

/** Memory outside the heap, with each kind of owner and with none. */
final class OffHeap {
    static final int BUFFERS = 100;
    static final int BUFFER_BYTES = 200_000;
    static final int MAPS = 20;
    static final int MAP_BYTES = 1 << 19;
    static final int DEFLATERS = 50;
    static final int PAGES = 300;
    static final int PAGE_BYTES = 30_000;
    static final int LOST = 1000;
    static final int LOST_BYTES = 12_000;
    static final int SLAB_BYTES = 2 << 20;
    static final int INDEX_BYTES = 32 << 20;

    static final List<ByteBuffer> PENDING = new ArrayList<>();
    /** They share the memory of the pending buffers. */
    static final List<ByteBuffer> HEADERS = new ArrayList<>();
    static final List<ByteBuffer> SEGMENTS = new ArrayList<>();
    static final List<Deflater> CODECS = new ArrayList<>();
    static final List<Page> CACHE = new ArrayList<>();
    static final Cleaner CLEANER = Cleaner.create();
    static long slab;
    static ByteBuffer index;

    /** Only its cleaner has the address. */
    static final class Page {
        Page(long address) {
            CLEANER.register(this, () -> System.err.println(address));
        }
    }

    private OffHeap() {
    }

    /** By reflection, since the compiler warns of any use of Unsafe. */
    private static long allocate(long bytes, char fill) throws ReflectiveOperationException {
        Class<?> type = Class.forName("sun.misc.Unsafe");
        var instance = type.getDeclaredField("theUnsafe");
        instance.setAccessible(true);
        Method set = type.getMethod("setMemory", long.class, long.class, byte.class);
        Object unsafe = instance.get(null);
        long address = (Long) type.getMethod("allocateMemory", long.class).invoke(unsafe, bytes);
        set.invoke(unsafe, address, bytes, (byte) fill);
        return address;
    }

    private static ByteBuffer map(int bytes) throws IOException {
        try (var file = FileChannel.open(Files.createTempFile("segment", null),
                StandardOpenOption.READ, StandardOpenOption.WRITE,
                StandardOpenOption.DELETE_ON_CLOSE)) {
            return file.map(FileChannel.MapMode.READ_WRITE, 0, bytes);
        }
    }

    static Answers grow() {
        for (int i = 0; i < BUFFERS; i++) {
            PENDING.add(ByteBuffer.allocateDirect(BUFFER_BYTES));
        }
        return new Answers().put("buffers", BUFFERS).put("buffer_bytes", BUFFER_BYTES);
    }

    static Answers run() throws IOException, ReflectiveOperationException {
        Answers answers = grow();
        HEADERS.add(PENDING.get(0).duplicate().position(0).limit(16).slice());
        HEADERS.add(PENDING.get(1).duplicate());
        for (int i = 0; i < MAPS; i++) {
            SEGMENTS.add(map(MAP_BYTES));
        }
        index = map(INDEX_BYTES);
        slab = allocate(SLAB_BYTES, '\2');
        for (int i = 0; i < DEFLATERS; i++) {
            CODECS.add(new Deflater());
        }
        for (int i = 0; i < PAGES; i++) {
            CACHE.add(new Page(allocate(PAGE_BYTES, '\1')));
        }
        for (int i = 0; i < LOST; i++) {
            allocate(LOST_BYTES, 'q');
        }
        System.gc();
        return answers.put("maps", MAPS).put("map_bytes", MAP_BYTES).put("deflaters", DEFLATERS)
            .put("pages", PAGES).put("page_bytes", PAGE_BYTES).put("lost", LOST)
            .put("lost_bytes", LOST_BYTES).put("slab_bytes", SLAB_BYTES);
    }
}
