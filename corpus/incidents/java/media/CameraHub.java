package media;

import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.util.ArrayDeque;
import java.util.Deque;

/**
 * Native: health checks connect and hang up, and the server never closes its end. The sockets stay
 * in CLOSE_WAIT. Fix: close and remove a socket of CameraListener.peers at the end of its input.
 */
public final class CameraHub {
    public static Object start() throws IOException {
        CameraListener listener = new CameraListener();
        for (int probe = 0; probe < 3_000; probe++) {
            new Socket(listener.port.getInetAddress(), listener.port.getLocalPort()).close();
            listener.acceptOne();
        }
        return listener;
    }
}

final class CameraListener {
    final ServerSocket port;
    private final Deque<Socket> peers = new ArrayDeque<>();
    private int greetings;

    CameraListener() throws IOException {
        port = new ServerSocket(0, 50, InetAddress.getLoopbackAddress());
    }

    void acceptOne() throws IOException {
        Socket peer = port.accept();
        peers.add(peer);
        if (peer.getInputStream().read() >= 0) {
            greetings++;
        }
    }
}
