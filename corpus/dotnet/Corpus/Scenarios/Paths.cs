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
    sealed class Top
    {
        public Side Left, Right;
    }

    sealed class Side
    {
        public Bottom Down;
    }

    sealed class Bottom
    {
        public Top Back;
        public byte[] Load = new byte[5000];
    }

    const int Depth = 50_000, Cells = 100;

    static Link Head;
    static Top Diamond;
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
            Sides = new[] { new Address(Diamond.Left), new Address(Diamond.Right) },
            Bottom = new Address(Diamond.Left.Down),
            CellItems = 2 * Cells,
            Table = Planted.Root("static", "Corpus.Paths.Table", MakeTable, table => Table = table),
        };
    }

    /// <summary>Two sides lead to one bottom, which leads back to the top.</summary>
    static Top MakeDiamond()
    {
        var bottom = new Bottom();
        return bottom.Back = new Top { Left = new Side { Down = bottom }, Right = new Side { Down = bottom } };
    }

    static Cell[] MakeTable()
    {
        var table = new Cell[Cells];
        for (int i = 0; i < Cells; i++)
            table[i] = new Cell { First = new CellItem(), Second = new CellItem() };
        return table;
    }
}
