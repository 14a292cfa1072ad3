namespace Corpus.Thrashing;

sealed class Receipt
{
    public byte[] Body = new byte[200];
}

sealed class Scrap
{
    public byte[] Body;
}

/// <summary>
/// An old leak in a process that collects most of the time. Its bodies are replaced now and then,
/// so that each compaction slides the leak itself.
/// </summary>
static class Till
{
    const int Count = 40_000, Workers = 2, ScrapsPerFullCollection = 5000;

    static readonly List<Receipt> Receipts = [];

    /// <param name="args">"young", "full" or "exhaust"</param>
    [Scenario("thrashing")]
    static object Run(string[] args)
    {
        for (int i = 0; i < Count; i++)
            Receipts.Add(new Receipt());
        GC.Collect();
        GC.Collect();
        Program.OnCommand = _ =>
        {
            for (int i = 0; i < Workers; i++)
            {
                bool compacts = i == 0 && args[0] == "full";
                new Thread(() => Work(compacts)) { IsBackground = true }.Start();
            }
            while (args[0] == "exhaust")
                Receipts.Add(new Receipt());
            return new { };
        };
        return new { Owner = "Corpus.Thrashing.Till.Receipts", Type = typeof(Receipt).FullName, Count };
    }

    static void Work(bool compacts)
    {
        var recent = new Scrap[8000];
        var random = new Random(1);
        for (long i = 1; ; i++)
        {
            recent[random.Next(recent.Length)] = new Scrap { Body = new byte[random.Next(200)] };
            if (i % 64 == 0)
                Receipts[random.Next(Count)].Body = new byte[200];
            if (compacts && i % ScrapsPerFullCollection == 0)
            {
                // The list gets a new array, which slides too if large objects are compacted.
                Receipts.Capacity = Receipts.Capacity == Count ? 2 * Count : Count;
                GC.Collect(2, GCCollectionMode.Forced, blocking: true, compacting: true);
            }
        }
    }
}
