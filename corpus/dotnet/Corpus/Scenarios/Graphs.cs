namespace Corpus;

/// <summary><c>graph SHAPE COUNT</c>: shapes that can make a dominator algorithm quadratic.</summary>
static class Graphs
{
    sealed class Vertex
    {
        public Vertex A, B, C, D;
    }

    const int VertexBytes = 48;

    static Vertex Start;

    [Scenario("graph")]
    static object Run(string[] args)
    {
        var vertices = Planted.Many<Vertex>(int.Parse(args[1]));
        Action<Vertex[]> connect = args[0] switch
        {
            "list" => List,
            "ring" => Ring,
            "ladder" => Ladder,
            "grid" => Grid,
            "random" => RandomLinks,
            _ => throw new ArgumentException($"no shape '{args[0]}'"),
        };
        connect(vertices);
        Start = vertices[0];
        return new { Root = "Corpus.Graphs.Start", Retained = (long)vertices.Length * VertexBytes };
    }

    static Vertex At(Vertex[] v, int i) => i >= 0 && i < v.Length ? v[i] : null;

    static void List(Vertex[] v)
    {
        for (int i = 0; i < v.Length; i++)
            (v[i].A, v[i].B) = (At(v, i + 1), At(v, i - 1));
    }

    /// <summary>As LinkedList builds it: every vertex can be reached from both ends.</summary>
    static void Ring(Vertex[] v)
    {
        List(v);
        (v[0].B, v[^1].A) = (v[^1], v[0]);
    }

    /// <summary>Two doubly linked rails, and rungs both ways.</summary>
    static void Ladder(Vertex[] v)
    {
        for (int i = 0; i < v.Length; i++)
            (v[i].A, v[i].B, v[i].C) = (At(v, i + 2), At(v, i - 2), At(v, i ^ 1));
    }

    static void Grid(Vertex[] v)
    {
        int side = (int)Math.Sqrt(v.Length);
        for (int i = 0; i < v.Length; i++)
        {
            (v[i].A, v[i].B) = (At(v, i + side), At(v, i - side));
            v[i].C = i % side < side - 1 ? At(v, i + 1) : null;
            v[i].D = i % side > 0 ? v[i - 1] : null;
        }
    }

    /// <summary>A path through all vertices in shuffled order, and two random links from each.</summary>
    static void RandomLinks(Vertex[] v)
    {
        var dice = new Random(1);
        dice.Shuffle(v);
        for (int i = 0; i < v.Length; i++)
            (v[i].A, v[i].B, v[i].C) = (v[dice.Next(v.Length)], v[dice.Next(v.Length)], At(v, i + 1));
    }
}
