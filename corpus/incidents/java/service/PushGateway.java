package service;

import io.reactivex.rxjava3.core.Single;
import io.reactivex.rxjava3.disposables.CompositeDisposable;

/**
 * Leak: a CompositeDisposable keeps each finished subscription, and its callback keeps the message.
 * Fix: delete a subscription from PushSender.subscriptions when it ends.
 */
final class PushGateway {
    static Object start() {
        PushSender sender = new PushSender();
        for (int i = 0; i < 12_000; i++) {
            sender.send(new PushMessage("device-" + i, Service.text(i, 1600)));
        }
        return sender;
    }
}

final class PushMessage {
    final String device;
    final String payload;

    PushMessage(String device, String payload) {
        this.device = device;
        this.payload = payload;
    }
}

final class PushSender implements AutoCloseable {
    private final CompositeDisposable subscriptions = new CompositeDisposable();
    private String lastDelivered;
    private int failures;

    void send(PushMessage message) {
        subscriptions.add(Single.fromCallable(() -> message.payload.length()).retry(2)
            .subscribe(sent -> lastDelivered = message.device, error -> failures++));
    }

    @Override
    public void close() {
        subscriptions.dispose();
    }
}
