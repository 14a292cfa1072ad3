using System.Collections.Frozen;
using Corpus;

namespace Owners;

sealed class RecentOrders(int size)
{
    readonly int capacity = size;
    readonly Dictionary<int, Order> byId = [];
    readonly Queue<int> ages = [];

    public void Put(int id, Order order)
    {
        if (byId.Count == capacity)
            byId.Remove(ages.Dequeue());
        byId.Add(id, order);
        ages.Enqueue(id);
    }
}

sealed class Catalog
{
    readonly Dictionary<int, Order> byId = [];

    public Catalog()
    {
        for (int id = 0; id < Order.Count; id++)
            byId.Add(id, new Order());
    }
}

sealed class Desk
{
    readonly Dictionary<int, Order> open;

    public Desk()
    {
        open = []; // site: creates
    }

    public void Close(int id)
    {
        open.Remove(id); // site: removes
    }

    public void Open(int id, Order order)
    {
        open.Add(id, order); // site: adds
    }
}

sealed class Outbox
{
    readonly List<Order> sent = [];

    public void Send(Order order) => sent.Add(order);

    /// <summary>Whoever takes the list may empty it.</summary>
    public void Publish() => AppDomain.CurrentDomain.SetData("sent", sent);
}

/// <summary><c>evidence</c>: tables of one size, which only the code around them tells apart.</summary>
static class Evidence
{
    const int Regions = 4;

    static readonly RecentOrders Recent = new(Order.Count);
    static readonly Catalog Catalog = new();
    static readonly Desk Desk = new();
    static readonly Outbox Outbox = new();
    static readonly List<Order> History = [];
    static readonly FrozenDictionary<int, List<Order>> ByRegion =
        Enumerable.Range(0, Regions).ToFrozenDictionary(region => region, _ => new List<Order>());

    [Scenario("evidence")]
    public static object Run()
    {
        StartExport();
        Order.Repeat(id => Recent.Put(-1 - id, new Order()));
        Order.Repeat(Serve);
        return new { Orders = Order.Count };
    }

    static void Serve(int id)
    {
        Recent.Put(id, new Order());
        Desk.Open(id, new Order());
        Outbox.Send(new Order());
        History.Add(new Order()); // site: history
        ByRegion[id % Regions].Add(new Order());
    }

    /// <summary>A running task, whose state nothing but the task refers to.</summary>
    static void StartExport()
    {
        var rows = new List<Row>();
        Order.Repeat(_ => rows.Add(new Row()));
        var started = new ManualResetEventSlim();
        Task.Factory.StartNew(_ =>
        {
            started.Set();
            Thread.Sleep(Timeout.Infinite);
        }, rows);
        started.Wait();
    }

    sealed class Row
    {
        readonly byte[] cells = new byte[Order.Each];
    }
}
