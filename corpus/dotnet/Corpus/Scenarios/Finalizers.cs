namespace Corpus;

sealed class Blocker
{
    public static readonly ManualResetEventSlim Entered = new();

    ~Blocker()
    {
        Entered.Set();
        Thread.Sleep(Timeout.Infinite);
    }
}

sealed class Resource
{
    public static int Finalized;

    readonly byte[] buffer = new byte[1000];

    ~Resource() => Finalized++;
}

/// <summary>A finalizer that never returns, with objects waiting, registered and suppressed.</summary>
static class Finalizers
{
    const int Pending = 120, Registered = 45, Suppressed = 17;

    static Resource[] Open, Closed;

    [Scenario("finalizers")]
    public static object Run()
    {
        Abandon(() => new Blocker());
        Blocker.Entered.Wait();

        long each = Planted.OnPassingThread(() => Measure());
        Abandon(() => Planted.Many<Resource>(Pending));
        Open = Planted.Many<Resource>(Registered);
        Closed = Planted.Many<Resource>(Suppressed);
        Array.ForEach(Closed, GC.SuppressFinalize);
        return new { Type = "Corpus.Resource", Pending, Registered, Suppressed, Retained = Pending * each };
    }

    static long Measure() => Planted.Root(null, null, () =>
    {
        var resource = new Resource();
        GC.SuppressFinalize(resource);
        return resource;
    }, _ => { }).Retained;

    static void Abandon(Func<object> make)
    {
        Planted.OnPassingThread(() => make() != null);
        GC.Collect();
    }
}
