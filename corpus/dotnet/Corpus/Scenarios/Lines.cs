using System.Collections.Concurrent;
using System.Runtime.CompilerServices;

namespace Corpus.Stacks;

/// <summary>Threads and async methods that wait for good, each at a line that it has noted.</summary>
static class Lines
{
    const MethodImplOptions Apart = MethodImplOptions.NoInlining;

    static readonly ConcurrentDictionary<string, int?> Threads = [], Awaits = [];
    static readonly List<TaskCompletionSource<int>> Pending = [];
    static readonly SemaphoreSlim Arrived = new(0);
    static readonly object Taken = new();
    static long sum;

    [Scenario("lines")]
    static object Run()
    {
        Action[] waits = [() => Branch(2), OwnLock, WantLock, () => ColdLoop(3), HotLoop, Handler, Optimized,
            Disposing, () => Generic("text"), () => _ = AfterAwait(), () => _ = InArgument()];
        foreach (var wait in waits)
        {
            var thread = new Thread(wait.Invoke) { IsBackground = true };
            thread.Start();
            Arrived.Wait();
            Blocked.Settle(thread);
        }
        _ = (First(), Twelfth<string>(), InLoop(), Unreachable(), DisposingAsync());
        return new { Threads, Awaits };
    }

    [MethodImpl(Apart)]
    static T Note<T>(T value, [CallerMemberName] string method = "", [CallerLineNumber] int line = 0)
    {
        Threads.TryAdd(method, line);
        Arrived.Release();
        return value;
    }

    [MethodImpl(Apart)]
    static void Park(int ignored = 0, [CallerMemberName] string method = "", [CallerLineNumber] int line = 0)
    {
        Thread.Sleep(Note(Timeout.Infinite, method, line));
        sum++;
    }

    [MethodImpl(Apart)]
    static Task<int> Never([CallerMemberName] string method = "", [CallerLineNumber] int line = 0)
    {
        Awaits.TryAdd(method, line);
        Pending.Add(new());
        return Pending[^1].Task;
    }

    [MethodImpl(Apart)]
    static void Branch(int way)
    {
        if (way == 1)
            Park(1);
        else if (way == 2)
            Park(2);
        else
            Park(3);
        sum++;
    }

    [MethodImpl(Apart)]
    static void OwnLock()
    {
        lock (Taken)
            Park();
    }

    [MethodImpl(Apart)]
    static void WantLock()
    {
        sum++;
        lock (Note(Taken))
            sum++;
    }

    /// <summary>Unoptimized code with a loop has patchpoints before its map.</summary>
    [MethodImpl(Apart)]
    static void ColdLoop(int rounds)
    {
        for (int i = 0; i < rounds; i++)
            sum += i;
        Park();
        sum++;
    }

    /// <summary>Runs long enough to be replaced on the stack by optimized code.</summary>
    [MethodImpl(Apart)]
    static void HotLoop()
    {
        for (int i = 0; i <= 200_000; i++)
        {
            if (i == 200_000)
                Park();
            sum += i;
        }
    }

    [MethodImpl(Apart)]
    static void Handler()
    {
        try
        {
            sum++;
        }
        finally
        {
            Park();
        }
    }

    [MethodImpl(Apart | MethodImplOptions.AggressiveOptimization)]
    static void Optimized()
    {
        sum++;
        Park();
        sum++;
    }

    [MethodImpl(Apart)]
    static void Generic<T>(T value)
    {
        sum += value.GetHashCode();
        Park();
        sum++;
    }

    sealed class Stuck : IDisposable, IAsyncDisposable
    {
        public void Dispose()
        {
            Park();
            sum++;
        }

        public ValueTask DisposeAsync() => new(Never(nameof(DisposingAsync)));
    }

    /// <summary>The call of Dispose() is on no line.</summary>
    [MethodImpl(Apart)]
    static void Disposing()
    {
        Threads[nameof(Disposing)] = null;
        using (new Stuck())
            sum++;
        sum++;
    }

    static async Task DisposingAsync()
    {
        Awaits[nameof(DisposingAsync)] = null;
        await using (new Stuck())
            sum++;
        sum++;
    }

    static async Task AfterAwait()
    {
        await Task.CompletedTask;
        Park();
    }

    static async Task InArgument()
    {
        sum++;
        Park(await Task.FromResult(1) + await Task.FromResult(2));
    }

    static async Task First()
    {
        await Never();
        await Task.CompletedTask;
    }

    static async Task Twelfth<T>()
    {
        var done = Task.FromResult(1);
        sum += await done + await done + await done + await done + await done + await done;
        sum += await done + await done + await done + await done + await done;
        sum += await Never();
        await done;
    }

    static async Task InLoop()
    {
        for (int i = 0;
            i < await Task.FromResult(2);
            i += await Never())
        {
            await Task.CompletedTask;
        }
    }

    /// <summary>The compiler leaves out its first await.</summary>
    static async Task Unreachable()
    {
#pragma warning disable CS0162
        if (false)
            await Task.CompletedTask;
#pragma warning restore CS0162
        await Never();
        await Task.CompletedTask;
    }
}
