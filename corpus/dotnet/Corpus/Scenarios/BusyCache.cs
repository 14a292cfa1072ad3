namespace Corpus;

/// <summary>A static cache that threads are using, with it and its entries in their frames.</summary>
static class BusyCache
{
    static long Sum;

    [Scenario("busy-cache")]
    static object Run()
    {
        var cache = Roots.PlantCache();
        using var started = new CountdownEvent(2);
        for (int i = 0; i < started.InitialCount; i++)
            new Thread(() => Use(Roots.Cache, started)) { IsBackground = true }.Start();
        started.Wait();
        return new { Cache = cache, Sessions = Roots.Cache.Count };
    }

    static void Use(Dictionary<int, Session> cache, CountdownEvent started)
    {
        started.Signal();
        while (true)
        {
            foreach (var (_, session) in cache)
            {
                var buffer = session.Buffer;
                Thread.Sleep(1);
                Sum += session.Id + buffer[0];
            }
        }
    }
}
