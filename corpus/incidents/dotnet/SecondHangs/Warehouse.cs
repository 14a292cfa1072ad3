namespace Service.Stock;

// Hang: three components each hold their own lock and call the next one. Two locks are monitors and
// one is a ReaderWriterLockSlim. Fix: call the next component after releasing the lock.
[Scenario("warehouse")]
sealed class Warehouse : CountedScenario
{
    protected override void Map(IEndpointRouteBuilder routes)
    {
        var together = new Barrier(3);
        var shelves = new Shelves(together);
        var prices = new PriceList(together);
        var orders = new OrderBook(together);
        (shelves.Prices, prices.Orders, orders.Shelves) = (prices, orders, shelves);
        routes.MapGet("/restock/{id}", (int id) => shelves.Restock(id));
        routes.MapGet("/reprice/{id}", (int id) => prices.Reprice(id));
        routes.MapGet("/place/{id}", (int id) => orders.Place(id));
    }

    public override Task Drive(Client client) => Send(client, 4, "/restock", "/reprice", "/place");
}

sealed class Shelves(Barrier together)
{
    readonly Dictionary<int, int> _counts = [];
    public PriceList Prices = null!;

    public decimal Restock(int sku)
    {
        lock (_counts)
        {
            _counts[sku] = 100;
            together.SignalAndWait();
            return 100 * Prices.PriceOf(sku);
        }
    }

    public int Available(int sku)
    {
        lock (_counts)
            return _counts.GetValueOrDefault(sku);
    }
}

sealed class PriceList(Barrier together)
{
    readonly ReaderWriterLockSlim _access = new();
    readonly Dictionary<int, decimal> _prices = [];
    public OrderBook Orders = null!;

    public void Reprice(int sku)
    {
        _access.EnterWriteLock();
        try
        {
            together.SignalAndWait();
            _prices[sku] = 10 + Orders.Demand(sku);
        }
        finally
        {
            _access.ExitWriteLock();
        }
    }

    public decimal PriceOf(int sku)
    {
        _access.EnterReadLock();
        try
        {
            return _prices.GetValueOrDefault(sku);
        }
        finally
        {
            _access.ExitReadLock();
        }
    }
}

sealed class OrderBook(Barrier together)
{
    readonly object _sync = new();
    readonly List<int> _open = [];
    public Shelves Shelves = null!;

    public void Place(int sku)
    {
        lock (_sync)
        {
            together.SignalAndWait();
            if (Shelves.Available(sku) > 0)
                _open.Add(sku);
        }
    }

    public int Demand(int sku)
    {
        lock (_sync)
            return _open.Count(each => each == sku);
    }
}
