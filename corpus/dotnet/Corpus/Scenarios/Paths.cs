namespace Corpus;

sealed class Link
{
    public Link Next;
    public object Payload;

    /// <summary>A list whose last link holds <paramref name="payload"/>.</summary>
    public static Link Chain(int length, object payload)
    {
        var head = new Link { Payload = payload };
        for (int i = 1; i < length; i++)
            head = new Link { Next = head };
        return head;
    }
}

sealed class Treasure;
sealed class CellItem;

struct Cell
{
    public long Before;
    public CellItem First;
    public int Between;
    public CellItem Second;
}

/// <summary>Shapes that a path or a dominator must get right.</summary>
static class Paths
{
    const int Depth = 50_000, Cells = 100;

    static Link Head, Diamond;
    static Cell[] Table;

    [Scenario("paths")]
    public static object Run()
    {
        Treasure treasure = null;
        return new
        {
            Depth,
            List = Planted.Root("static", "Corpus.Paths.Head", () => Link.Chain(Depth, treasure = new Treasure()),
                head => Head = head),
            Treasure = new Address(treasure),
            Diamond = Planted.Root("static", "Corpus.Paths.Diamond", MakeDiamond, top => Diamond = top),
            Sides = new[] { new Address(Diamond.Next), new Address(Diamond.Payload) },
            Bottom = new Address(Diamond.Next.Next),
            CellItems = 2 * Cells,
            Table = Planted.Root("static", "Corpus.Paths.Table", MakeTable, table => Table = table),
        };
    }

    /// <summary>Two sides lead to one bottom, which leads back to the top.</summary>
    static Link MakeDiamond()
    {
        var bottom = new Link { Payload = new byte[5000] };
        return bottom.Next = new Link { Next = new Link { Next = bottom }, Payload = new Link { Next = bottom } };
    }

    static Cell[] MakeTable()
    {
        var table = new Cell[Cells];
        for (int i = 0; i < Cells; i++)
            table[i] = new Cell { First = new CellItem(), Second = new CellItem() };
        return table;
    }
}
