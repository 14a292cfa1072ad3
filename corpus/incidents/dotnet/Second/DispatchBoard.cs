namespace Service.Dispatch;

// Leak: a record's hash covers its status, which changes while it is in a set, so Remove misses it.
// Fix: key Dispatcher._open by the number of the shipment.
[Scenario("dispatch-board")]
sealed class DispatchBoard : Scenario
{
    public override void Configure(WebApplicationBuilder builder) =>
        builder.Services.AddSingleton<Dispatcher>();

    public override void Map(WebApplication app) =>
        app.MapGet("/ship/{id}", async (int id, Dispatcher dispatcher) =>
        {
            var shipment = new Shipment(id, Product.Page(id, 20));
            dispatcher.Open(shipment);
            await Task.Yield();
            shipment.Status = id % 10 == 0 ? shipment.Status : "delivered";
            dispatcher.Close(shipment);
        });

    public override Task Drive(Client client) => client.Get("/ship", 3500);
}

sealed record Shipment(int Number, List<Product> Items)
{
    public string Status { get; set; } = "new";
}

sealed class Dispatcher
{
    readonly HashSet<Shipment> _open = [];

    public void Open(Shipment shipment)
    {
        lock (_open)
            _open.Add(shipment);
    }

    public void Close(Shipment shipment)
    {
        lock (_open)
            _open.Remove(shipment);
    }
}
