using System.Runtime.InteropServices;

namespace Corpus.Corners;

sealed class Item
{
    public object Payload;
}

sealed class Pair<TFirst, TSecond>;

/// <summary><c>corner SHAPE</c>: heaps that are extreme in one way, to look for slow commands.</summary>
static class Corner
{
    static object Held;

    [Scenario("corner")]
    static object Run(string[] args)
    {
        var sample = new Item();
        Held = new[] { sample, Build(args[0], sample) };
        return new { Sample = new Address(sample) };
    }

    static object Build(string shape, Item sample) => shape switch
    {
        "array" => Many(10_000_000, _ => new Item()),
        "referrers" => Many(1_000_000, _ => new Item { Payload = sample }),
        "strings" => Many(8_000_000, i => $"a string of its own, number {i}"),
        "pairs-of-strings" => Many(4_000_000, i => $"one of two, number {i / 2}"),
        "types" => ManyTypes(50_000),
        "threads" => Many(2_000, _ => WaitingThread()),
        "handles" => Many(1_000_000, _ => GCHandle.Alloc(new Item { Payload = new byte[8] })),
        "garbage" => Garbage(),
        _ => throw new ArgumentException(shape),
    };

    static T[] Many<T>(int count, Func<int, T> make) => [.. Enumerable.Range(0, count).Select(make)];

    static object[] ManyTypes(int count)
    {
        var types = typeof(object).Assembly.GetExportedTypes()
            .Where(type => type.IsClass && !type.IsGenericTypeDefinition).ToArray();
        return Many(count, i => Activator.CreateInstance(
            typeof(Pair<,>).MakeGenericType(types[i % types.Length], types[i / types.Length])));
    }

    static Thread WaitingThread()
    {
        var thread = new Thread(() =>
        {
            var own = new Item { Payload = new byte[100] };
            Thread.Sleep(Timeout.Infinite);
            GC.KeepAlive(own);
        }, 256 * 1024)
        { IsBackground = true };
        thread.Start();
        return thread;
    }

    static object Garbage()
    {
        var doomed = Many(10_000_000, _ => new Item());
        GC.Collect();
        GC.Collect();
        Array.Clear(doomed);
        return null;
    }
}
