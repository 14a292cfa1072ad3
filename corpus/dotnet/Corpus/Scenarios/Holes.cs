namespace Corpus;

/// <summary>Large arrays with holes of growing size between them.</summary>
static class Holes
{
    const int Count = 8, KeptLength = 100_000, HoleStep = 90_000, ArrayHeader = 24;

    static readonly byte[][] Kept = new byte[Count + 1][];

    [Scenario("holes")]
    public static object Run()
    {
        Planted.OnPassingThread(Interleave);
        GC.Collect();

        var sizes = Enumerable.Range(0, Count)
            .Select(i => Address.Now(Kept[i + 1]) - Address.Now(Kept[i]) - KeptLength - ArrayHeader);
        return new
        {
            Used = Kept.Length * (KeptLength + ArrayHeader),
            Sizes = sizes.ToList(),
            Kept = Kept.Select(array => new Address(array)).ToList(),
        };
    }

    static int Interleave()
    {
        // Held until the end, or a collection would let a later array fill an earlier hole.
        var dropped = new List<byte[]>();
        for (int i = 0; i < Count; i++)
        {
            Kept[i] = new byte[KeptLength];
            dropped.Add(new byte[(i + 1) * HoleStep]);
        }
        Kept[Count] = new byte[KeptLength];
        return dropped.Count;
    }
}
