using System.Runtime.CompilerServices;

namespace Ahead;

sealed class Node { public Node Next; public string Name; }

sealed class InLoop { public long Turns; }

static class Busy
{
    const int Kept = 20_000;

    static Node[] Lists;
    static volatile object Latest;

    /// <summary>Threads allocate without pause, and each has an object in its running frame.</summary>
    public static string Run()
    {
        var answers = Many(Kept);
        using var started = new CountdownEvent(2);
        for (var i = 0; i < 2; i++)
            Program.Start("churner", () => Churn(started));
        started.Wait();
        return answers + ", \"loops\": 2";
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Churn(CountdownEvent started)
    {
        var mine = new InLoop();
        Latest = mine;
        Latest = null;
        started.Signal();
        while (true)
        {
            Latest = new long[(int)(mine.Turns & 63)];
            for (var i = 0; i < 2000; i++)
                Volatile.Write(ref mine.Turns, mine.Turns + 1);
        }
    }

    /// <summary>A thread compacts the whole heap without pause.</summary>
    public static string Collect()
    {
        var answers = Many(20 * Kept);
        Program.Start("collector", () =>
        {
            for (var i = 0; ; i++)
            {
                Lists[i % 1000].Name = "renamed " + i;
                GC.Collect(2, GCCollectionMode.Forced, true, true);
            }
        });
        return answers;
    }

    /// <summary>Lists of nodes, each node with a string.</summary>
    public static string Many(int count)
    {
        Lists = new Node[1000];
        for (var i = 0; i < count; i++)
            Lists[i % 1000] = new Node { Next = Lists[i % 1000], Name = "node " + i };
        return $"\"nodes\": {count}";
    }
}
