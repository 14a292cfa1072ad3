package service;

import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.atomic.AtomicInteger;

/** Healthy: a bounded queue is full, and holds its producer to the pace of a working consumer. */
final class BulkIndexer {
    static Object start() throws Exception {
        Indexer indexer = new Indexer();
        new Thread(indexer, "indexer").start();
        AtomicInteger next = new AtomicInteger();
        Service.load("crawler", Indexer.CAPACITY + 20, () -> {
            int id = next.incrementAndGet();
            indexer.submit(new Article(id, Service.text(id, 24_000)));
            return null;
        });
        return indexer;
    }
}

final class Article {
    final int id;
    final String body;

    Article(int id, String body) {
        this.id = id;
        this.body = body;
    }
}

final class Indexer implements Runnable {
    static final int CAPACITY = 1000;

    private final BlockingQueue<Article> inbox = new LinkedBlockingQueue<>(CAPACITY);
    private long indexed;

    void submit(Article article) throws InterruptedException {
        inbox.put(article);
    }

    @Override
    public void run() {
        try {
            while (true) {
                indexed += inbox.take().body.length();
                // Stands for the call to the search engine.
                Thread.sleep(20);
            }
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
        }
    }
}
