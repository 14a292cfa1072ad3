package libraries;

import ch.qos.logback.classic.spi.ILoggingEvent;
import ch.qos.logback.classic.spi.LoggingEvent;
import ch.qos.logback.core.read.ListAppender;
import com.lmax.disruptor.RingBuffer;
import io.netty.buffer.Unpooled;
import io.netty.channel.embedded.EmbeddedChannel;
import java.util.ArrayDeque;
import java.util.Queue;
import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.LinkedBlockingDeque;
import java.util.concurrent.LinkedTransferQueue;
import org.apache.commons.pool2.BasePooledObjectFactory;
import org.apache.commons.pool2.PooledObject;
import org.apache.commons.pool2.impl.DefaultPooledObject;
import org.apache.commons.pool2.impl.GenericObjectPool;
import org.apache.tomcat.util.collections.SynchronizedStack;
import org.eclipse.jetty.server.Request;
import org.eclipse.jetty.server.Server;
import org.eclipse.jetty.server.session.Session;
import org.eclipse.jetty.server.session.SessionHandler;

final class ItemFactory extends BasePooledObjectFactory<Item> {
    static GenericObjectPool<Item> newPool() {
        GenericObjectPool<Item> pool = new GenericObjectPool<>(new ItemFactory());
        pool.setMaxTotal(-1);
        pool.setMaxIdle(-1);
        return pool;
    }

    @Override
    public Item create() {
        return new Item();
    }

    @Override
    public PooledObject<Item> wrap(Item item) {
        return new DefaultPooledObject<>(item);
    }
}

final class PoolNeverReturned implements Case {
    private final GenericObjectPool<Item> pool = ItemFactory.newPool();

    public void handle(int request) throws Exception {
        pool.borrowObject();
    }
}

final class PoolAtRest implements Case {
    private final GenericObjectPool<Item> pool = ItemFactory.newPool();

    public void handle(int request) throws Exception {
        pool.addObject();
    }
}

final class PoolInUse implements Case {
    private final GenericObjectPool<Item> pool = ItemFactory.newPool();
    private final Queue<Item> inUse = new ArrayDeque<>();

    public void handle(int request) throws Exception {
        inUse.add(pool.borrowObject());
        if (inUse.size() > 1800) {
            pool.returnObject(inUse.remove());
        }
    }
}

final class JettySessions {
    private JettySessions() {
    }

    /** The server has no connector, and so no socket. */
    static SessionHandler start(int timeoutSeconds) throws Exception {
        Server server = new Server();
        SessionHandler sessions = new SessionHandler();
        sessions.setMaxInactiveInterval(timeoutSeconds);
        server.setHandler(sessions);
        server.start();
        return sessions;
    }

    static void visit(SessionHandler sessions) throws Exception {
        Session session = (Session) sessions.newHttpSession(new Request(null, null));
        session.setAttribute("item", new Item());
        sessions.getSessionCache().release(session.getId(), session);
    }
}

final class JettyForEver implements Case {
    private final SessionHandler sessions;

    JettyForEver() throws Exception {
        sessions = JettySessions.start(-1);
    }

    public void handle(int request) throws Exception {
        JettySessions.visit(sessions);
    }
}

final class JettyExpiring implements Case {
    private final SessionHandler sessions;

    JettyExpiring() throws Exception {
        sessions = JettySessions.start(3600);
    }

    public void handle(int request) throws Exception {
        JettySessions.visit(sessions);
    }
}

final class ListedEvents implements Case {
    private final ListAppender<ILoggingEvent> appender = new ListAppender<>();

    public void handle(int request) {
        LoggingEvent event = new LoggingEvent();
        event.setMessage("x".repeat(1000));
        appender.start();
        appender.doAppend(event);
    }
}

final class Ring implements Case {
    private final RingBuffer<Item> ring = RingBuffer.createMultiProducer(Item::new, 2048);

    public void handle(int request) {
        ring.publish(ring.next());
    }
}

final class TomcatStack implements Case {
    private final SynchronizedStack<Item> idle = new SynchronizedStack<>();

    public void handle(int request) {
        idle.push(new Item());
    }
}

final class NettyBacklog implements Case {
    private final EmbeddedChannel channel = new EmbeddedChannel();

    public void handle(int request) {
        channel.write(Unpooled.wrappedBuffer(new byte[1000]));
    }
}

final class ArrayQueueFull implements Case {
    private final Queue<Item> queue = new ArrayBlockingQueue<>(1800);

    public void handle(int request) {
        queue.offer(new Item());
    }
}

final class DequeFull implements Case {
    private final Queue<Item> queue = new LinkedBlockingDeque<>(1800);

    public void handle(int request) {
        queue.offer(new Item());
    }
}

final class TransferBacklog implements Case {
    private final Queue<Item> queue = new LinkedTransferQueue<>();

    public void handle(int request) {
        queue.offer(new Item());
    }

    Item take() {
        return queue.poll();
    }
}
