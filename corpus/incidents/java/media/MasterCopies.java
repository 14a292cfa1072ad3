package media;

import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import service.Service;

/**
 * Native: NIO copies a heap buffer into a direct one of the same size, and each thread keeps that
 * copy in a ThreadLocal. Fix: write in small pieces, or set jdk.nio.maxCachedBufferSize.
 */
public final class MasterCopies {
    public static Object start() throws Exception {
        ExecutorService writers = Executors.newFixedThreadPool(48);
        byte[] recording = Service.noise(3 << 20);
        for (int i = 0; i < 48; i++) {
            writers.submit(() -> {
                try (FileChannel file = FileChannel.open(Path.of("master.wav"),
                    StandardOpenOption.CREATE, StandardOpenOption.WRITE)) {
                    return file.write(ByteBuffer.wrap(recording));
                }
            }).get();
        }
        return writers;
    }
}
