// Programs that have stopped. Each starts in its constructor.
using System.Collections.Concurrent;
using System.Net.Sockets;
using System.Threading.Channels;
using static Hangs.Program;

namespace Hangs;

// A monitor, a Lock and a write lock in one cycle, with victims behind it.
sealed class Ring
{
    readonly object _stock = new(), _orders = NewLock.Make();
    readonly ReaderWriterLockSlim _prices = new();
    readonly Barrier _all = new(3);

    public Ring()
    {
        Start("reserve", Reserve);
        Start("order", Order);
        Start("reprice", Reprice);
        Later("count", 4, Count);
    }

    void Reserve()
    {
        lock (_stock)
        {
            _all.SignalAndWait();
            NewLock.Entry(_orders)();
        }
    }

    void Order()
    {
        NewLock.Entry(_orders)();
        _all.SignalAndWait();
        _prices.EnterReadLock();
    }

    void Reprice()
    {
        _prices.EnterWriteLock();
        _all.SignalAndWait();
        lock (_stock) _prices.ExitWriteLock();
    }

    void Count()
    {
        lock (_stock) Thread.Yield();
    }
}

sealed class Orphan
{
    readonly object _file = new();

    public Orphan()
    {
        Start("gone", () => Monitor.Enter(_file)).Join();
        Later("append", 2, Append);
    }

    void Append()
    {
        lock (_file) Thread.Yield();
    }
}

// A pool's thread went back to its pool with the lock.
sealed class Forgotten
{
    readonly ReaderWriterLockSlim _routes = new();

    public Forgotten()
    {
        Task.Run(_routes.EnterReadLock).Wait(TimeSpan.FromMinutes(1));
        Later("update", 2, Update);
    }

    void Update() => _routes.EnterWriteLock();
}

sealed class Sleeper
{
    readonly object _cache = new();

    public Sleeper()
    {
        Start("refresh", Refresh);
        Later("read", 5, Read);
    }

    void Refresh()
    {
        lock (_cache) Thread.Sleep(TimeSpan.FromMinutes(10));
    }

    void Read()
    {
        lock (_cache) Thread.Yield();
    }
}

sealed class Reader
{
    readonly object _line = new();
    readonly Socket _socket = Silent();

    public Reader()
    {
        Later("ask", 6, Ask);
        // The pool's gate thread tells the time.
        Task.Run(async () => { for (; ; ) await Task.Delay(100); });
    }

    void Ask()
    {
        lock (_line) _socket.Receive(new byte[1]);
    }
}

sealed class LockThenWait
{
    readonly object _state = new();

    public LockThenWait() => Start("save", Save);

    void Save()
    {
        lock (_state) FlushAsync().GetAwaiter().GetResult();
    }

    async Task FlushAsync()
    {
        await Task.Delay(50);
        lock (_state) Thread.Yield();
    }
}

sealed class StaticInit
{
    public StaticInit() => Start("first", () => GC.KeepAlive(Settings.Values));

    static class Settings
    {
        public static readonly List<int> Values = [];

        static Settings() => Start("loader", Load).Join();

        static void Load() => Values.Add(1);
    }
}

sealed class Lazies
{
    readonly Lazy<int> _left, _right;
    readonly Barrier _both = new(2);

    public Lazies()
    {
        (_left, _right) = (new(MakeLeft), new(MakeRight));
        Start("left", () => _ = _left.Value);
        Start("right", () => _ = _right.Value);
    }

    int MakeLeft()
    {
        _both.SignalAndWait();
        return _right.Value + 1;
    }

    int MakeRight()
    {
        _both.SignalAndWait();
        return _left.Value + 1;
    }
}

sealed class LostPermit
{
    readonly SemaphoreSlim _slots = new(2, 2);

    public LostPermit()
    {
        for (var i = 0; i < 40; i++)
            _ = SendAsync(i, new CancellationTokenSource().Token);
    }

    async Task SendAsync(int id, CancellationToken token)
    {
        await _slots.WaitAsync(token);
        if (id < 2)
            throw new IOException();
        _slots.Release();
    }
}

sealed class Reentry
{
    readonly SemaphoreSlim _mutex = new(1, 1);

    public Reentry()
    {
        _ = UpdateAsync();
        for (var i = 0; i < 5; i++)
            _ = ReadAsync();
    }

    async Task UpdateAsync()
    {
        await _mutex.WaitAsync();
        try { await ReadAsync(); }
        finally { _mutex.Release(); }
    }

    async Task ReadAsync()
    {
        await _mutex.WaitAsync();
        _mutex.Release();
    }
}

sealed class TwoGates
{
    readonly SemaphoreSlim _users = new(1), _groups = new(1);

    public TwoGates() => _ = Task.WhenAll(JoinAsync(), RenameAsync());

    async Task JoinAsync()
    {
        await _users.WaitAsync();
        await Task.Delay(50);
        await _groups.WaitAsync();
        _groups.Release();
        _users.Release();
    }

    async Task RenameAsync()
    {
        await _groups.WaitAsync();
        await Task.Delay(50);
        await _users.WaitAsync();
        _users.Release();
        _groups.Release();
    }
}

// A lock of the program's own making gives each waiter a task.
sealed class AsyncMutex
{
    readonly Queue<TaskCompletionSource> _waiters = [];
    bool _held;

    public Task LockAsync()
    {
        var turn = new TaskCompletionSource();
        if (_held)
            _waiters.Enqueue(turn);
        else
            turn.SetResult();
        _held = true;
        return turn.Task;
    }
}

sealed class HandMade
{
    readonly AsyncMutex _mutex = new();

    public HandMade()
    {
        _ = SaveAsync();
        for (var i = 0; i < 5; i++)
            _ = LoadAsync();
    }

    async Task SaveAsync()
    {
        await _mutex.LockAsync();
        await LoadAsync();
    }

    async Task LoadAsync() => await _mutex.LockAsync();
}

sealed class Context : SynchronizationContext
{
    readonly BlockingCollection<(SendOrPostCallback, object)> _posted = [];

    public Context() => Start("pump", () =>
    {
        SetSynchronizationContext(this);
        Post(_ => Click(), null);
        foreach (var (callback, state) in _posted.GetConsumingEnumerable())
            callback(state);
    });

    public override void Post(SendOrPostCallback d, object state) => _posted.Add((d, state));

    static void Click() => Console.Error.WriteLine(LoadAsync().Result);

    static async Task<int> LoadAsync()
    {
        await Task.Delay(20);
        return 1;
    }
}

sealed class Exclusive
{
    readonly TaskFactory _serial = new(new ConcurrentExclusiveSchedulerPair().ExclusiveScheduler);

    public Exclusive() => _serial.StartNew(Outer);

    void Outer() => _serial.StartNew(() => { }).Wait(TimeSpan.FromMinutes(10));
}

sealed class Starved
{
    public Starved()
    {
        ThreadPool.SetMinThreads(4, 4);
        ThreadPool.SetMaxThreads(Math.Max(4, Environment.ProcessorCount), 1000);
        for (var i = 0; i < 500; i++)
            ThreadPool.QueueUserWorkItem(_ => Handle());
    }

    static void Handle() => Task.WaitAll(FetchAsync(), FetchAsync());

    static async Task FetchAsync() => await Task.Delay(200);
}

sealed class DeadConsumer
{
    readonly BlockingCollection<int> _events = new(4);
    readonly Task _writer;

    public DeadConsumer()
    {
        _writer = Task.Run(Drain);
        Repeat("publish", 3, Publish);
    }

    void Drain() => throw new InvalidDataException($"{_events.Take()}");

    void Publish() => _events.Add(1);
}

sealed class FullChannel
{
    readonly Channel<int> _jobs = Channel.CreateBounded<int>(2);
    readonly Task _worker;

    public FullChannel()
    {
        _worker = WorkAsync();
        for (var i = 0; i < 20; i++)
            _ = SubmitAsync(i);
    }

    async Task WorkAsync() => throw new InvalidDataException($"{await _jobs.Reader.ReadAsync()}");

    async Task SubmitAsync(int job) => await _jobs.Writer.WriteAsync(job);
}

sealed class NeverReady
{
    readonly TaskCompletionSource _ready = new();

    public NeverReady()
    {
        for (var i = 0; i < 30; i++)
            _ = QueryAsync();
    }

    public void Connected() => _ready.SetResult();

    async Task QueryAsync() => await _ready.Task;
}

// Responses that are not disposed keep their connections.
sealed class Undisposed
{
    readonly HttpClient _http = new(new SocketsHttpHandler { MaxConnectionsPerServer = 2, UseProxy = false });
    readonly ConcurrentBag<object> _kept = [];

    public Undisposed()
    {
        var listener = Listen();
        Start("server", () =>
        {
            for (; ; )
            {
                var peer = listener.AcceptSocket();
                peer.Receive(new byte[4096]);
                peer.Send("HTTP/1.1 200 OK\r\nContent-Length: 100\r\n\r\n"u8);
                _kept.Add(peer);
            }
        });
        for (var i = 0; i < 12; i++)
            _ = ProbeAsync($"http://{listener.LocalEndpoint}/");
    }

    async Task ProbeAsync(string url) => _kept.Add(await _http.GetAsync(url, HttpCompletionOption.ResponseHeadersRead));
}

sealed class Finalizing
{
    static readonly object Handles = new();

    public Finalizing() => Start("trim", Trim);

    [System.Runtime.CompilerServices.MethodImpl(System.Runtime.CompilerServices.MethodImplOptions.NoInlining)]
    static void Drop() => _ = new Handle();

    static void Trim()
    {
        lock (Handles)
        {
            Drop();
            GC.Collect();
            GC.WaitForPendingFinalizers();
        }
    }

    sealed class Handle
    {
        ~Handle()
        {
            lock (Handles) Thread.Yield();
        }
    }
}

sealed class Looping
{
    readonly object _totals = new();

    public Looping() => Start("sum", Sum);

    void Sum()
    {
        var caller = Thread.CurrentThread;
        lock (_totals) Parallel.For(0, 64, _ => Add(caller));
    }

    void Add(Thread caller)
    {
        if (Thread.CurrentThread == caller)
            Thread.Sleep(10);
        lock (_totals) Thread.Yield();
    }
}

// For the benchmark.
sealed class Crowd
{
    readonly object[] _stripes = [.. Enumerable.Range(0, 50).Select(_ => new object())];

    public Crowd()
    {
        for (var i = 0; i < 1000; i++)
        {
            var stripe = _stripes[i % _stripes.Length];
            Start($"crowd-{i}", () => { lock (stripe) Thread.Sleep(Timeout.Infinite); });
        }
    }
}
