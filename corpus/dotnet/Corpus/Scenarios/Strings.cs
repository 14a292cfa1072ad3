namespace Corpus;

sealed class Tenant
{
    public string Region;
}

/// <summary>Duplicated strings. Their texts are made at run time, so that no literal adds a copy.</summary>
static class Strings
{
    static readonly List<Tenant> Tenants = [];

    [Scenario("strings")]
    public static object Run() => new
    {
        Plain = Plant('q', 40, live: 1000),
        Interned = Plant('w', 30, live: 300, intern: true),
        PartlyGarbage = Plant('z', 50, live: 200, garbage: 150),
        Cyrillic = Plant('Ж', 21, live: 100),
        Long = Plant('j', 5000, live: 3),
        // Equal but for the last character, far beyond any preview.
        Lookalikes = PlantLookalikes('k', 3000),
        LoneSurrogate = Plant('\ud800', 25, live: 90),
    };

    static object Plant(char letter, int length, int live, int garbage = 0, bool intern = false)
    {
        long before = GC.GetAllocatedBytesForCurrentThread();
        var first = new string(letter, length);
        long size = GC.GetAllocatedBytesForCurrentThread() - before;

        Tenants.Add(new Tenant { Region = intern ? string.Intern(first) : first });
        for (int i = 1; i < live; i++)
            Tenants.Add(new Tenant { Region = new string(letter, length) });
        for (int i = 0; i < garbage; i++)
            GC.KeepAlive(new string(letter, length));
        return new { Letter = (int)letter, Length = length, Live = live, Garbage = garbage, Size = size, Interned = intern };
    }

    static object PlantLookalikes(char letter, int length)
    {
        foreach (char last in "123")
        {
            var text = string.Create(length, last, (span, end) =>
            {
                span.Fill(letter);
                span[^1] = end;
            });
            Tenants.Add(new Tenant { Region = text });
        }
        return new { Letter = (int)letter };
    }
}
