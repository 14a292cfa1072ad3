namespace Service.PriceBooks;

// Leak: each revision of the price book refers to the one before it, although only one step can be
// undone. Fix: clear Revision.Previous of the older revision in PriceBook.Publish.
[Scenario("price-revisions")]
sealed class PriceRevisions : Scenario
{
    public override void Configure(WebApplicationBuilder builder) =>
        builder.Services.AddSingleton<PriceBook>();

    public override void Map(WebApplication app) => app.MapGet("/publish/{id}",
        (int id, PriceBook book) => id % 100 == 0 ? book.Undo() : book.Publish(id % 500, id));

    public override Task Drive(Client client) => client.Get("/publish", 3000);
}

sealed record Revision(int Number, decimal[] Prices, Revision? Previous);

sealed class PriceBook
{
    readonly object _gate = new();
    Revision _current = new(0, new decimal[500], null);
    bool _canUndo;

    public int Publish(int item, decimal price)
    {
        lock (_gate)
        {
            var prices = (decimal[])_current.Prices.Clone();
            prices[item] = price;
            _current = new Revision(_current.Number + 1, prices, _current);
            _canUndo = true;
            return _current.Number;
        }
    }

    public int Undo()
    {
        lock (_gate)
        {
            if (_canUndo)
                _current = _current.Previous!;
            _canUndo = false;
            return _current.Number;
        }
    }
}
