package libraries;

import java.io.Serializable;

class Item implements Serializable, Runnable {
    private final byte[] data = new byte[1000];

    @Override
    public void run() {
        data[0]++;
    }

    void notice(Object event) {
        run();
    }
}
