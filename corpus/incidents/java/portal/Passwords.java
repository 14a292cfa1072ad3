package portal;

import java.security.GeneralSecurityException;
import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import javax.crypto.SecretKeyFactory;
import javax.crypto.spec.PBEKeySpec;
import service.Threads;

/** Healthy: both threads of a pool compute, its short queue is full, and callers await results. */
public final class Passwords {
    public static Object start() throws InterruptedException {
        ThreadPoolExecutor hashers = new ThreadPoolExecutor(2, 2, 0, TimeUnit.SECONDS,
            new ArrayBlockingQueue<>(12), new ThreadPoolExecutor.CallerRunsPolicy());
        Threads.start("login", 14, user -> {
            while (true) {
                hashers.submit(() -> hash("secret-" + user)).get();
            }
        });
        Thread.sleep(1000);
        return hashers;
    }

    private static byte[] hash(String password) throws GeneralSecurityException {
        return SecretKeyFactory.getInstance("PBKDF2WithHmacSHA256")
            .generateSecret(new PBEKeySpec(password.toCharArray(), new byte[16], 5_000, 256))
            .getEncoded();
    }
}
