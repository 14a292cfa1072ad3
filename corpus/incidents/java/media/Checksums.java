package media;

import java.nio.ByteBuffer;
import java.util.zip.CRC32C;
import service.Service;

/**
 * Native: each request allocates a direct buffer and drops it. The heap barely grows, so no GC
 * comes to free them. Fix: reuse one buffer in PartVerifier.verify.
 */
public final class Checksums {
    public static Object start() {
        PartVerifier verifier = new PartVerifier();
        byte[] part = Service.noise(128 << 10);
        for (int i = 0; i < 1_200; i++) {
            verifier.verify(part);
        }
        return verifier;
    }
}

final class PartVerifier {
    long verify(byte[] part) {
        CRC32C sum = new CRC32C();
        sum.update(ByteBuffer.allocateDirect(part.length).put(part).flip());
        return sum.getValue();
    }
}
