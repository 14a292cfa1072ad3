using System.Runtime.CompilerServices;

namespace Corpus.Stacks;

/// <summary>Async methods that are suspended for good, at known awaits and holding known buffers.</summary>
static class Awaits
{
    const int Queries = 300, Replies = 40, Workers = 25, Readers = 12, Abandoned = 7, Finished = 50, Buffer = 10_000;

    static readonly List<TaskCompletionSource> Pending = [];
    static readonly SemaphoreSlim Closed = new(0);
    static readonly List<Task> Done = [];

    [Scenario("awaits")]
    static object Run()
    {
        for (int i = 0; i < Queries + Replies; i++)
            _ = Handle(stopInQuery: i < Queries);
        _ = Batch();
        _ = Consume();
        for (int i = 0; i < Readers; i++)
            _ = Read();
        for (int i = 0; i < Abandoned; i++)
            _ = Forgotten();
        for (int i = 0; i < Finished; i++)
            Done.Add(Finish());
        Task.WaitAll([.. Done]);
        return new { Queries, Replies, Workers, Readers, Abandoned, Buffer };
    }

    static Task Never()
    {
        Pending.Add(new TaskCompletionSource());
        return Pending[^1].Task;
    }

    static async Task Handle(bool stopInQuery)
    {
        var buffer = new byte[Buffer];
        await Query<string>(stopInQuery);
        await Never().ConfigureAwait(false);
        GC.KeepAlive(buffer);
    }

    [AsyncMethodBuilder(typeof(PoolingAsyncValueTaskMethodBuilder<>))]
    static async ValueTask<T> Query<T>(bool stop)
    {
        if (stop)
            await Never();
        return default;
    }

    static async Task Batch() => await Task.WhenAll(Enumerable.Range(0, Workers).Select(_ => Work()));

    static async Task Work() => await Closed.WaitAsync();

    sealed class Silent : MemoryStream
    {
        public override async ValueTask<int> ReadAsync(Memory<byte> buffer, CancellationToken token)
        {
            await Never();
            return 0;
        }
    }

    /// <summary>Its stack passes through async methods of the framework.</summary>
    static async Task Read() => await new StreamReader(new Silent()).ReadLineAsync();

    static async IAsyncEnumerable<int> Produce()
    {
        yield return 1;
        await Never();
    }

    static async Task Consume()
    {
        await foreach (int number in Produce())
            GC.KeepAlive(number);
    }

    static async Task Forgotten() => await new TaskCompletionSource().Task;

    static async Task Finish() => await Pooled();

    /// <summary>Its box goes back to a pool, where it must not pass for a suspended method.</summary>
    [AsyncMethodBuilder(typeof(PoolingAsyncValueTaskMethodBuilder))]
    static async ValueTask Pooled() => await Task.Yield();
}
