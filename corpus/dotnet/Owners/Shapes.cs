using System.Xml.Linq;
using Corpus;

namespace Owners;

/// <summary>One line of source, whose instantiations are each too small to be a suspect.</summary>
static class PerType<T>
{
    public static readonly List<Order> Items = [];
}

/// <summary>Its last link has a shorter path than the one through the others.</summary>
sealed class Chain
{
    Link head, tail;

    public void Append(Receipt receipt)
    {
        var link = new Link { Receipt = receipt };
        if (tail == null)
            head = link;
        else
            tail.Next = link;
        tail = link;
    }

    sealed class Link
    {
        public Receipt Receipt;
        public Link Next;
    }
}

sealed class Receipt
{
    readonly byte[] text = new byte[Order.Each];
}

/// <summary><c>shapes</c>: leaks whose owner, count or size is easy to get wrong.</summary>
static class Shapes
{
    const int Users = 800, Slots = 1000, Instantiations = 12, Siblings = 120_000;

    static readonly Dictionary<int, List<long>> Presized = [], OneCleared = [];
    static readonly List<Order> First = [], Second = [], Alone = [];
    static readonly Chain Receipts = new();
    static readonly XElement Log = new("log");

    [Scenario("shapes")]
    public static object Run()
    {
        for (int user = 0; user < Users; user++)
        {
            Presized[user] = new List<long>(Slots) { user };
            OneCleared[user] = [.. new long[Slots]];
        }
        OneCleared[-1] = new List<long>(2 * Slots);
        Order.Repeat(_ => Alone.Add(new Order()));
        Order.Repeat(_ => AddToBoth(new Order()));
        Order.Repeat(_ => Receipts.Append(new Receipt()));
        Fill<Order>(Instantiations);
        FillLog();
        GC.Collect();
        var nodes = Log.Nodes().GroupBy(node => node.GetType().FullName).ToDictionary(g => g.Key, g => g.Count());
        return new { Orders = Order.Count, OrderBytes = Order.Each, Users, Slots, Nodes = nodes };
    }

    static void AddToBoth(Order order)
    {
        First.Add(order);
        Second.Add(order);
    }

    static void Fill<T>(int instantiations)
    {
        for (int i = 0; i < Order.Count / Instantiations; i++)
            PerType<T>.Items.Add(new Order());
        if (instantiations > 1)
            Fill<T[]>(instantiations - 1);
    }

    /// <summary>Siblings are a linked list of mixed types.</summary>
    static void FillLog()
    {
        var random = new Random(1);
        for (int i = 0; i < Siblings; i++)
        {
            Log.Add(random.Next(4) switch
            {
                0 => new XElement("e"),
                1 => new XComment("c"),
                2 => new XCData("d"),
                _ => (XNode)new XText("t"),
            });
        }
    }
}
