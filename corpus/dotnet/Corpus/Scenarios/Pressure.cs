namespace Corpus.Pressure;

sealed class Old
{
    public byte[] Payload = new byte[1000];
}

sealed class Visit
{
    public byte[] Payload = new byte[1000];
}

/// <summary>
/// When memory is short (<c>DOTNET_GCHighMemPercent=1</c>), the collector marks large holes of gen2
/// with <c>MADV_DONTDUMP</c>. This makes such holes, and has objects promoted into them.
/// </summary>
static class Holes
{
    const int OldCount = 100_000, Period = 5000, Dropped = 300, VisitCount = 60_000;

    static readonly Old[] Olds = Planted.Many<Old>(OldCount);
    static readonly List<Visit> Visits = [];
    static object Junk;

    [Scenario("pressure")]
    static object Run()
    {
        Olds[0].Payload[0] = 1;
        GC.Collect();
        GC.Collect();
        for (int i = 0; i < OldCount; i++)
        {
            if (i % Period < Dropped)
                Olds[i] = null;
        }
        GC.Collect(2, GCCollectionMode.Forced, blocking: true, compacting: false);
        for (int i = 0; i < VisitCount; i++)
        {
            Visits.Add(new Visit());
            for (int j = 0; j < 4; j++)
                Junk = new byte[1000];
        }
        for (int i = 0; i < 2; i++)
            GC.Collect(1, GCCollectionMode.Forced, blocking: true, compacting: true);
        return new { Visits = VisitCount, Root = "Corpus.Pressure.Holes.Visits" };
    }
}

/// <summary>A service that goes on making such holes and filling them while it is read.</summary>
static class Service
{
    const int Batch = 300;

    static readonly Old[] Olds = Planted.Many<Old>(40_000);
    static readonly Visit[] Visits = Planted.Many<Visit>(20_000);
    static object Junk;

    [Scenario("pressure-service")]
    static object Run()
    {
        var random = new Random(1);
        int round = 0;
        while (round < 45)
            Serve(random, round++);
        new Thread(() =>
        {
            for (; ; Thread.Sleep(25))
                Serve(random, round++);
        })
        { IsBackground = true }.Start();
        return new { Visits = Visits.Length };
    }

    static void Serve(Random random, int round)
    {
        Replace(Olds, random);
        Replace(Visits, random);
        for (int i = 0; i < 2000; i++)
            Junk = new byte[1000];
        Junk = new byte[200_000 + random.Next(900_000)];
        if (round % 20 == 0)
            GC.Collect(2, GCCollectionMode.Forced, blocking: true, compacting: false);
        else if (round % 5 == 0)
            GC.Collect(1, GCCollectionMode.Forced, blocking: true, compacting: true);
    }

    static void Replace<T>(T[] items, Random random) where T : new()
    {
        int first = random.Next(items.Length - Batch);
        for (int i = first; i < first + Batch; i++)
            items[i] = new T();
    }
}
