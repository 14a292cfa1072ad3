package media;

import java.io.IOException;
import java.nio.MappedByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.NavigableMap;
import java.util.TreeMap;
import service.Service;

/**
 * Native: retention deletes the files of old segments, but their mappings stay in a map.
 * Fix: remove them from CommitLog.segments too.
 */
public final class EventStore {
    public static Object start() throws IOException {
        CommitLog log = new CommitLog();
        byte[] batch = Service.noise(CommitLog.SEGMENT);
        for (long offset = 0; offset < 140; offset++) {
            log.roll(offset).put(batch);
            log.expire(offset - 3);
        }
        return log;
    }
}

final class CommitLog {
    static final int SEGMENT = 1 << 20;
    private final NavigableMap<Long, MappedByteBuffer> segments = new TreeMap<>();

    MappedByteBuffer roll(long offset) throws IOException {
        try (FileChannel file = FileChannel.open(path(offset), StandardOpenOption.CREATE,
            StandardOpenOption.READ, StandardOpenOption.WRITE)) {
            segments.put(offset, file.map(FileChannel.MapMode.READ_WRITE, 0, SEGMENT));
        }
        return segments.get(offset);
    }

    void expire(long offset) throws IOException {
        Files.deleteIfExists(path(offset));
    }

    private static Path path(long offset) {
        return Path.of(offset + ".segment");
    }
}
