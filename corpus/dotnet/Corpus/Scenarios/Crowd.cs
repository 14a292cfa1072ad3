namespace Corpus;

/// <summary>Many threads that run one method, and so have roots of the same names.</summary>
static class Crowd
{
    sealed class Local
    {
        public byte[] Load = new byte[40_000];
    }

    sealed class PerThread;
    sealed class OnOneThread;

    sealed class Hoarded
    {
        public byte[] Load = new byte[40_000];
    }

    const int Threads = 40, Hoarders = 3;

    [ThreadStatic]
    static PerThread Own;

    /// <summary>Every thread has a list, but few put anything into it.</summary>
    [ThreadStatic]
    static List<Hoarded> Hoard;

    [Scenario("crowd")]
    static object Run()
    {
        var ready = new CountdownEvent(Threads);
        for (int i = 0; i < Threads; i++)
        {
            int number = i;
            new Thread(() => Work(number, ready), 256 << 10) { IsBackground = true }.Start();
        }
        ready.Wait();
        return new { Threads, Hoarders };
    }

    static void Work(int number, CountdownEvent ready)
    {
        var local = new Local();
        var rare = number == Threads / 2 ? new OnOneThread() : null;

        Own = new PerThread();
        Hoard = new(Planted.Many<Hoarded>(number < Hoarders ? 20 : 0));
        ready.Signal();
        Thread.Sleep(Timeout.Infinite);
        GC.KeepAlive(local);
        GC.KeepAlive(rare);
    }
}
