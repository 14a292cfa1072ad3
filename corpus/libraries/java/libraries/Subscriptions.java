package libraries;

import io.reactivex.rxjava3.disposables.CompositeDisposable;
import io.reactivex.rxjava3.disposables.Disposable;
import io.reactivex.rxjava3.processors.PublishProcessor;
import io.reactivex.rxjava3.subjects.BehaviorSubject;
import io.reactivex.rxjava3.subjects.PublishSubject;
import io.reactivex.rxjava3.subjects.ReplaySubject;
import java.beans.PropertyChangeSupport;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.ObjectInputStream;
import java.io.ObjectOutputStream;
import java.io.OutputStream;
import java.lang.management.ManagementFactory;
import java.util.ArrayDeque;
import java.util.Queue;
import java.util.Timer;
import java.util.TimerTask;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import javax.management.JMException;
import javax.management.ObjectName;
import javax.management.StandardMBean;
import org.springframework.context.support.GenericApplicationContext;

final class PublishSubscribers implements Case {
    private final PublishSubject<Integer> subject = PublishSubject.create();

    public void handle(int request) {
        subject.subscribe(new Item()::notice);
    }
}

final class BehaviorSubscribers implements Case {
    private final BehaviorSubject<Integer> subject = BehaviorSubject.create();

    public void handle(int request) {
        subject.subscribe(new Item()::notice);
    }
}

final class ProcessorSubscribers implements Case {
    private final PublishProcessor<Integer> processor = PublishProcessor.create();

    public void handle(int request) {
        processor.subscribe(new Item()::notice);
    }
}

final class SubscribersInUse implements Case {
    private final PublishSubject<Integer> subject = PublishSubject.create();
    private final Queue<Disposable> open = new ArrayDeque<>();

    public void handle(int request) {
        open.add(subject.subscribe(new Item()::notice));
        if (open.size() > 1800) {
            open.remove().dispose();
        }
    }
}

final class CompositeInUse implements Case {
    private final PublishSubject<Integer> subject = PublishSubject.create();
    private final CompositeDisposable all = new CompositeDisposable();

    public void handle(int request) {
        all.add(subject.subscribe(new Item()::notice));
    }
}

final class ReplayAll implements Case {
    private final ReplaySubject<Item> subject = ReplaySubject.create();

    public void handle(int request) {
        subject.onNext(new Item());
    }
}

final class ReplayFull implements Case {
    private final ReplaySubject<Item> subject = ReplaySubject.createWithSize(1800);

    public void handle(int request) {
        subject.onNext(new Item());
    }
}

final class PropertyListeners implements Case {
    private final PropertyChangeSupport changes = new PropertyChangeSupport(this);

    public void handle(int request) {
        changes.addPropertyChangeListener(new Item()::notice);
    }
}

@SuppressWarnings("deprecation")
final class Observers implements Case {
    private final java.util.Observable model = new java.util.Observable();

    public void handle(int request) {
        Item item = new Item();
        model.addObserver((source, change) -> item.notice(change));
    }
}

final class ContextListeners implements Case {
    private final GenericApplicationContext context = new GenericApplicationContext();

    public void handle(int request) {
        context.addApplicationListener(new Item()::notice);
    }
}

final class RepeatingTasks implements Case {
    private final ScheduledExecutorService executor = Executors.newScheduledThreadPool(1);

    public void handle(int request) {
        executor.scheduleAtFixedRate(new Item(), 1, 1, TimeUnit.HOURS);
    }
}

final class TasksThatRunOnce implements Case {
    private final ScheduledExecutorService executor = Executors.newScheduledThreadPool(1);

    public void handle(int request) {
        executor.schedule(new Item(), 1, TimeUnit.HOURS);
    }
}

final class RepeatingTimerTasks implements Case {
    private final Timer timer = new Timer();

    private static final class Poll extends TimerTask {
        private final Item item = new Item();

        @Override
        public void run() {
            item.run();
        }
    }

    public void handle(int request) {
        timer.schedule(new Poll(), 3_600_000, 3_600_000);
    }
}

final class ShutdownHooks implements Case {
    public void handle(int request) {
        Runtime.getRuntime().addShutdownHook(new Thread(new Item()));
    }
}

final class ManagedBeans implements Case {
    public void handle(int request) throws JMException {
        ManagementFactory.getPlatformMBeanServer()
            .registerMBean(new StandardMBean(new Item(), Runnable.class),
                new ObjectName("shop:id=" + request));
    }
}

final class WrittenObjects implements Case {
    private final ObjectOutputStream stream;

    WrittenObjects() throws IOException {
        stream = new ObjectOutputStream(OutputStream.nullOutputStream());
    }

    public void handle(int request) throws IOException {
        stream.writeObject(new Item());
    }
}

final class ReadObjects implements Case {
    private final ObjectInputStream stream;

    ReadObjects() throws IOException {
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        try (ObjectOutputStream out = new ObjectOutputStream(bytes)) {
            for (int i = 0; i < requests(); i++) {
                out.writeObject(new Item());
            }
        }
        stream = new ObjectInputStream(new ByteArrayInputStream(bytes.toByteArray()) {
            @Override
            public synchronized int read(byte[] into, int offset, int length) {
                int read = super.read(into, offset, length);
                buf = pos < count ? buf : null;
                return read;
            }
        });
    }

    public void handle(int request) throws IOException, ClassNotFoundException {
        stream.readObject();
    }
}
