namespace Corpus;

/// <summary>A process that spends nearly all its time in compacting collections.</summary>
static class Collecting
{
    const int Links = 300_000, MostCollections = 20_000;

    static Link Head;

    [Scenario("collecting")]
    static object Run()
    {
        Head = Link.Chain(Links, null);
        Program.OnCommand = _ =>
        {
            new Thread(Collect) { IsBackground = true }.Start();
            return new { };
        };
        return new { Links };
    }

    static void Collect()
    {
        for (int i = 0; i < MostCollections; i++)
            GC.Collect(2, GCCollectionMode.Forced, blocking: true, compacting: true);
    }
}
