using System.Runtime.CompilerServices;

namespace Corpus.Stacks;

/// <summary>Threads that never wait, so a dump finds them in prologs, epilogs, stubs and helpers.</summary>
static class Busy
{
    interface IShape
    {
        long Area(Held held);
    }

    sealed class Shape<T> : IShape
    {
        [MethodImpl(MethodImplOptions.NoInlining)]
        public long Area(Held held) => held.Number + Unsafe.SizeOf<T>();
    }

    sealed class Anchor
    {
        public volatile Held Held = new();
    }

    /// <summary>Lasting objects, beside which what a few stale words keep is a small share.</summary>
    static Held[] Ballast;

    /// <summary>An argument adds a thread that keeps throwing, or one that keeps collecting.</summary>
    [Scenario("busy-threads")]
    static object Run(string[] args)
    {
        Ballast = Planted.Many<Held>(50_000);
        Action<Held>[] loops = [Dispatch, Dispatch, Calls, Stores, Allocate, Sort, Copy];
        if (args.Contains("throw"))
            loops = [.. loops, Throw];
        if (args.Contains("collect"))
            loops = [.. loops, _ => GC.Collect(0)];
        using var started = new CountdownEvent(loops.Length);
        foreach (int i in Enumerable.Range(0, loops.Length))
            new Thread(() => Repeat(loops[i], started)) { IsBackground = true }.Start();
        started.Wait();
        return new { Threads = loops.Length };
    }

    /// <summary>Nothing but the thread's own frames holds its anchor.</summary>
    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Repeat(Action<Held> loop, CountdownEvent started)
    {
        var anchor = Activator.CreateInstance<Anchor>();
        loop(anchor.Held);
        started.Signal();
        for (; ; )
            loop(anchor.Held);
    }

    static void Dispatch(Held held)
    {
        IShape[] shapes = [new Shape<byte>(), new Shape<int>(), new Shape<long>(), new Shape<string>()];
        for (int i = 0; i < 200_000; i++)
            held.Number = shapes[i & 3].Area(held) & 0xff;
    }

    static void Calls(Held held) => held.Number = Fibonacci(held, 22) & 0xff;

    [MethodImpl(MethodImplOptions.NoInlining)]
    static long Fibonacci(Held held, int n) => n < 2 ? held.Number : Fibonacci(held, n - 1) + Fibonacci(held, n - 2);

    static void Stores(Held held)
    {
        object[] slots = new Held[16];
        for (int i = 0; i < 200_000; i++)
            slots[i & 15] = held;
    }

    static void Allocate(Held held)
    {
        var list = new List<string>();
        for (int i = 0; i < 10; i++)
            list.Add(i.ToString("D4") + held.Number);
        Calls(held);
        held.Number = list.Count;
    }

    static void Sort(Held held)
    {
        var items = Planted.Many<Held>(20);
        for (int round = 0; round < 500; round++)
        {
            foreach (var item in items)
                item.Number = Random.Shared.Next();
            Array.Sort(items, (left, right) => left.Number.CompareTo(right.Number));
        }
        held.Number = items[0].Number;
    }

    static void Copy(Held held)
    {
        Held[] from = new Held[500], to = new Held[500];
        from[0] = held;
        for (int i = 0; i < 20_000; i++)
            Array.Copy(from, to, from.Length);
    }

    static void Throw(Held held)
    {
        try
        {
            throw new CarryingException(held);
        }
        catch (CarryingException)
        {
            held.Number = Fibonacci(held, 15) & 0xff;
        }
    }
}
