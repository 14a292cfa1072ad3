namespace Corpus;

/// <summary>A structure that one root alone holds, and the bytes that the allocator gave it.</summary>
sealed record Planted(string Kind, string Name, Address Address, long Retained)
{
    /// <summary>
    /// Builds a structure, which must leave no garbage, and hands it to <paramref name="hold"/>.
    /// The first call only warms up: loading types and compiling allocate too.
    /// </summary>
    public static Planted Root<T>(string kind, string name, Func<T> build, Action<T> hold)
    {
        build();
        long before = GC.GetAllocatedBytesForCurrentThread();
        T value = build();
        long bytes = GC.GetAllocatedBytesForCurrentThread() - before;
        hold(value);
        return new Planted(kind, name, new Address(value), bytes);
    }

    public static T[] Many<T>(int count) where T : new()
    {
        var items = new T[count];
        for (int i = 0; i < count; i++)
            items[i] = new T();
        return items;
    }

    /// <summary>Runs <paramref name="work"/> on a new thread, which then sleeps for good.</summary>
    public static T OnParkedThread<T>(Func<T> work)
    {
        var done = new TaskCompletionSource<T>();
        new Thread(() =>
        {
            done.SetResult(work());
            Thread.Sleep(Timeout.Infinite);
        })
        { IsBackground = true }.Start();
        return done.Task.Result;
    }

    /// <summary>Runs <paramref name="work"/> on a new thread, whose stack is gone afterwards.</summary>
    public static T OnPassingThread<T>(Func<T> work)
    {
        T result = default;
        var thread = new Thread(() => result = work());
        thread.Start();
        thread.Join();
        return result;
    }
}
