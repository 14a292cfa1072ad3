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
