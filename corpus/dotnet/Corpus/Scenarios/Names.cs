namespace Corpus;

class Outer
{
    public class Inner
    {
        public class Innermost;
    }
}

class Box<T>
{
    public T Value;

    public class Lid;
}

class Größe;

struct Pair<TFirst, TSecond>
{
    public TFirst First;
    public TSecond Second;
}

/// <summary>Types whose names are hard to spell, each with its own number of instances.</summary>
static class Names
{
    static readonly List<object> Kept = [];

    [Scenario("names")]
    public static object Run()
    {
        (string Name, Func<object> Make)[] types =
        [
            ("Corpus.Outer+Inner", () => new Outer.Inner()),
            ("Corpus.Outer+Inner+Innermost", () => new Outer.Inner.Innermost()),
            ("Corpus.Größe", () => new Größe()),
            ("Corpus.Box<System.Int32>", () => new Box<int>()),
            ("Corpus.Box<System.String>", () => new Box<string>()),
            ("Corpus.Box<Corpus.Box<Corpus.Outer+Inner>>", () => new Box<Box<Outer.Inner>>()),
            ("Corpus.Box<System.Byte[]>", () => new Box<byte[]>()),
            ("Corpus.Box<System.Int64>+Lid", () => new Box<long>.Lid()),
            ("System.Collections.Generic.List<Corpus.Outer>", () => new List<Outer>()),
            ("Corpus.Pair<System.Int32, Corpus.Outer>", () => new Pair<int, Outer>()),
            ("Corpus.Pair<System.String, System.Byte>[]", () => new Pair<string, byte>[3]),
            ("Corpus.Outer+Inner[]", () => new Outer.Inner[5]),
            ("Corpus.Outer+Inner[][]", () => new Outer.Inner[2][]),
            ("Corpus.Outer[,]", () => new Outer[2, 3]),
            ("Corpus.Outer[,,]", () => new Outer[2, 3, 4]),
        ];
        var answers = types.Select((type, i) => Plant(type.Name, type.Make, 10 + i)).ToList();
        GC.Collect();
        return answers;
    }

    static object Plant(string name, Func<object> make, int count)
    {
        long size = Planted.OnPassingThread(() => Planted.Root(null, null, make, Kept.Add).Retained);
        for (int i = 1; i < count; i++)
            Kept.Add(make());
        return new { Name = name, Count = count, Bytes = size * count, Sample = new Address(Kept[^1]) };
    }
}
