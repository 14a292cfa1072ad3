using System.Diagnostics;
using System.Reflection;

namespace Corpus.Attached;

sealed class Kept
{
    public Kept Next;
}

sealed class Scrap
{
    public object Next;
}

sealed class Mortal
{
    ~Mortal() => Allocating.Slots[0] = null;
}

/// <summary>Two threads that allocate without rest, in every way, beside a list that never changes.</summary>
static class Allocating
{
    const int KeptCount = 20_000;

    public static readonly object[] Slots = new object[4096];
    static Kept List;

    [Scenario("allocating")]
    static object Run()
    {
        for (int i = 0; i < KeptCount; i++)
            List = new Kept { Next = List };
        for (int i = 0; i < 2; i++)
            new Thread(Churn) { IsBackground = true }.Start();
        return new { Kept = KeptCount };
    }

    static void Churn()
    {
        var dice = new Random();
        while (true)
        {
            Slots[dice.Next(Slots.Length)] = dice.Next(2000) switch
            {
                0 => new byte[dice.Next(85_000, 200_000)],
                1 => GC.AllocateArray<int>(dice.Next(1000), pinned: true),
                < 10 => new Mortal(),
                < 400 => new string('x', dice.Next(200)),
                < 800 => new object[dice.Next(100)],
                _ => new Scrap { Next = new Scrap() },
            };
        }
    }
}

/// <summary>
/// <c>stall [CUSTOMERS]</c>: the heap of <c>mixed</c>, and a thread that wakes every millisecond. Each line
/// of input is answered with the longest that it has had to wait since the line before.
/// </summary>
static class Stall
{
    static long Longest, Beats;

    [Scenario("stall")]
    static object Run(string[] args)
    {
        var mixed = typeof(Shop.Mixed).GetMethod("Run", BindingFlags.Static | BindingFlags.Public | BindingFlags.NonPublic);
        var answers = mixed.Invoke(null, [args]);
        new Thread(Beat) { IsBackground = true }.Start();
        Program.OnCommand = _ => new { Seconds = TakeLongest() / (double)Stopwatch.Frequency };
        return answers;
    }

    static long TakeLongest()
    {
        // The stall may have ended so lately that it is not yet counted.
        for (long seen = Volatile.Read(ref Beats); Volatile.Read(ref Beats) < seen + 2;)
            Thread.Sleep(1);
        return Interlocked.Exchange(ref Longest, 0);
    }

    static void Beat()
    {
        for (long last = Stopwatch.GetTimestamp(); ; Interlocked.Increment(ref Beats))
        {
            Thread.Sleep(1);
            long now = Stopwatch.GetTimestamp();
            if (now - last > Volatile.Read(ref Longest))
                Volatile.Write(ref Longest, now - last);
            last = now;
        }
    }
}
