// Programs that wait a lot, and make progress.
using System.Collections.Concurrent;
using System.Threading.Channels;
using static Hangs.Program;

namespace Hangs;

sealed class Contended
{
    readonly object _outer = new(), _inner = new();
    readonly ReaderWriterLockSlim _table = new();
    readonly BlockingCollection<int> _queue = new(2);

    public Contended()
    {
        Repeat("nested", 8, () => { lock (_outer) lock (_inner) Thread.Sleep(2); });
        Repeat("inner", 6, () => { lock (_inner) Task.Delay(1).Wait(); });
        Repeat("backoff", 2, Backoff);
        Repeat("reader", 6, () => { _table.EnterReadLock(); Thread.Sleep(1); _table.ExitReadLock(); });
        Repeat("writer", 4, () => { _table.EnterWriteLock(); Thread.Sleep(1); _table.ExitWriteLock(); });
        Repeat("producer", 6, () => _queue.Add(1));
        Repeat("consumer", 1, () => Thread.Sleep(_queue.Take()));
    }

    // The other order, but it gives up.
    void Backoff()
    {
        lock (_inner)
        {
            if (Monitor.TryEnter(_outer, 5))
                Monitor.Exit(_outer);
        }
    }
}

sealed class Throttled
{
    readonly SemaphoreSlim _limit = new(3), _one = new(1, 1), _tokens = new(0), _handed = new(2);
    readonly Channel<int> _work = Channel.CreateBounded<int>(1);
    readonly Timer _refill;

    public Throttled()
    {
        _refill = new(_ => _tokens.Release(), null, 50, 50);
        for (var i = 0; i < 30; i++)
            _ = Task.WhenAll(CallAsync(_limit), UpdateAsync(), MeterAsync(), HandOverAsync(), ProduceAsync());
        _ = ConsumeAsync();
    }

    static async Task CallAsync(SemaphoreSlim gate)
    {
        for (; ; )
        {
            await gate.WaitAsync();
            try { await Task.Delay(5); }
            finally { gate.Release(); }
        }
    }

    async Task UpdateAsync()
    {
        for (; ; )
        {
            await _one.WaitAsync();
            await Task.Yield();
            await Task.Run(() => Thread.Sleep(2));
            _one.Release();
        }
    }

    async Task MeterAsync()
    {
        for (; ; )
            await _tokens.WaitAsync();
    }

    async Task HandOverAsync()
    {
        for (; ; )
        {
            await _handed.WaitAsync();
            _ = Task.Delay(10).ContinueWith(_ => _handed.Release());
        }
    }

    async Task ProduceAsync()
    {
        for (; ; )
            await _work.Writer.WriteAsync(1);
    }

    async Task ConsumeAsync()
    {
        await foreach (var job in _work.Reader.ReadAllAsync())
            await Task.Delay(job);
    }
}

sealed class Backlog
{
    public Backlog()
    {
        for (var i = 0; i < 200; i++)
            ThreadPool.QueueUserWorkItem(Step);
    }

    static void Step(object state)
    {
        Thread.Sleep(3);
        ThreadPool.QueueUserWorkItem(Step);
    }
}

sealed class Idle
{
    readonly BlockingCollection<int> _jobs = [];
    readonly Channel<int> _messages = Channel.CreateUnbounded<int>();
    readonly SemaphoreSlim _items = new(0);
    readonly ManualResetEventSlim _stopping = new();
    readonly object _mailbox = new();

    public Idle()
    {
        Later("taker", 8, () => _jobs.Take());
        Later("watcher", 8, _stopping.Wait);
        Later("mail", 8, TakeMail);
        for (var i = 0; i < 8; i++)
            _ = Task.WhenAll(ListenAsync(), DequeueAsync());
    }

    public void Enqueue() => _items.Release();

    void TakeMail()
    {
        lock (_mailbox) Monitor.Wait(_mailbox);
    }

    async Task ListenAsync() => await _messages.Reader.ReadAsync();

    async Task DequeueAsync() => await _items.WaitAsync();
}

// It spends most of its time in collections that move objects.
sealed class Collecting
{
    readonly object[] _kept = new object[200_000];

    public Collecting() => Repeat("collect", 1, () =>
    {
        for (var i = 0; i < _kept.Length; i += 1 + Random.Shared.Next(8))
            _kept[i] = new int[4];
        for (var i = 0; i < 3; i++)
            GC.Collect(2, GCCollectionMode.Forced, blocking: true, compacting: true);
    });
}
