using System.Runtime.CompilerServices;

namespace Corpus.Stacks;

/// <summary>Threads with one stack. One in the middle holds far more, in many small objects.</summary>
static class Hoarder
{
    const int Threads = 20, Parts = 4000, Part = 10 * 1024;

    static readonly byte[] Shared = new byte[8 << 20];
    static readonly SemaphoreSlim Arrived = new(0);
    static Address hoard;
    static int tid;

    [System.Runtime.InteropServices.DllImport("libc")]
    static extern int gettid();

    [Scenario("hoarder")]
    static object Run()
    {
        foreach (int number in Enumerable.Range(0, Threads))
        {
            var thread = new Thread(() => Work(number == Threads / 2 ? Parts : 1, Shared))
            {
                IsBackground = true,
                Name = $"importer-{number}",
            };
            thread.Start();
            Arrived.Wait();
            Blocked.Settle(thread);
        }
        return new { Threads, Tid = tid, Hoard = hoard, Bytes = Parts * Part };
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Work(int parts, byte[] shared)
    {
        var rows = Enumerable.Range(0, parts).Select(_ => new byte[Part]).ToList();
        if (parts > 1)
            (hoard, tid) = (new Address(rows), gettid());
        Arrived.Release();
        Thread.Sleep(Timeout.Infinite);
        GC.KeepAlive(rows);
        GC.KeepAlive(shared);
    }
}
