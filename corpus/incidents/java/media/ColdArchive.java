package media;

import com.github.luben.zstd.ZstdOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import service.Service;

/**
 * Native: there is a zstd stream for each hour's partition, and those of past hours stay open.
 * Fix: close and remove the old entries of PartitionWriter.outputs.
 */
public final class ColdArchive {
    public static Object start() throws IOException {
        // Only Debian's own JDK looks in this folder.
        System.setProperty("ZstdNativePath", "/usr/lib/x86_64-linux-gnu/libzstd-jni.so.1");
        PartitionWriter writer = new PartitionWriter();
        byte[] records = Service.noise(200 << 10);
        for (int hour = 0; hour < 130; hour++) {
            writer.append("clicks/hour=" + hour, records);
        }
        return writer;
    }
}

final class PartitionWriter {
    private final Map<String, OutputStream> outputs = new ConcurrentHashMap<>();

    void append(String partition, byte[] records) throws IOException {
        if (!outputs.containsKey(partition)) {
            outputs.put(partition, new ZstdOutputStream(OutputStream.nullOutputStream()));
        }
        outputs.get(partition).write(records);
        outputs.get(partition).flush();
    }
}
